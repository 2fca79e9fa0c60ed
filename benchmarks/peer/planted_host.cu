/* The least program that launches planted.cl, for compute-sanitizer to watch. */
#include <vector>

#include "opencl_c.h"
#include "planted.cl"

int main() {
    const int n = LENGTH;
    const std::vector<float> ones(n, 1);
    float *x, *y;
    if (cudaMalloc(&x, 4 * n) || cudaMalloc(&y, 4 * n)) return 1;
    cudaMemcpy(x, ones.data(), 4 * n, cudaMemcpyHostToDevice);
    planted<<<1, GROUP>>>(y, x, n, 0);
    return cudaDeviceSynchronize() != cudaSuccess;
}
