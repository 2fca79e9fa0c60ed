// Enough of HIP's kernel language for the host build of a kernel. See library.cpp.
#pragma once
#include <math.h>
#include <stddef.h>

#include <utility>

#include "../thread.h"

extern "C" { Thread this_thread; }
#define threadIdx this_thread.index
#define blockIdx this_thread.block
#define blockDim this_thread.block_size
#define gridDim this_thread.grid_size
#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
constexpr int warpSize = 64;

struct int3 { int x, y, z; };
struct float3 { float x, y, z; };
inline int3 make_int3(int x, int y, int z) { return {x, y, z}; }
inline void __syncthreads() { this_thread.barrier(); }
inline long long clock64() { return 0; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline unsigned long __umul64hi(unsigned long a, unsigned long b) { return (unsigned __int128)a * b >> 64; }
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
template <class T> T atomicAdd(T* to, T value) { return std::exchange(*to, *to + value); }
template <class T> T atomicMax(T* to, T value) { return std::exchange(*to, max(*to, value)); }

template <class... Types> void call(void (*function)(Types...), void** arguments) {
    [&]<size_t... position>(std::index_sequence<position...>) {
        const auto read = []<class T>(void* from, T*) { T value; __builtin_memcpy(&value, from, sizeof value); return value; };
        function(read(arguments[position], (Types*)nullptr)...);
    }(std::index_sequence_for<Types...>());
}
