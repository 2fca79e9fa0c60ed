// y = 2x in one work-group, with the faults that a device must be able to show.
// The stray stores land one element outside y, in its guard zones. health.py lists the same numbers.
enum { NONE, OVERRUN, UNDERRUN, UNWRITTEN, WRONG, INPUT, RACE };

__kernel void twice(__global float* y, __global const float* x, int n, int fault) {
    int i = get_global_id(0);
    if (i >= n || (fault == UNWRITTEN && i == 7)) return;
    y[i] = 2 * x[i] + (fault == WRONG && i == 7 ? 0.01f : 0.0f);
    if (fault == OVERRUN && i == n - 1) y[i + 1] = 0;
    if (fault == UNDERRUN && i == 0) y[i - 1] = 0;
    if (fault == INPUT && i == 7) ((__global float*)x)[i] = 0;
    if (fault == RACE && i == 7) y[0] = 1;
}

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__kernel void twice_reference(__global double* want, __global float* magnitude, __global const float* x, int n,
                              int fault) {
    int i = get_global_id(0);
    if (i >= n) return;
    want[i] = 2.0 * x[i];
    magnitude[i] = fabs(2 * x[i]);
}
#endif
