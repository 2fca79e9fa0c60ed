// Kernels whose time is proportional to `steps`, so that a tenth more steps makes them a tenth slower.

// Bound by arithmetic: four independent chains.
__kernel void arithmetic(__global float* y, __global const float* x, int n, int steps) {
    int i = get_global_id(0);
    float4 v = x[i % n] + (float4)(0.0f, 0.1f, 0.2f, 0.3f);
    for (int step = 0; step < steps * 64; ++step) v = v * 0.999f + 0.001f;
    y[i] = v.x + v.y + v.z + v.w;
}

// Bound by memory, or by the cache where x fits in it. `n` is a power of two.
__kernel void streaming(__global float* y, __global const float* x, int n, int steps) {
    uint i = get_global_id(0), stride = get_global_size(0);
    float sum = 0;
    for (uint step = 0; step < steps * 4; ++step) sum += x[(i + step * stride) & (n - 1)];
    y[i] = sum;
}

// Bound by local memory and barriers.
__kernel void exchange(__global float* y, __global const float* x, int n, int steps) {
    __local float tile[256];
    int i = get_global_id(0), lane = get_local_id(0);
    float v = x[i % n];
    for (int step = 0; step < steps * 8; ++step) {
        tile[lane] = v;
        barrier(CLK_LOCAL_MEM_FENCE);
        v = 0.5f * (v + tile[(lane + step) & 255]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    y[i] = v;
}
