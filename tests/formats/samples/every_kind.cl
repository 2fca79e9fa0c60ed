typedef struct { int a; float b; } Pair;

kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void every_kind(global float *restrict y, global const float4 *x, constant int *table, local float *scratch,
                int n, float a, float4 v, Pair pair, uchar on, ulong big)
{
    volatile local float tile[16];
    tile[n] = a;
    y[0] = tile[on] + pair.b + x[0].x;
}

kernel void no_arguments(void) {}
