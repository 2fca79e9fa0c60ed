// A matrix product out = alpha * A * B + beta * out whose matrices are views of tensors.
//
// A row number and a depth are each a flat index over four digits: (image or channel, d, h, w).
// Each maps to a place in A's tensor, and the element A[row][depth] is at the sum of the two places,
// or is zero where that sum lies in the padding. Columns are evenly spaced in B and in the output.
#ifndef KERNWARD_PRODUCT_H
#define KERNWARD_PRODUCT_H

#include "storage.h"

typedef struct {
    int4 sizes;
    int4 start, step;    // coordinates in A's tensor are start + digits * step
    int4 a_strides;      // of those coordinates
    int4 other_strides;  // of the digits: in the output for rows, in B for depths
} Axis;

typedef struct {
    global const in_t *a, *b;
    global out_t *out;
    // Where the matrices start. Added to the pointers, these would cost every access a 64-bit addition.
    int a_first, b_first, out_first;
    Axis rows, depths;
    bool rows_are_taps;  // otherwise the depths are; taps start at 0
    int4 bounds;  // lanes 1 to 3: the extent of A's tensor
    int columns, b_column_stride, out_column_stride;
    float alpha, beta;
} Product;

typedef struct {
    uint4 in_a;  // the offset, then the coordinates d, h and w; unsigned, so that one comparison bounds each
    int other;
    int4 digits;
} Place;

INLINE int ceil_div(int a, int b) { return (a + b - 1) / b; }
INLINE int length_of(Axis axis) { return axis.sizes.s0 * axis.sizes.s1 * axis.sizes.s2 * axis.sizes.s3; }

INLINE int offset_of(int4 index, int4 strides)
{
    const int4 terms = index * strides;
    return terms.s0 + terms.s1 + terms.s2 + terms.s3;
}

// Remove the fastest digit from a flat index, and return it. Most sizes are 1, and need no division.
INLINE int take_digit(uint *index, uint size)
{
    if (size == 1) return 0;
    const uint rest = *index / size, digit = *index - rest * size;
    *index = rest;
    return digit;
}

// Digit 0 runs fastest if it is contiguous in A, as channels are in NHWC. Otherwise it runs slowest.
INLINE Place place_of(Axis axis, uint index)
{
    const bool leads = axis.a_strides.s0 == 1;
    int4 digits;
    digits.s0 = take_digit(&index, leads ? axis.sizes.s0 : 1);
    digits.s3 = take_digit(&index, axis.sizes.s3);
    digits.s2 = take_digit(&index, axis.sizes.s2);
    digits.s1 = take_digit(&index, axis.sizes.s1);
    digits.s0 += index;
    const int4 at = axis.start + digits * axis.step;
    const int4 in_a = (int4)(offset_of(at, axis.a_strides), at.s123);
    const Place place = {as_uint4(in_a), offset_of(digits, axis.other_strides), digits};
    return place;
}

#endif
