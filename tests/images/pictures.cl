// Each pixel plus its neighbour to the right, or in the next slice.

__kernel void flat(__write_only image2d_t y, __read_only image2d_t x, sampler_t how) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(y, at, read_imagef(x, how, at) + read_imagef(x, how, at + (int2)(1, 0)));
}

__kernel void deep(__global int* y, __read_only image3d_t x, sampler_t how) {
    int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
    y[(at.z * get_global_size(1) + at.y) * get_global_size(0) + at.x] =
        read_imagei(x, how, at).x + read_imagei(x, how, at + (int4)(0, 0, 1, 0)).x;
}
