// One group gives each y[i] the largest size among x[i], its neighbour and their mirror images.
// -DFAULT names one of these, and planted_faults.py says what each is.
enum {
    NONE, STORE_PAST, STORE_BEFORE, LOAD_PAST, LOAD_FAR, LOAD_BEFORE, LOCAL_PAST, UNSET_LOCAL, UNSET_OUTPUT,
    SKIPPED, ONE_WRONG, CLOBBERS, RACE, RACE_IN_WARP
};
#define GROUP 128

// `zero` keeps the compiler from seeing that a fault has no effect.
__kernel void planted(__global float* y, __global const float* x, int n, int zero) {
    __local volatile float tile[2 * GROUP];
    const int i = get_local_id(0), pairs = GROUP;

    if (FAULT != UNSET_LOCAL || i < n) tile[i] = i < n ? fabs(x[i]) : 0;
    if (FAULT == LOCAL_PAST && i == 0) tile[2 * GROUP + zero] = 0;
    if (FAULT != RACE_IN_WARP) barrier(CLK_LOCAL_MEM_FENCE);
    tile[pairs + i] = fmax(tile[i], tile[i ^ 1]);
    if (FAULT != RACE) barrier(CLK_LOCAL_MEM_FENCE);
    float largest = fmax(tile[pairs + i], tile[pairs + GROUP - 1 - i]);

    if (FAULT == LOAD_PAST && i == 0) largest += as_float(as_int(x[n]) & zero);
    if (FAULT == LOAD_FAR && i == 0) largest += as_float(as_int(x[n + 3]) & zero);
    if (FAULT == LOAD_BEFORE && i == 0) largest += as_float(as_int(x[-1]) & zero);
    if (FAULT == UNSET_OUTPUT && i < n) largest += y[i];
    if (FAULT == ONE_WRONG && i == 7) largest *= 1.001f;
    if (i < n - (FAULT == SKIPPED)) y[i] = largest;
    if (FAULT == STORE_PAST && i == 0) y[n] = largest;
    if (FAULT == STORE_BEFORE && i == 0) y[-1] = largest;
    if (FAULT == CLOBBERS && i == 0) *(__global float*)x = 9;
}
