// One work-group's TILE_M x TILE_N tile of a Product: the engine of the GEMM and implicit GEMM kernels.
//
// The depth is walked TILE_K at a time. While one step's tiles are multiplied out of local memory, the
// next step's are fetched into registers, to be staged in a second buffer: one barrier a step.
// The group works out each row's and each depth's place once, into tables in local memory, so a fetch
// costs an addition and no division.
//
// Build options: TILE_M, TILE_N (32, 64 or 128) and TILE_K; MATRIX_CORES; TAP_MASKS (padding.h); FOR_CPU;
// and which way each matrix is contiguous, so that neighbouring items touch neighbouring memory:
// A_ALONG_ROWS, B_ALONG_COLUMNS and OUT_ALONG_ROWS. With runs of 1, the last four affect speed only.
//
// A_RUN, B_RUN and OUT_RUN are the elements of one access: 1 or 4. A 4 is the host's promise that, along the
// contiguous side, each 4 elements are one aligned vector, wholly inside the matrix or wholly outside it.
// For the output it also promises a beta of 0.
#ifndef KERNWARD_TILE_H
#define KERNWARD_TILE_H

#include "padding.h"

// Unrolling keeps an item's arrays in a GPU's registers. On a CPU most of it only slows the build.
#if FOR_CPU
#define UNROLL _Pragma("nounroll")
#else
#define UNROLL _Pragma("unroll")
#endif

#if MATRIX_CORES
#include "tile_mma.h"
#else
#include "tile_fma.h"
#endif

#define TILE_KERNEL kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
#define A_FETCHES (TILE_M * TILE_K / A_RUN / ITEMS)
#define B_FETCHES (TILE_N * TILE_K / B_RUN / ITEMS)

// Depths are placed BATCH at a time, into one half of a ring while the other half is in use.
#define BATCH 64
#define RING (2 * BATCH)

typedef struct {
    Stage stages[2];
    Spot row_in_a[TILE_M], depth_in_a[RING];
    int row_in_out[TILE_M], depth_in_b[RING];
} Shared;

// The part of a product that one work-group computes.
typedef struct {
    int row, column;
    int split, splits;  // which share of the depth, out of how many
} Tile;

// Where a run starts in a staged tile. A line is a row of A or a column of B.
typedef struct {
    uint line, slot, depth;
} Cell;

// An item's cell on its fetch number `turn`. The two terms of each sum share no bits, so they can
// be permuted apart, and the second folds into a constant.
INLINE Cell cell_of(uint item, uint turn, uint lines, bool along_lines, uint run)
{
    const uint own = item * run, skip = turn * ITEMS * run;
    Cell cell;
    if (along_lines) {
        cell.line = own % lines + skip % lines;
        cell.slot = slot_of(own % lines) + slot_of(skip % lines);
        cell.depth = own / lines + skip / lines;
    } else {
        cell.slot = own / TILE_K + skip / TILE_K;
        cell.line = line_of(own / TILE_K) + line_of(skip / TILE_K);
        cell.depth = own % TILE_K;
    }
    return cell;
}

// Rows past the end repeat the first one: they are read in bounds and never stored.
INLINE void place_rows(Product p, local Shared *shared, uint item, int first)
{
    for (uint row = item; row < TILE_M; row += ITEMS) {
        const Place place = place_of(p.rows, first + row < length_of(p.rows) ? first + row : 0);
        Spot spot = row_spot(p, place);
        spot.s0 += p.a_first;
        shared->row_in_a[row] = spot;
        shared->row_in_out[row] = p.out_first + place.other;
    }
}

// Depths past the end repeat the first one too, but in A's padding, so that they add nothing.
INLINE void place_depths(Product p, local Shared *shared, uint item, int begin, int done, int count)
{
    if (item < BATCH && done < count) {
        const bool past = done + item >= count;
        const Place place = place_of(p.depths, begin + (past ? 0 : done + item));
        Spot spot = depth_spot(p, place);
        if (past) spot.s1 = PAST_THE_END;
        shared->depth_in_a[(uint)done % RING + item] = spot;
        shared->depth_in_b[(uint)done % RING + item] = p.b_first + place.other;
    }
}

// A run of 1 uses only the first lane.
INLINE in4_t load_run(global const in_t *from, uint run)
{
    return run == 4 ? *(global const in4_t *)from : (in4_t)*from;
}

INLINE void fetch_a(Product p, local const Shared *shared, uint item, uint ring, in4_t runs[A_FETCHES])
{
    UNROLL
    for (int turn = 0; turn < A_FETCHES; turn++) {
        const Cell cell = cell_of(item, turn, TILE_M, A_ALONG_ROWS, A_RUN);
        const Spot row = shared->row_in_a[cell.line], depth = shared->depth_in_a[ring + cell.depth];
        runs[turn] = 0;
        if (is_inside(p, row, depth)) runs[turn] = load_run(p.a + as_int(row.s0 + depth.s0), A_RUN);
    }
}

INLINE void fetch_b(Product p, local const Shared *shared, uint item, uint ring, int first,
                    in4_t runs[B_FETCHES])
{
    UNROLL
    for (int turn = 0; turn < B_FETCHES; turn++) {
        const Cell cell = cell_of(item, turn, TILE_N, B_ALONG_COLUMNS, B_RUN);
        const int column = first + cell.line < p.columns ? first + cell.line : 0;
        const int offset = column * p.b_column_stride + shared->depth_in_b[ring + cell.depth];
        runs[turn] = load_run(p.b + offset, B_RUN);
    }
}

