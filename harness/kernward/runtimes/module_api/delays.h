// Put in front of a kernel's source, this sends the warps of a block to sleep for different times after each
// barrier. The lanes of a warp read one clock, so they stay together.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

static inline __device__ void kernward_delay() {
    // A sample of a large grid's blocks shows as much as all of them, and sleeps a fraction of the time.
    size_t block = blockIdx.x + (size_t)gridDim.x * (blockIdx.y + (size_t)gridDim.y * blockIdx.z);
    if (block >= 64 && block + 64 < (size_t)gridDim.x * gridDim.y * gridDim.z && block % 61) return;
    unsigned thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    unsigned bits = (unsigned)clock64() ^ thread / warpSize * 0x9E3779B1u;
    bits = (bits ^ bits >> 16) * 0x7FEB352Du;
    bits = (bits ^ bits >> 15) * 0x846CA68Bu;
#ifdef __AMDGCN__
    for (unsigned naps = bits >> 26; naps; naps--) __builtin_amdgcn_s_sleep(1);
#elif defined(__CUDA_ARCH__)
    __nanosleep((bits >> 16) % 3000);
#endif
}

static inline __device__ void kernward_barrier() {
    __syncthreads();
    kernward_delay();
}

// NVIDIA's headers declare the function, and call it unqualified.
#define __syncthreads kernward_barrier
#ifndef __HIP__
// A thread asks who it is before it writes, which is how a race before the first barrier shows.
static inline __device__ uint3 kernward_thread() {
    kernward_delay();
    return threadIdx;
}
#define threadIdx kernward_thread()
#endif
