// Backward data, term by term. A work-item gathers BLOCK input channels of one pixel, so nothing is
// written twice; neighbouring items take neighbouring pixels.
#include "direct.h"

// The output coordinate whose window starts at `start` of the padded image, or -1 if there is none.
INLINE long window_at(long start, long stride, long windows)
{
    if (start < 0) return -1;
    const long window = stride == 1 ? start : start / stride;
    return window * stride == start && window < windows ? window : -1;
}

DIRECT_KERNEL void direct_bwd(global const in_t *restrict dy, global const in_t *restrict w,
                              global out_t *restrict dx, CONV_SHAPE(long))
{
    const long group_c = c / groups, group_k = k / groups;
    long index = group_number() * GROUP + get_local_id(0);
    long4 pixel;
    pixel.s3 = take_digit(&index, in_w);
    pixel.s2 = take_digit(&index, in_h);
    pixel.s1 = take_digit(&index, in_d);
    const long first = take_digit(&index, ceil_div(group_c, BLOCK)) * BLOCK;
    const long g = take_digit(&index, groups);
    pixel.s0 = index;
    if (pixel.s0 >= n) return;

    dy += pixel.s0 * y_strides.s0 + g * group_k * y_strides.s1;
    w += g * group_k * w_strides.s0;
    const long4 block = block_offsets(first, group_c, w_strides.s1);
    const long4 padded = pixel + pads;
    block_t sums = 0;
    for (long fd = 0; fd < fil_d; fd++) {
        const long d = window_at(padded.s1 - fd * dilations.s1, strides.s1, out_d);
        if (d < 0) continue;
        for (long fh = 0; fh < fil_h; fh++) {
            const long h = window_at(padded.s2 - fh * dilations.s2, strides.s2, out_h);
            if (h < 0) continue;
            global const in_t *dy_row = dy + d * y_strides.s2 + h * y_strides.s3;
            global const in_t *w_row = w + fd * w_strides.s2 + fh * w_strides.s3;
            for (long fw = 0; fw < fil_w; fw++) {
                const long at = window_at(padded.s3 - fw * dilations.s3, strides.s3, out_w);
                if (at < 0) continue;
                sums = add_products(sums, group_k, dy_row + at * y_strides.s4, y_strides.s1,
                                    w_row + fw * w_strides.s4, block, w_strides.s0);
            }
        }
    }
    dx += offset_of(pixel, x_strides.s0234) + (g * group_c + first) * x_strides.s1;
    store_block(dx, x_strides.s1, group_c - first, sums);
}
