// c = alpha * a * b + beta * c for a batch of matrices; with a beta of 0, c is never read.
//
// A work-group computes one TILE_M x TILE_N tile of one matrix (tile.h). Every stride is in elements, so
// a transpose is a swap of two of them. The batch's a repeats after `a_count` matrices, and its c starts
// at `c_offset`, which unlike a view's offset need not be aligned. The grid covers exactly `batch`
// matrices; the argument is there for the declared extents.
#define TAP_MASKS 1
#include "tile.h"

INLINE Axis line(int length, int a_stride, int other_stride)
{
    const Axis axis = {(int4)(length, 1, 1, 1), (int4)0, (int4)(1, 0, 0, 0), (int4)(a_stride, 0, 0, 0),
                       (int4)(other_stride, 0, 0, 0)};
    return axis;
}

TILE_KERNEL void gemm(global const in_t *restrict a, global const in_t *restrict b, global out_t *restrict c,
                      int m, int n, int k, int batch, float alpha, float beta,
                      int a_m_stride, int a_k_stride, int a_batch_stride, int a_count,
                      int b_k_stride, int b_n_stride, int b_batch_stride,
                      int c_m_stride, int c_batch_stride, int c_offset)
{
    local Shared shared;
    uint index = get_group_id(0);
    const Tile tile = take_tile(&index, m, n, 1);
    const int matrix = index;
    const Product product = {
        .a = a,
        .b = b,
        .out = c,
        .a_first = matrix % a_count * a_batch_stride,
        .b_first = matrix * b_batch_stride,
        .out_first = c_offset + matrix * c_batch_stride,
        .rows = line(m, a_m_stride, c_m_stride),
        .depths = line(k, a_k_stride, b_k_stride),
        .rows_are_taps = false,
        .bounds = (int4)1,
        .columns = n,
        .b_column_stride = b_n_stride,
        .out_column_stride = 1,
        .alpha = alpha,
        .beta = beta,
    };
    compute_tile(product, tile, &shared);
}