// For the last step, which has only `depths` of its own. A's zeros would make a repeated infinity NaN.
INLINE void clear_past_the_end(uint item, uint depths, in4_t runs[B_FETCHES])
{
    UNROLL
    for (int turn = 0; turn < B_FETCHES; turn++)
        if (cell_of(item, turn, TILE_N, B_ALONG_COLUMNS, B_RUN).depth >= depths) runs[turn] = 0;
}

INLINE void stage_run(local staged_t *tile, uint pitch, Cell cell, bool along_lines, uint run, in4_t values)
{
    local staged_t *to = tile + staged_index(cell.slot, cell.depth, pitch);
    if (run == 1)
        *to = staged_value(values.s0);
    else
        stage_four(to, pitch, along_lines, values);
}

INLINE void stage_tiles(local Stage *stage, uint item, const in4_t a[A_FETCHES], const in4_t b[B_FETCHES])
{
    UNROLL
    for (int turn = 0; turn < A_FETCHES; turn++) {
        const Cell cell = cell_of(item, turn, TILE_M, A_ALONG_ROWS, A_RUN);
        stage_run(stage->a, A_PITCH, cell, A_ALONG_ROWS, A_RUN, a[turn]);
    }
    UNROLL
    for (int turn = 0; turn < B_FETCHES; turn++) {
        const Cell cell = cell_of(item, turn, TILE_N, B_ALONG_COLUMNS, B_RUN);
        stage_run(stage->b, B_PITCH, cell, B_ALONG_COLUMNS, B_RUN, b[turn]);
    }
}

INLINE void store_sum(Product p, int row_offset, int column, float sum)
{
    if (column >= p.columns) return;
    global out_t *to = p.out + (row_offset + column * p.out_column_stride);
    store(to, p.beta == 0 ? p.alpha * sum : p.alpha * sum + p.beta * reload(to));
}

INLINE void store_run(Product p, int row_offset, int column, float4 sums)
{
    if (column < p.columns) store4(p.out + (row_offset + column * p.out_column_stride), p.alpha * sums);
}

INLINE void store_sums(Product p, Tile tile, local const Shared *shared, uint item,
                       float4 sums[SUM_ROWS][SUM_COLUMNS / 4])
{
    UNROLL
    for (int i = 0; i < SUM_ROWS; i += OUT_ALONG_ROWS ? OUT_RUN : 1) {
        const int row = sum_row(item, i);
        if (tile.row + row >= length_of(p.rows)) continue;
        const int offset = shared->row_in_out[row];
        UNROLL
        for (int j = 0; j < SUM_COLUMNS / 4; j++) {
            const int column = tile.column + sum_column(item, 4 * j), gap = sum_column(0, 1);
#if OUT_RUN == 1
            store_sum(p, offset, column, sums[i][j].s0);
            store_sum(p, offset, column + gap, sums[i][j].s1);
            store_sum(p, offset, column + 2 * gap, sums[i][j].s2);
            store_sum(p, offset, column + 3 * gap, sums[i][j].s3);
#elif OUT_ALONG_ROWS
            const float16 block = (float16)(sums[i][j], sums[i + 1][j], sums[i + 2][j], sums[i + 3][j]);
            store_run(p, offset, column, block.s048c);
            store_run(p, offset, column + gap, block.s159d);
            store_run(p, offset, column + 2 * gap, block.s26ae);
            store_run(p, offset, column + 3 * gap, block.s37bf);
#else
            store_run(p, offset, column, sums[i][j]);
#endif
        }
    }
}

INLINE void compute_tile(Product p, Tile tile, local Shared *shared)
{
    const uint item = get_local_id(0) % ITEMS;  // tells the compiler its range
    const int depth = length_of(p.depths);
    const int share = ceil_div(ceil_div(depth, TILE_K), tile.splits) * TILE_K;
    const int begin = tile.split * share, count = clamp(depth - begin, 0, share);

    float4 sums[SUM_ROWS][SUM_COLUMNS / 4];
    UNROLL
    for (int i = 0; i < SUM_ROWS * SUM_COLUMNS / 4; i++) sums[i % SUM_ROWS][i / SUM_ROWS] = 0;

    place_rows(p, shared, item, tile.row);
    place_depths(p, shared, item, begin, 0, count);
    barrier(CLK_LOCAL_MEM_FENCE);
    in4_t a[A_FETCHES], b[B_FETCHES];
    if (count > 0) {
        fetch_a(p, shared, item, 0, a);
        fetch_b(p, shared, item, 0, tile.column, b);
    }
#pragma nounroll
    for (int fetched = TILE_K; fetched < count + TILE_K; fetched += TILE_K) {
        local Stage *stage = &shared->stages[(uint)fetched / TILE_K % 2];
        if ((uint)fetched % BATCH == 0) place_depths(p, shared, item, begin, fetched, count);
        if (fetched > count) clear_past_the_end(item, count % TILE_K, b);
        stage_tiles(stage, item, a, b);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (fetched < count) {
            fetch_a(p, shared, item, (uint)fetched % RING, a);
            fetch_b(p, shared, item, (uint)fetched % RING, tile.column, b);
        }
        multiply(stage, item, sums);
    }
    store_sums(p, tile, shared, item, sums);
}

// Take the next tile of a rows x columns output from a flat group number. Columns run fastest, so
// that groups which run together find the same rows of A in the cache.
INLINE Tile take_tile(uint *group, int rows, int columns, int splits)
{
    Tile tile;
    tile.column = take_digit(group, ceil_div(columns, TILE_N)) * TILE_N;
    tile.row = take_digit(group, ceil_div(rows, TILE_M)) * TILE_M;
    tile.split = take_digit(group, splits);
    tile.splits = splits;
    return tile;
}

#endif
