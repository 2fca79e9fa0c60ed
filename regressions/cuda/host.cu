// Sound kernels, for the launches of launches.toml to get wrong. They build as HIP too.
#include "vectors.cuh"

__global__ void axpy(float* __restrict__ y, const float* __restrict__ x, float a, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}

using coefficient = float;
__global__ void __launch_bounds__(64) ramp(float* y, coefficient step) { y[threadIdx.x] = threadIdx.x * step; }

extern "C" __global__ void offset(int* y, int row, int column) { y[0] = 100 * row + column; }

namespace image {
template <class T> __global__ void shade(T* y, Light light, float3 normal) {
    y[0] = (T)(light.steps * dot(light.direction, normal));
}
}  // namespace image

// Each thread's value passes through the far end of the dynamic shared memory.
__global__ void reverse(int* y, int words) {
    extern __shared__ int staged[];
    staged[words - 1 - threadIdx.x] = y[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = staged[words - blockDim.x + threadIdx.x];
}
