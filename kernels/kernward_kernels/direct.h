// What the direct convolution kernels share. All their indices have 64 bits.
//
// A work-item sums BLOCK neighbouring channels of the result at once, so that each value that it
// reads from the other operand serves BLOCK independent sums.
#ifndef KERNWARD_DIRECT_H
#define KERNWARD_DIRECT_H

#include "conv_shape.h"
#include "storage.h"

#define BLOCK 4
#define DIRECT_KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))

#if STORAGE == INT8
typedef int4 block_t;
#else
typedef float4 block_t;
#endif

INLINE long ceil_div(long a, long b) { return (a + b - 1) / b; }

INLINE long offset_of(long4 index, long4 strides)
{
    const long4 terms = index * strides;
    return terms.s0 + terms.s1 + terms.s2 + terms.s3;
}

// A grid that is too long for one dimension is folded into more, and may then have spare groups.
INLINE long group_number(void)
{
    const long row = (long)get_group_id(2) * get_num_groups(1) + get_group_id(1);
    return row * get_num_groups(0) + get_group_id(0);
}

// Remove the fastest digit from a flat index, and return it.
INLINE long take_digit(long *index, long size)
{
    const long rest = *index / size, digit = *index - rest * size;
    *index = rest;
    return digit;
}

// The offsets of a block's channels. Past the last channel they repeat it, which keeps reads in bounds.
INLINE long4 block_offsets(long first, long channels, long stride)
{
    return min(first + (long4)(0, 1, 2, 3), (long4)(channels - 1)) * stride;
}

// Add `terms` products of one value of `single` with a block of `blocked`.
INLINE block_t add_products(block_t sums, long terms, global const in_t *single, long single_step,
                            global const in_t *blocked, long4 block, long blocked_step)
{
    for (; terms > 0; terms--, single += single_step, blocked += blocked_step)
        sums += widen(*single) * (block_t)(widen(blocked[block.s0]), widen(blocked[block.s1]),
                                           widen(blocked[block.s2]), widen(blocked[block.s3]));
    return sums;
}

INLINE void store_block(global out_t *to, long stride, long channels_left, block_t sums)
{
    store(to, sums.s0);
    if (channels_left > 1) store(to + stride, sums.s1);
    if (channels_left > 2) store(to + 2 * stride, sums.s2);
    if (channels_left > 3) store(to + 3 * stride, sums.s3);
}

#endif
