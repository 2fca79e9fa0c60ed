// Backward weights as an implicit GEMM, for each group of channels:
//
//     dw[k][c][tap] = sum over output pixels of x[output pixel + tap][c] * dy[output pixel][k]
//
// A work-group computes one tile of it (tile.h), with (c, tap) as rows. There are few tiles and the sums
// are long, so with k_split > 1 it sums only its share of the pixels, and `dw` is k_split float copies
// of the output, which sum_splits.cl adds up.
#include "conv_shape.h"
#include "tile.h"

TILE_KERNEL void igemm_wrw(global const in_t *restrict x, global const in_t *restrict dy,
                           global out_t *restrict dw, CONV_SHAPE(int), int k_split)
{
    local Shared shared;
    const int group_c = c / groups, group_k = k / groups;
    const Axis pixels = {(int4)(n, out_d, out_h, out_w), -pads, strides, x_strides.s0234, y_strides.s0234};
    const Axis taps = {(int4)(group_c, fil_d, fil_h, fil_w), (int4)0, dilations,
                       x_strides.s1234, w_strides.s1234};

    uint index = get_group_id(0);
    const Tile tile = take_tile(&index, length_of(taps), group_k, k_split);
    const int g = index;
    const Product product = {
        .a = x,
        .b = dy,
        .out = dw,
        .a_first = g * group_c * x_strides.s1,
        .b_first = g * group_k * y_strides.s1,
        .out_first = tile.split * k * length_of(taps) + g * group_k * w_strides.s0,
        .rows = taps,
        .depths = pixels,
        .rows_are_taps = true,
        .bounds = (int4)(n, in_d, in_h, in_w),
        .columns = group_k,
        .b_column_stride = y_strides.s1,
        .out_column_stride = w_strides.s0,
        .alpha = 1,
        .beta = 0,
    };
    compute_tile(product, tile, &shared);
}
