// Kernels whose fault under -DFAULT a plain run may miss, or take for a wrong value.
// Each runs as one group of GROUP work-items.
#define GROUP 128

// y[i] = x[i] + x[i + step], where that neighbour exists.
__kernel void neighbours(__global float* y, __global const float* x, int n, int step) {
    int i = get_local_id(0), j = i + step, exists = j >= 0 && j < n;
    if (i >= n) return;
#ifdef FAULT
    float other = x[j];
#else
    float other = exists ? x[j] : 0;
#endif
    // `step` is 1 or -1. A mask that the compiler could see through would let it skip the load.
    y[i] = x[i] + as_float(as_int(other) & -(exists * step * step));
}

// Right, but only for a buffer that starts where an allocator would put it.
__kernel void by_eights(__global float* y, __global const float* x, int n, int step) {
    int i = get_local_id(0);
    if (i < n / 8) ((__global float8*)y)[i] = 2 * ((__global const float8*)x)[i];
    if (i < n % 8) y[n - 1 - i] = 2 * x[n - 1 - i];
}

// The largest size in x. fmax swallows a NaN, and zeros do no harm either.
__kernel void largest(__global float* y, __global const float* x, int n, int step) {
    __local float sizes[GROUP];
    int i = get_local_id(0);
#ifdef FAULT
    if (i < n)
#endif
        sizes[i] = i < n ? fabs(x[i]) : 0;
    for (int half_way = GROUP / 2; half_way; half_way /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < half_way) sizes[i] = fmax(sizes[i], sizes[i + half_way]);
    }
    if (i == 0) y[0] = sizes[0];
}

// Each row of x less its last element, which the last work-item shares.
__kernel void less_last(__global float* y, __global const float* x, int rows, int step) {
    __local volatile float last;
    int i = get_local_id(0);
    for (int row = 0; row < rows; row++) {
        float own = x[row * GROUP + i];
        if (i == GROUP - 1) last = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        y[row * GROUP + i] = own - last;
#ifndef FAULT
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    }
}

// A copy in which the work-items past n meet one barrier more.
__kernel void uneven_rounds(__global float* y, __global const float* x, int n, int step) {
    int i = get_local_id(0);
#ifdef FAULT
    int rounds = n + (i >= n);
#else
    int rounds = n;
#endif
    for (int round = 0; round < rounds; round++) {
        y[i] = x[i];
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

// A sum in any order, by compare-and-swap. Its plain load races, and does no harm.
__kernel void sum_by_swapping(__global float* y, __global const float* x, int n, int step) {
    __local volatile int total;
    int i = get_local_id(0), seen;
    if (i == 0) total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < n) {
        do {
            seen = total;
        } while (atomic_cmpxchg(&total, seen, as_int(as_float(seen) + fabs(x[i]))) != seen);
    }
#ifndef FAULT
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (i == GROUP - 1) y[0] = as_float(total);
}

// A copy with a race that is meant: any one work-item's number will do.
__kernel void any_winner(__global float* y, __global const float* x, int n, int step) {
    __local volatile int winner;
    int i = get_local_id(0);
    winner = i;
    if (i < n) y[i] = x[i];
}
