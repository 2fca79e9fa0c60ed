// Every way to hide an argument's type from a reader that is not a compiler.
#include "types.h"
#define PASTE(a, b) a##b
#define VECTOR(n) PASTE(float, n)

typedef ushort bfloat16;
typedef float4 quad;
typedef const int frozen;
typedef __global float* floats;
typedef struct { char tag; double weight; int count; } record;
typedef struct { float values[100]; } large;
typedef enum { FIRST, SECOND } choice;
struct point { int x, y; };
struct opaque;

__kernel void typedefs(__global real* y, real a, __global const bfloat16* x, quad q, __global frozen* k,
                       floats z) {}
__kernel void structs(record r, struct point p, large l, choice c, __global record* rs,
                      __global struct opaque* o) {}
__kernel void vectors(VECTOR(4) v, int3 w, __global uchar16* restrict bytes, unsigned int u,
                      __global half* h) {}
__kernel void spaces(__constant float* table, __local int* tile, __global void* raw) {}
__kernel void pictures(__read_only image2d_t source, __write_only image2d_t target, sampler_t how) {}
__kernel void nothing(void) {}

__kernel __attribute__((reqd_work_group_size(8, 4, 1))) void PASTE(pas, ted)(
#if defined(WIDE)
    long n,
#else
    int n,
#endif
    __global float* y) {
    __local float tile[64];
    tile[get_local_id(0) + n] = y[0];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = tile[get_local_id(1)];
}
