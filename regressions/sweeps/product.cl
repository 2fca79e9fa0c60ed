// c = a b. A group of TILE x TILE work-items makes one tile of c, from tiles of a and b in local memory.
// With -DWHOLE_TILES the ragged end of each sum is dropped.
#define TILE 8

__kernel void product(__global float *c, __global const float *a, __global const float *b, int m, int n, int k,
                      int pitch)
{
    __local float left[TILE][TILE], right[TILE][TILE];
    const int column = get_global_id(0), row = get_global_id(1), x = get_local_id(0), y = get_local_id(1);
#ifdef WHOLE_TILES
    const int end = k - k % TILE;
#else
    const int end = k;
#endif
    float sum = 0;
    for (int start = 0; start < end; start += TILE) {
        left[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
        right[y][x] = column < n && start + y < k ? b[(start + y) * n + column] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = 0; i < TILE; i++)
            sum += left[y][i] * right[i][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < m && column < n)
        c[row * pitch + column] = sum;
}
