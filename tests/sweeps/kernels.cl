#ifndef T
#define T float
#endif

// With -DPAIRS the last element of an odd row is forgotten.
kernel void twice(global T *y, global const T *x, int n) {
    int i = get_global_id(0);
#ifdef PAIRS
    n &= ~1;
#endif
    if (i < n)
        y[i] = x[i] + x[i];
}

// With -DSMALL, large values are cut off.
kernel void scale(global float4 *y, global const float4 *x, float a) {
    float4 value = x[get_global_id(0)];
#ifdef SMALL
    value = clamp(value, -200.0f, 200.0f);
#endif
    y[get_global_id(0)] = a * value;
}

// Rows of `pitch` elements, in which `first` to `last` are copied.
kernel void window(global float *y, global const float *x, int pitch, int first, int last) {
    int column = get_global_id(0), at = get_global_id(1) * pitch + column;
    if (column >= first && column <= last)
        y[at] = x[at];
}

typedef struct { int a, b; } Pair;

kernel void pairs(global Pair *y) { y[0].a = y[0].b = 1; }
