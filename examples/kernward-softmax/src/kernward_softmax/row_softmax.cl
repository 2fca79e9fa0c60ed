// A group of `tile` work-items, a power of two, takes one row. Each item takes every tile-th column.

// The largest, or else the sum, of the items' values.
float reduce(float value, bool largest, __local float *partial, int tile)
{
    const int item = get_local_id(0);
    partial[item] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = tile / 2; step > 0; step /= 2) {
        if (item < step) {
            const float ours = partial[item], theirs = partial[item + step];
            partial[item] = largest ? fmax(ours, theirs) : ours + theirs;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const float result = partial[0];
    barrier(CLK_LOCAL_MEM_FENCE);  // The next call writes to partial again.
    return result;
}

__kernel void row_softmax(__global const float *restrict x, __global float *restrict y,
                          __local float *partial, int rows, int columns, int tile, float scale)
{
    const int item = get_local_id(0), start = get_group_id(0) * columns;

    float top = -INFINITY;
    for (int column = item; column < columns; column += tile)
        top = fmax(top, x[start + column]);
    top = reduce(top, true, partial, tile);

    float sum = 0;
    for (int column = item; column < columns; column += tile)
        sum += exp(scale * (x[start + column] - top));
    sum = reduce(sum, false, partial, tile);

    for (int column = item; column < columns; column += tile)
        y[start + column] = exp(scale * (x[start + column] - top)) / sum;
}
