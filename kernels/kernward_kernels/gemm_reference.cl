// Dense, row-major GEMM in float64, on the tiles of reference_tile.h. Each matrix of a batch is one product.
// A tile's rows are the columns of c, so that neighbouring work-items write neighbouring elements.

typedef struct {
    long a_term, b_term, b_column;
} Geometry;

#include "reference_tile.h"

INLINE Place row_place(const Geometry *g, uint row)
{
    const Place place = {make_uint4(0, 0, 0, 0), row * g->b_column, row};
    return place;
}

INLINE Place term_place(const Geometry *g, uint term)
{
    const Place place = {make_uint4(0, 0, 0, 0), term * g->b_term, term * g->a_term};
    return place;
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void gemm_reference(global const STORED *a, global const STORED *b, global double *want,
                    global float *magnitude, int splits, int batch, int m, int n, int k,
                    int trans_a, int trans_b, float alpha)
{
    __local Tiles tiles;
    const Geometry geometry = {
        .a_term = trans_a ? m : 1, .b_term = trans_b ? 1 : n, .b_column = trans_b ? k : 1};
    const Product product = {
        .rows = (uint)n, .columns = (uint)m, .terms = (uint)k, .splits = (uint)splits,
        .limit = make_uint4(1, 1, 1, 1),
        .gathered_product = (long)k * n, .factor_product = (long)m * k, .output_product = (long)m * n,
        .factor_column = trans_a ? 1 : k, .output_column = n, .outputs = (long)batch * m * n,
        .terms_adjacent = trans_b, .scale = alpha};
    sum_tile(&tiles, &geometry, &product, b, a, want, magnitude);
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void add_scaled(global const STORED *c, global double *want, global float *magnitude, long outputs,
                float beta)
{
    const long i = get_global_id(0);
    if (i >= outputs)
        return;
    const double term = (double)beta * LOAD(c, i);
    want[i] += term;
    magnitude[i] += fabs((float)term);
}
