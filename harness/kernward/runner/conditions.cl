// Faults that only stress shows, for the self-test. Each kernel writes 0 to y[0] if nothing disturbs it.

__kernel void discards(__global int* y, __global const volatile float* x, int at) { y[0] = x[at] == 12345.0f; }

__kernel void reads_unset(__global int* y, int fault) {
    __local volatile int cells[64];
    if (get_local_id(0) != 9 || !fault) cells[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) y[0] = cells[9];
}

// The first work-item reads `round` straight after the barrier, and the last takes its time to replace it.
__kernel void overtakes(__global int* y, int fault) {
    __local volatile int round, zero;
    int item = get_local_id(0), missed = 0;
    if (item == 0) round = zero = 0;
    for (int now = 0; now < 64; now++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item == 0) missed += round != now;
        if (!fault) barrier(CLK_LOCAL_MEM_FENCE);
        if (item == 127) {
            int next = now + 1;
            for (int i = 0; i < 8 + zero; i++) next += zero;
            round = next;
        }
    }
    if (item == 0) y[0] = missed;
}
