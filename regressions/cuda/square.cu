// y = x * x, with the fault that an option names.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T> __global__ void square(T* y, const T* x, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
#if defined(PADDED_STORE)
    y[i] = i < n ? x[i] * x[i] : 0;
#elif defined(SHORT_GRID)
    if (i < n - 1) y[i] = x[i] * x[i];
#else
    if (i >= n) return;
    T value = x[i] * x[i];
#if defined(STRAY_READ)
    value += 0 * x[i - 1];
#elif defined(ADDS)
    value += y[i];
#elif defined(ONE_WRONG)
    if (i == 1) value *= 1.001f;
#elif defined(CLOBBERS)
    const_cast<T*>(x)[i] = 0;
#elif defined(FAR_STORE)
    if (i == 1) y[1 << 20] = value;
#elif defined(TYPO)
    value = vaule;
#endif
    y[i] = value;
#endif
}
