// The kernels of protocol_checks.py. Each runtime has this file in its own language.
__kernel void scale(__global int* y, __global const int* x, int factor) {
    y[get_global_id(0)] = factor * x[get_global_id(0)];
}

__kernel void reverse_groups(__global int* y, __local int* staged) {
    staged[get_local_id(0)] = y[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = staged[get_local_size(0) - 1 - get_local_id(0)];
}

__kernel void place(__global int* y) {
    int at = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
    y[at] = 100 * get_global_id(2) + 10 * get_global_id(1) + get_global_id(0);
}

#ifdef BROKEN
#error it was told to break
#endif
