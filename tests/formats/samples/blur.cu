// Kernels of which only the signatures matter.
struct Pair { int first; double second; };
struct Large { char bytes[5000]; };

namespace image {
template <class T>
__global__ void __launch_bounds__(128) blur(T* y, const T* x, int n, Pair pair, float3 weights) {
    __shared__ T tile[64];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[n] = tile[n];
}
template __global__ void blur<float>(float*, const float*, int, Pair, float3);
}

__device__ __noinline__ int square(int a) { return a * a; }
__global__ void fill(int* y) { *y = square(*y); }
__global__ void fill(float* y) { *y = 1; }
extern "C" __global__ void plain(Large large, char* y) { *y = large.bytes[4]; }
