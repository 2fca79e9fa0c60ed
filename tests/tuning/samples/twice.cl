#include "twice.h"

// `spin` only wastes time. `fault` is 1 for a wrong value, 2 for an overrun, 3 for a missing store.
__kernel void twice(__global float *y, __global const float *x, int n, int spin, int fault) {
    int i = get_global_id(0);
    volatile int wasted = 0;
    for (int round = 0; round < spin; round++) wasted = wasted * 3 + 1;
    if (i < n && !(fault == 3 && i == 0)) y[i] = FACTOR * x[i] + (fault == 1);
    if (fault == 2 && i == 0) y[n] = 0;
}
