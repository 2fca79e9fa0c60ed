// Forward convolution, term by term. A work-item computes BLOCK output channels of one pixel;
// neighbouring items take neighbouring pixels, and so read the same weights.
#include "direct.h"

DIRECT_KERNEL void direct_fwd(global const in_t *restrict x, global const in_t *restrict w,
                              global out_t *restrict y, CONV_SHAPE(long))
{
    const long group_c = c / groups, group_k = k / groups;
    long index = group_number() * GROUP + get_local_id(0);
    long4 pixel;
    pixel.s3 = take_digit(&index, out_w);
    pixel.s2 = take_digit(&index, out_h);
    pixel.s1 = take_digit(&index, out_d);
    const long first = take_digit(&index, ceil_div(group_k, BLOCK)) * BLOCK;
    const long g = take_digit(&index, groups);
    pixel.s0 = index;
    if (pixel.s0 >= n) return;

    x += pixel.s0 * x_strides.s0 + g * group_c * x_strides.s1;
    w += g * group_k * w_strides.s0;
    const long4 block = block_offsets(first, group_k, w_strides.s0);
    const long4 corner = pixel * strides - pads;
    block_t sums = 0;
    for (long fd = 0, d = corner.s1; fd < fil_d; fd++, d += dilations.s1) {
        if (d < 0 || d >= in_d) continue;
        for (long fh = 0, h = corner.s2; fh < fil_h; fh++, h += dilations.s2) {
            if (h < 0 || h >= in_h) continue;
            global const in_t *x_row = x + d * x_strides.s2 + h * x_strides.s3;
            global const in_t *w_row = w + fd * w_strides.s2 + fh * w_strides.s3;
            for (long fw = 0, at = corner.s3; fw < fil_w; fw++, at += dilations.s3) {
                if (at < 0 || at >= in_w) continue;
                sums = add_products(sums, group_c, x_row + at * x_strides.s4, x_strides.s1,
                                    w_row + fw * w_strides.s4, block, w_strides.s1);
            }
        }
    }
    y += offset_of(pixel, y_strides.s0234) + (g * group_k + first) * y_strides.s1;
    store_block(y, y_strides.s1, group_k - first, sums);
}
