// `spin` only wastes time, so that tuning has something to choose.
__kernel void twice(__global float* y, __global const float* x, int n, int error, int spin) {
    int i = get_global_id(0);
    for (volatile int wasted = 0; wasted < spin; wasted++) {}
    if (i < n) y[i] = 2 * x[i] + error;
}
