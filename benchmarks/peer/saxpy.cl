__kernel void saxpy(__global float* out, __global const float* x, __global const float* y, float a, int n) {
    int i = get_global_id(0);
    if (i < n) out[i] = a * x[i] + y[i];
}
