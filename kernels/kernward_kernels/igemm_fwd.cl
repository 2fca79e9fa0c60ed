// Forward convolution as an implicit GEMM, for each group of channels:
//
//     y[output pixel][k] = sum over (c, tap) of x[output pixel + tap][c] * w[k][c][tap]
//
// A work-group computes one tile of it (tile.h). With k_split > 1 it sums only its share of the depth,
// and `y` is k_split float copies of the output, which sum_splits.cl adds up.
#include "conv_shape.h"
#include "tile.h"

TILE_KERNEL void igemm_fwd(global const in_t *restrict x, global const in_t *restrict w,
                           global out_t *restrict y, CONV_SHAPE(int), int k_split)
{
    local Shared shared;
    const int group_c = c / groups, group_k = k / groups;
    const Axis pixels = {(int4)(n, out_d, out_h, out_w), -pads, strides, x_strides.s0234, y_strides.s0234};
    const Axis taps = {(int4)(group_c, fil_d, fil_h, fil_w), (int4)0, dilations,
                       x_strides.s1234, w_strides.s1234};

    uint index = get_group_id(0);
    const Tile tile = take_tile(&index, length_of(pixels), group_k, k_split);
    const int g = index;
    const Product product = {
        .a = x,
        .b = w,
        .out = y,
        .a_first = g * group_c * x_strides.s1,
        .b_first = g * group_k * w_strides.s0,
        .out_first = tile.split * k * length_of(pixels) + g * group_k * y_strides.s1,
        .rows = pixels,
        .depths = taps,
        .rows_are_taps = false,
        .bounds = (int4)(n, in_d, in_h, in_w),
        .columns = group_k,
        .b_column_stride = w_strides.s0,
        .out_column_stride = y_strides.s1,
        .alpha = 1,
        .beta = 0,
    };
    compute_tile(product, tile, &shared);
}
