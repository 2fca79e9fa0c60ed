// Backward data as an implicit GEMM, for each group of channels:
//
//     dx[input pixel][c] = sum over (k, tap) of dy[(input pixel - tap) / stride][k] * w[k][c][tap]
//
// Under a stride, most taps never meet a given pixel. Pixels that are a whole number of strides apart (a
// phase) meet the same taps, so each phase is a dense product of its own, and no work is spent on zeros.
//
// A work-group computes one tile of one phase (tile.h). With k_split > 1 it sums only its share of the
// depth, and `dx` is k_split float copies of the output, which sum_splits.cl adds up.
#include "conv_shape.h"
#include "tile.h"

// One phase, along one spatial axis.
typedef struct {
    int first_pixel, pixels;
    int first_tap, taps, tap_step;
    int window, window_step;  // the output coordinate for the first pixel and tap, and its change per tap
} Phase;

INLINE int gcd(int a, int b)
{
    while (b) {
        const int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

INLINE Phase take_phase(uint *index, int size, int filter, int pad, int stride, int dilation)
{
    Phase phase = {0, size, 0, filter, 1, pad, -dilation};
    if (stride == 1) return phase;

    const int common = gcd(stride, dilation);
    phase.first_pixel = take_digit(index, min(stride, size));
    phase.pixels = ceil_div(size - phase.first_pixel, stride);
    phase.tap_step = stride / common;
    phase.window_step = -dilation / common;
    int reach = phase.first_pixel + pad;
    for (; phase.first_tap < filter && reach % stride; phase.first_tap++) reach -= dilation;
    phase.taps = ceil_div(filter - phase.first_tap, phase.tap_step);
    phase.window = reach / stride;
    return phase;
}

#define PHASES(first_lane, field) (int4)(first_lane, along_d.field, along_h.field, along_w.field)

TILE_KERNEL void igemm_bwd(global const in_t *restrict dy, global const in_t *restrict w,
                           global out_t *restrict dx, CONV_SHAPE(int), int k_split)
{
    local Shared shared;
    const int group_c = c / groups, group_k = k / groups;

    // Phases run fastest: their results interleave in memory, and should meet in the cache.
    uint index = get_group_id(0);
    const Phase along_w = take_phase(&index, in_w, fil_w, pads.s3, strides.s3, dilations.s3);
    const Phase along_h = take_phase(&index, in_h, fil_h, pads.s2, strides.s2, dilations.s2);
    const Phase along_d = take_phase(&index, in_d, fil_d, pads.s1, strides.s1, dilations.s1);
    const Axis pixels = {PHASES(n, pixels), PHASES(0, window), (int4)1, y_strides.s0234,
                         x_strides.s0234 * strides};
    const Axis taps = {PHASES(group_k, taps), (int4)0, PHASES(1, window_step), y_strides.s1234,
                       w_strides.s0234 * PHASES(1, tap_step)};

    // Every phase gets as many tiles as the first, which has the most pixels. A spare tile stores nothing.
    const int rows = n * ceil_div(in_d, strides.s1) * ceil_div(in_h, strides.s2) * ceil_div(in_w, strides.s3);
    const Tile tile = take_tile(&index, rows, group_c, k_split);
    const int g = index;
    const int first_tap = length_of(taps) ? offset_of(PHASES(0, first_tap), w_strides.s0234) : 0;
    const int first_pixel = offset_of(PHASES(0, first_pixel), x_strides.s0234);
    const Product product = {
        .a = dy,
        .b = w,
        .out = dx,
        .a_first = g * group_k * y_strides.s1,
        .b_first = g * group_k * w_strides.s0 + first_tap,
        .out_first = tile.split * n * c * in_d * in_h * in_w + g * group_c * x_strides.s1 + first_pixel,
        .rows = pixels,
        .depths = taps,
        .rows_are_taps = false,
        .bounds = (int4)(n, out_d, out_h, out_w),
        .columns = group_c,
        .b_column_stride = w_strides.s1,
        .out_column_stride = x_strides.s1,
        .alpha = 1,
        .beta = 0,
    };
    compute_tile(product, tile, &shared);
}
