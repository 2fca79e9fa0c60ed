/* Device code alone: the 19 arguments, in 88 bytes, of MIOpen's backward-weights kernels. */
#include <hip/hip_runtime.h>

extern "C" __global__ void igemm_wrw(const float *p_in, float *p_wei, const float *p_out, int hi, int wi, int n, int k,
                                     int c, int ho, int wo, int stride_h, int stride_w, int dilation_h, int dilation_w,
                                     int pad_h, int pad_w, int y, int x, int k_split) {
    p_wei[threadIdx.x] = p_in[hi] * p_out[k_split];
}

/* 12 bytes, which a struct pads to 16. */
extern "C" __global__ void clear(float *y, int n) { y[n] = 0; }
