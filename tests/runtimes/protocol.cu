// The kernels of protocol_checks.py, for CUDA and HIP.
extern "C" __global__ void scale(int* y, const int* x, int factor) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = factor * x[i];
}

extern "C" __global__ void reverse_groups(int* y) {
    extern __shared__ int staged[];
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    staged[threadIdx.x] = y[i];
    __syncthreads();
    y[i] = staged[blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void place(int* y) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    const int plane = blockIdx.z * blockDim.z + threadIdx.z;
    y[(plane * gridDim.y * blockDim.y + row) * gridDim.x * blockDim.x + column] = 100 * plane + 10 * row + column;
}

#ifdef BROKEN
#error it was told to break
#endif
