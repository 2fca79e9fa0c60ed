// One work-group of GROUP work-items takes one row: each strides over it, and a tree joins their parts.
#define GROUP 64

#ifdef STORE_half
#define T half
#define LOAD(p, i) vload_half(i, p)
#define STORE(p, i, value) vstore_half(value, i, p)
#else
#define T float
#define LOAD(p, i) (p)[i]
#define STORE(p, i, value) (p)[i] = (value)
#endif

float joined(float mine, bool greatest, __local float *parts)
{
    const int id = get_local_id(0);
    parts[id] = mine;
    for (int width = GROUP / 2; width > 0; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < width)
            parts[id] = greatest ? fmax(parts[id], parts[id + width]) : parts[id] + parts[id + width];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const float all = parts[0];
    barrier(CLK_LOCAL_MEM_FENCE);  // The next call stores over it.
    return all;
}

__kernel void rms_norm(__global T *y, __global const T *x, int n)
{
    __local float parts[GROUP];
    const int start = get_group_id(0) * n, first = start + get_local_id(0);
    float squares = 0;
    for (int i = first; i < start + n; i += GROUP)
        squares += LOAD(x, i) * LOAD(x, i);
    const float scale = rsqrt(joined(squares, false, parts) / n + 1e-6f);
    for (int i = first; i < start + n; i += GROUP)
        STORE(y, i, LOAD(x, i) * scale);
}

// With -DNO_SHIFT the row's greatest value is not taken off, and exp overflows on large inputs.
__kernel void softmax(__global T *y, __global const T *x, int n)
{
    __local float parts[GROUP];
    const int start = get_group_id(0) * n, first = start + get_local_id(0);
    float greatest = -INFINITY, sum = 0;
    for (int i = first; i < start + n; i += GROUP)
        greatest = fmax(greatest, LOAD(x, i));
    greatest = joined(greatest, true, parts);
#ifdef NO_SHIFT
    greatest = 0;
#endif
    for (int i = first; i < start + n; i += GROUP)
        sum += exp(LOAD(x, i) - greatest);
    sum = joined(sum, false, parts);
    for (int i = first; i < start + n; i += GROUP)
        STORE(y, i, exp(LOAD(x, i) - greatest) / sum);
}
