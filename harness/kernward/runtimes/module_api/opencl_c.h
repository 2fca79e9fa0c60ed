// Enough of OpenCL C for Kernward's own kernels to build as CUDA and as HIP.
//
// What would mean something else in C++ is left out, so that it fails to build: vector literals,
// swizzles, and pointers to local memory. `__local` serves for a variable, and `local` is not defined.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#pragma clang force_cuda_host_device begin
#pragma clang diagnostic ignored "-Wunknown-pragmas"
#define reqd_work_group_size(x, y, z) amdgpu_flat_work_group_size(1, (x) * (y) * (z))
#else
#define reqd_work_group_size(x, y, z) launch_bounds((x) * (y) * (z))
#endif

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#undef __global__
#define __kernel extern "C" __attribute__((__global__))
#define kernel __kernel
#define __local __shared__
#define __global
#define global
#define restrict __restrict__
#define cl_khr_fp64 1
#ifndef INFINITY
#define INFINITY as_float(0x7F800000)
#define NAN as_float(0x7FC00000)
#endif

#define OPENCL_BUILT_IN static inline __attribute__((device, always_inline))
#define OPENCL_AXIS(of) (size_t)(axis == 0 ? of.x : axis == 1 ? of.y : of.z)
OPENCL_BUILT_IN size_t get_local_id(uint axis) { return OPENCL_AXIS(threadIdx); }
OPENCL_BUILT_IN size_t get_local_size(uint axis) { return OPENCL_AXIS(blockDim); }
OPENCL_BUILT_IN size_t get_group_id(uint axis) { return OPENCL_AXIS(blockIdx); }
OPENCL_BUILT_IN size_t get_num_groups(uint axis) { return OPENCL_AXIS(gridDim); }
OPENCL_BUILT_IN size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
OPENCL_BUILT_IN size_t get_global_id(uint axis) { return get_group_id(axis) * get_local_size(axis) + get_local_id(axis); }
#define barrier(fences) __syncthreads()

template <class To, class From> OPENCL_BUILT_IN To opencl_as(From from) {
    static_assert(sizeof(To) == sizeof(From), "as_type needs two types of one size");
    union { From from; To to; } both = {from};
    return both.to;
}
#define as_int opencl_as<int>
#define as_uint opencl_as<uint>
#define as_long opencl_as<long>
#define as_ulong opencl_as<ulong>
#define as_float opencl_as<float>
#define as_double opencl_as<double>

template <class T> OPENCL_BUILT_IN T clamp(T value, T least, T most) { return value < least ? least : value > most ? most : value; }
OPENCL_BUILT_IN uint mul_hi(uint a, uint b) { return (ulong)a * b >> 32; }
OPENCL_BUILT_IN ulong mul_hi(ulong a, ulong b) { return __umul64hi(a, b); }
#define atomic_add atomicAdd
#define atomic_max atomicMax

struct opencl_half { ushort bits; };
#define half opencl_half
OPENCL_BUILT_IN float vload_half(size_t offset, const half* from) {
#ifdef __HIP__
    return opencl_as<_Float16>(from[offset].bits);
#else
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(from[offset].bits));
    return value;
#endif
}

#define OPENCL_LANEWISE(T, op)                                                    \
    OPENCL_BUILT_IN opencl_##T##4 operator op(opencl_##T##4 a, opencl_##T##4 b) { \
        return {a.x op b.x, a.y op b.y, a.z op b.z, a.w op b.w};                  \
    }
#define OPENCL_VECTOR(T)                                                                      \
    struct alignas(4 * sizeof(T)) opencl_##T##4 { T x, y, z, w; };                            \
    OPENCL_BUILT_IN opencl_##T##4 opencl_make_##T##4(T x, T y, T z, T w) { return {x, y, z, w}; } \
    OPENCL_LANEWISE(T, +) OPENCL_LANEWISE(T, -) OPENCL_LANEWISE(T, *)
OPENCL_VECTOR(uint)
OPENCL_VECTOR(long)
#define uint4 opencl_uint4
#define long4 opencl_long4
#define make_uint4 opencl_make_uint4
#define make_long4 opencl_make_long4

struct opencl_ulong16 { ulong lanes[16]; };
#define ulong16 opencl_ulong16
OPENCL_BUILT_IN void vstore16(const ulong16& vector, size_t offset, ulong* to) {
    for (int lane = 0; lane < 16; lane++) to[16 * offset + lane] = vector.lanes[lane];
}
