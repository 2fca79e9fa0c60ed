// Sound kernels, for entries whose launch is at fault.
typedef float coefficient;
typedef struct { int stride; float gain; } settings;

__kernel void axpy(__global float* restrict y, __global const float* restrict x, float a, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] += a * x[i];
}

__kernel void ramp(__global coefficient* y, coefficient step) { y[get_global_id(0)] = step * get_global_id(0); }

__kernel void offset(__global int* y, int row, int column) { y[0] = 100 * row + column; }

__kernel void amplify(__global float* y, settings s) { y[get_global_id(0)] = s.gain * s.stride; }

__kernel void previous(__global float* y, __global const float* x, __local float* tile) {
    int i = get_local_id(0);
    tile[i] = x[i];
#ifndef NO_BARRIER
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    y[i] = tile[max(i - 1, 0)];
}
