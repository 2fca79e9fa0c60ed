// One work-group's TILE_M x TILE_N tile of a Product: the engine of the GEMM and implicit GEMM kernels.
//
// The depth is walked TILE_K at a time. While one step's tiles are multiplied out of local memory, the
// next step's are fetched into registers and then staged in a second buffer: one barrier a step.
// The group works out each row's and each depth's place once, into tables in local memory, so a fetch
// costs an addition and no division.
//
// Build options: TILE_M, TILE_N (32, 64 or 128) and TILE_K; MATRIX_CORES; FOR_CPU; and which way each
// matrix is contiguous, so that neighbouring items touch neighbouring memory: A_ALONG_ROWS,
// B_ALONG_COLUMNS and OUT_ALONG_ROWS. The last four affect speed only.
#ifndef KERNWARD_TILE_H
#define KERNWARD_TILE_H

#include "product.h"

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
#define A_FETCHES (TILE_M * TILE_K / ITEMS)
#define B_FETCHES (TILE_N * TILE_K / ITEMS)

// Depths are placed BATCH at a time, into one half of a ring while the other half is in use.
#define BATCH 64
#define RING (2 * BATCH)

typedef struct {
    Stage stages[2];
    uint4 row_in_a[TILE_M], depth_in_a[RING];
    int row_in_out[TILE_M], depth_in_b[RING];
} Shared;

// The part of a product that one work-group computes.
typedef struct {
    int row, column;
    int split, splits;  // which share of the depth, out of how many
} Tile;

// An element of a staged tile. A line is a row of A or a column of B.
typedef struct {
    uint line, slot, depth;
} Cell;

// An item's cell on its fetch number `turn`. The two terms of each sum share no bits, so they can
// be permuted apart, and the second folds into a constant.
INLINE Cell cell_of(uint item, uint turn, uint lines, bool along_lines)
{
    const uint skip = turn * ITEMS;
    Cell cell;
    if (along_lines) {
        cell.line = item % lines + skip % lines;
        cell.slot = slot_of(item % lines) + slot_of(skip % lines);
        cell.depth = item / lines + skip / lines;
    } else {
        cell.slot = item / TILE_K + skip / TILE_K;
        cell.line = line_of(item / TILE_K) + line_of(skip / TILE_K);
        cell.depth = item % TILE_K;
    }
    return cell;
}

// Rows past the end repeat the last one: they are read in bounds and never stored.
INLINE void place_rows(Product p, local Shared *shared, uint item, int first)
{
    for (uint row = item; row < TILE_M; row += ITEMS) {
        const Place place = place_of(p.rows, min(first + (int)row, length_of(p.rows) - 1));
        shared->row_in_a[row] = place.in_a;
        shared->row_in_out[row] = place.other;
    }
}

// Depths past the end repeat the last one too, but far out in A's padding, so that they add nothing.
INLINE void place_depths(Product p, local Shared *shared, uint item, int begin, int done, int count)
{
    if (item < BATCH && done < count) {
        Place place = place_of(p.depths, begin + min(done + (int)item, count - 1));
        if (done + item >= count) place.in_a.s1 = 1u << 31;
        shared->depth_in_a[(uint)done % RING + item] = place.in_a;
        shared->depth_in_b[(uint)done % RING + item] = place.other;
    }
}

INLINE void fetch_a(Product p, local const Shared *shared, uint item, uint ring, bool checked,
                    in_t values[A_FETCHES])
{
    UNROLL
    for (int turn = 0; turn < A_FETCHES; turn++) {
        const Cell cell = cell_of(item, turn, TILE_M, A_ALONG_ROWS);
        const uint4 at = shared->row_in_a[cell.line] + shared->depth_in_a[ring + cell.depth];
        const bool inside = (at.s1 < p.bounds.s1) & (at.s2 < p.bounds.s2) & (at.s3 < p.bounds.s3);
        values[turn] = !checked || inside ? p.a[as_int(at.s0)] : 0;
    }
}

