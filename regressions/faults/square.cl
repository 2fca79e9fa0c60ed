// y = x * x, and one way to get it wrong for each -D option.
__kernel void square(__global float* y, __global const float* x, int n) {
    int i = get_global_id(0);
#ifdef PADDED_STORE
    if (i >= n) y[i] = 0;
#endif
#ifdef SHORT_GRID
    n -= 1;
#endif
    if (i >= n) return;
    float value = x[i] * x[i];
#ifdef STRAY_READ
    value += 0 * x[i - 1];
#endif
#ifdef ADDS
    value += y[i];
#endif
#ifdef ONE_WRONG
    if (i == 1) value += 0.01f;
#endif
#ifdef CLOBBERS
    *(__global float*)(x + i) = value;
#endif
#ifdef TYPO
    value = undeclared;
#endif
#ifdef SPINS
    while (*(volatile __global const float*)x != 0) {}
#endif
#ifdef NULL_STORE
    *(volatile __global float*)(size_t)(4 * n) = value;
#endif
    y[i] = value;
}
