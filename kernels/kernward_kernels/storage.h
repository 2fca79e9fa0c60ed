// How tensors are stored, and the type that they are summed in.
//
// Build options: STORAGE and OUT_STORAGE, each one of FLOAT, HALF, BFLOAT16, INT8 and INT32.
// The 16-bit types travel as their bits, so no device needs fp16 arithmetic.
#ifndef KERNWARD_STORAGE_H
#define KERNWARD_STORAGE_H

#define FLOAT 1
#define HALF 2
#define BFLOAT16 3
#define INT8 4
#define INT32 5

#define INLINE static inline __attribute__((always_inline))

#if STORAGE == FLOAT
typedef float in_t;
typedef float4 in4_t;
typedef float sum_t;
INLINE sum_t widen(in_t value) { return value; }
#elif STORAGE == HALF
typedef ushort in_t;
typedef ushort4 in4_t;
typedef float sum_t;
INLINE sum_t widen(in_t bits) { return vload_half(0, (const half *)&bits); }
#elif STORAGE == BFLOAT16
typedef ushort in_t;
typedef ushort4 in4_t;
typedef float sum_t;
INLINE sum_t widen(in_t bits) { return as_float((uint)bits << 16); }
#elif STORAGE == INT8
typedef char in_t;
typedef int sum_t;
INLINE sum_t widen(in_t value) { return value; }
#else
#error "STORAGE must be FLOAT, HALF, BFLOAT16 or INT8"
#endif

#if OUT_STORAGE == FLOAT
typedef float out_t;
INLINE void store(global out_t *to, sum_t value) { *to = value; }
INLINE void store4(global out_t *to, float4 values) { *(global float4 *)to = values; }
INLINE sum_t reload(global const out_t *from) { return *from; }
#elif OUT_STORAGE == HALF
typedef ushort out_t;
INLINE void store(global out_t *to, sum_t value) { vstore_half_rte(value, 0, (global half *)to); }
INLINE void store4(global out_t *to, float4 values)
{
    // Straight to global memory, NVIDIA's compiler would make four stores of it.
    ushort4 bits;
    vstore_half4_rte(values, 0, (half *)&bits);
    *(global ushort4 *)to = bits;
}
INLINE sum_t reload(global const out_t *from) { return vload_half(0, (global const half *)from); }
#elif OUT_STORAGE == BFLOAT16
typedef ushort out_t;
INLINE void store(global out_t *to, sum_t value)
{
    // Round to nearest even. The carry could turn a NaN into an infinity or a zero.
    const uint bits = as_uint(value);
    *to = isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
INLINE void store4(global out_t *to, float4 values)
{
    store(to, values.s0);
    store(to + 1, values.s1);
    store(to + 2, values.s2);
    store(to + 3, values.s3);
}
INLINE sum_t reload(global const out_t *from) { return as_float((uint)*from << 16); }
#elif OUT_STORAGE == INT32
typedef int out_t;
INLINE void store(global out_t *to, sum_t value) { *to = value; }
#else
#error "OUT_STORAGE must be FLOAT, HALF, BFLOAT16 or INT32"
#endif

#endif