INLINE void fetch_b(Product p, local const Shared *shared, uint item, uint ring, int first,
                    in_t values[B_FETCHES])
{
    UNROLL
    for (int turn = 0; turn < B_FETCHES; turn++) {
        const Cell cell = cell_of(item, turn, TILE_N, B_ALONG_COLUMNS);
        const int column = min(first + (int)cell.line, p.columns - 1);
        values[turn] = p.b[column * p.b_column_stride + shared->depth_in_b[ring + cell.depth]];
    }
}

INLINE void stage_tiles(local Stage *stage, uint item, const in_t a[A_FETCHES], const in_t b[B_FETCHES])
{
    UNROLL
    for (int turn = 0; turn < A_FETCHES; turn++) {
        const Cell cell = cell_of(item, turn, TILE_M, A_ALONG_ROWS);
        stage->a[staged_index(cell.slot, cell.depth, TILE_M)] = staged_value(a[turn]);
    }
    UNROLL
    for (int turn = 0; turn < B_FETCHES; turn++) {
        const Cell cell = cell_of(item, turn, TILE_N, B_ALONG_COLUMNS);
        stage->b[staged_index(cell.slot, cell.depth, TILE_N)] = staged_value(b[turn]);
    }
}

INLINE void store_sum(Product p, int row_offset, int column, float sum)
{
    if (column >= p.columns) return;
    global out_t *to = p.out + (row_offset + column * p.out_column_stride);
    store(to, p.beta == 0 ? p.alpha * sum : p.alpha * sum + p.beta * reload(to));
}

INLINE void store_sums(Product p, Tile tile, local const Shared *shared, uint item,
                       float4 sums[SUM_ROWS][SUM_COLUMNS / 4])
{
    UNROLL
    for (int i = 0; i < SUM_ROWS; i++) {
        const int row = sum_row(item, i);
        if (tile.row + row >= length_of(p.rows)) continue;
        const int offset = shared->row_in_out[row];
        UNROLL
        for (int j = 0; j < SUM_COLUMNS / 4; j++) {
            store_sum(p, offset, tile.column + sum_column(item, 4 * j + 0), sums[i][j].s0);
            store_sum(p, offset, tile.column + sum_column(item, 4 * j + 1), sums[i][j].s1);
            store_sum(p, offset, tile.column + sum_column(item, 4 * j + 2), sums[i][j].s2);
            store_sum(p, offset, tile.column + sum_column(item, 4 * j + 3), sums[i][j].s3);
        }
    }
}

INLINE void compute_tile(Product p, Tile tile, local Shared *shared)
{
    const uint item = get_local_id(0) % ITEMS;  // tells the compiler its range
    const int depth = length_of(p.depths);
    const int share = ceil_div(ceil_div(depth, TILE_K), tile.splits) * TILE_K;
    const int begin = tile.split * share, count = clamp(depth - begin, 0, share);
    const bool padded = is_padded(p);

    float4 sums[SUM_ROWS][SUM_COLUMNS / 4];
    UNROLL
    for (int i = 0; i < SUM_ROWS * SUM_COLUMNS / 4; i++) sums[i % SUM_ROWS][i / SUM_ROWS] = 0;

    place_rows(p, shared, item, tile.row);
    place_depths(p, shared, item, begin, 0, count);
    for (int done = 0; done < count + TILE_K; done += TILE_K) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint ring = (uint)done % RING, next = (uint)done / TILE_K % 2;
        const int left = count - done;
        if ((uint)(done + TILE_K) % BATCH == 0) place_depths(p, shared, item, begin, done + TILE_K, count);

        in_t a[A_FETCHES], b[B_FETCHES];
        if (left > 0) {
            // Two copies of the fetch, so that 1x1 filters and plain matrices skip the bounds checks.
            if (padded || left < TILE_K)
                fetch_a(p, shared, item, ring, true, a);
            else
                fetch_a(p, shared, item, ring, false, a);
            fetch_b(p, shared, item, ring, tile.column, b);
        }
        if (done > 0) multiply(&shared->stages[1 - next], item, sums);
        if (left > 0) stage_tiles(&shared->stages[next], item, a, b);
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
