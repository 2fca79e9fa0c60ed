// Spoils the result of a sound plan. FAULTS in sabotage.py lists the same names.
enum { NONE, ZERO, NEGATE, NUDGE, OVERRUN, INPUT, STRAY_READ, READS_WORKSPACE, SKIP };

__kernel void spoil(__global T* y, __global const T* right, __global const char* x, __global const T* scratch,
                    int n, int fault) {
    int i = get_global_id(0);
    if (i >= n + (fault == OVERRUN) || (fault == SKIP && i % 16 == 15)) return;
    T value = right[min(i, n - 1)];
    if (fault == ZERO) value = 0;
    if (fault == NEGATE) value = NEGATED(value);
    if (fault == NUDGE && i == 5) value = NUDGED(value);
    if (fault == STRAY_READ && i == 5) value = right[n];
    if (fault == READS_WORKSPACE && i == 5) value = scratch[0];
    if (fault == INPUT && i == 0) *(__global uchar*)x ^= 1;
    y[i] = value;
}
