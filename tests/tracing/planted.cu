/* A CUDA program that checks its own result, with one fault planted by the name of its argument. */
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <cuda.h>

__global__ void axpby(float *y, const float *x, float a, float b, int n, int shift) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i + shift] = b == 0 && a > 0 ? a * x[i] : fabsf(a) * x[i] + b * y[i + shift];
}

__global__ void partial_sums(float *workspace, const float *x, int n) {
    float sum = 0;
    for (int i = blockIdx.x; i < n; i += gridDim.x) sum += x[i];
    workspace[blockIdx.x] = sum;
}

/* It loads `reach` elements, and uses n. */
__global__ void load_then_mask(float *y, const volatile float *x, int n, int reach) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = i < reach ? x[i] : 0;
    if (i < n) y[i] = 2 * value;
}

__global__ void through_shared(float *y, int reach, bool barrier) {
    extern __shared__ volatile float tile[];
    tile[threadIdx.x * reach] = y[threadIdx.x];
    if (barrier) __syncthreads();
    if (tile[63 - threadIdx.x] < -1) y[threadIdx.x] = 0;
}

#define MUST(call) \
    if (int status = (call)) return printf("%s gave %d\n", #call, status), 1

static float *allocate(size_t count) {
    float *memory = nullptr;
    cudaMalloc(&memory, count * sizeof(float));
    return memory;
}

int main(int, char **words) {
    const std::string fault = words[1];
    const int n = 1000;
    std::vector<float> host(n, 1);
    float *x = allocate(n), *y = allocate(n), *workspace = allocate(10 - (fault == "short-workspace"));
    MUST(cudaMemcpy(x, host.data(), 4 * n, cudaMemcpyHostToDevice));

    partial_sums<<<10, 1>>>(workspace, x, n);
    if (fault == "store-before") axpby<<<1, 1>>>(y, x, 2, 0, 1, -1);
    if (fault == "store-past") axpby<<<1, 1>>>(y, x, 2, 0, 1, n);
    if (fault == "load-past") load_then_mask<<<8, 256>>>(y, x, n, 2048);
    if (fault == "load-just-past") load_then_mask<<<8, 256>>>(y, x, n, n + 1);
    if (fault == "copy-past") cudaMemcpy(workspace, x, 44, cudaMemcpyDeviceToDevice), cudaGetLastError();
    if (fault == "freed") cudaFree(workspace), load_then_mask<<<1, 1>>>(workspace, x, 0, 0), workspace = nullptr;
    /* With a negative `a` it multiplies the unset output by 0. */
    axpby<<<4, 256>>>(y, x, fault == "unset-output" ? -2 : 2, 0, n, 0);
    through_shared<<<1, 64, 256>>>(y, fault == "shared-past" ? 2 : 1, fault != "race");
    if (fault == "timed") {
        const auto start = std::chrono::steady_clock::now();
        for (int i = 0; i < 50000; i++) axpby<<<1, 1>>>(y, x, 2, 0, i % 2, 0);
        printf("%.3f\n", (std::chrono::steady_clock::now() - start).count() / 5e7); /* Microseconds a launch. */
    }
    if (fault == "graph") {
        cudaStream_t stream;
        cudaGraph_t graph;
        cudaGraphExec_t ready;
        MUST(cudaStreamCreate(&stream));
        MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        axpby<<<4, 256, 0, stream>>>(y, x, 2, 0, n, 0);
        MUST(cudaStreamEndCapture(stream, &graph));
        MUST(cudaGraphInstantiate(&ready, graph));
        MUST(cudaGraphLaunch(ready, stream));
    }
    MUST(cudaMemcpy(host.data(), y, 4 * n, cudaMemcpyDeviceToHost));
    for (float value : host) MUST(value != 2);

    CUdeviceptr start;
    size_t size;
    MUST(cuMemGetAddressRange(&start, &size, (CUdeviceptr)(y + 5)));
    MUST(start != (CUdeviceptr)y || size != 4 * n || start % 256);
    MUST(cudaFree(workspace));
    MUST(cudaDeviceReset());
    axpby<<<1, 1>>>(allocate(1), allocate(1), 2, 0, 0, 0);
    MUST(cudaDeviceSynchronize());
    puts("right");
}
