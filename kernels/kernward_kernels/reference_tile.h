// The float64 sums behind the device references:
//
//     want[row, column] = sum over terms of gathered[row, term] * factor[term, column]
//
// and `magnitude`, the same sum of absolute values. A work-group of 256 owns 128 rows by 32 columns,
// each work-item 4 by 4 of them, and takes 16 terms a step through local memory. Indices are decoded
// into places once for each row and term, so the loads only add and compare.
//
// With few outputs and many terms, the terms are split over work-groups. Each split fills its own
// copy of the outputs, and add_splits adds the copies in a fixed order.
//
// It includes none of the solvers' headers, so that a fault in one cannot hide itself.
// The including file defines the type Geometry first, and row_place and term_place afterwards.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// Under CUDA and HIP the references are built as C++, which has no vector literals, swizzles or local pointers.
#ifdef __cplusplus
#define local
#else
#define make_uint4 (uint4)
#define make_long4 (long4)
#endif

// Every storage type converts to float exactly.
#if defined(STORE_HALF)
#define STORED half
#define LOAD(buffer, offset) vload_half(offset, buffer)
#elif defined(STORE_BFLOAT16)
#define STORED ushort
#define LOAD(buffer, offset) as_float((uint)buffer[offset] << 16)
#elif defined(STORE_INT8)
#define STORED char
#define LOAD(buffer, offset) (float)buffer[offset]
#else
#define STORED float
#define LOAD(buffer, offset) buffer[offset]
#endif

// A call would move the sums from registers to memory.
#define INLINE static inline __attribute__((always_inline))

#define ITEMS 256
#define ROWS 128
#define COLUMNS 32
#define TERMS 16
#define LANES (ROWS / 4)
#define GATHERS (ROWS * TERMS / ITEMS)

// A row's place plus a term's place gives one element of `gathered`. It exists only if every lane of
// the summed `at` is below the limit; negative coordinates wrap, and fail that test too.
typedef struct {
    uint4 at;
    long gathered;
    long other;  // a row's offset in the outputs, or a term's in `factor`
} Place;

// A last lane of `at` that no other place's cancels. It marks the indices past the end.
#define ABSENT (1u << 30)

typedef struct {
    uint rows, columns, terms, splits;
    uint4 limit;
    // Steps in elements: to the next of several independent products, and to the next column.
    long gathered_product, factor_product, output_product, factor_column, output_column;
    long outputs;
    // Whether neighbours in `gathered` are successive terms or successive rows.
    int terms_adjacent;
    float scale;
} Product;

typedef struct {
    // The rows, and then the terms of several steps: one for each work-item to decode.
    Place places[ROWS + ITEMS];
    // The two spare columns keep stores along the terms off one bank.
    float gathered[TERMS][ROWS + 2], factor[TERMS][COLUMNS + 2];
} Tiles;

INLINE Place row_place(const Geometry *geometry, uint row);
INLINE Place term_place(const Geometry *geometry, uint term);

INLINE Place absent_place(void)
{
    const Place place = {make_uint4(0, 0, 0, ABSENT), 0, 0};
    return place;
}

INLINE uint tiles_over(uint count, uint tile) { return (count + tile - 1) / tile; }

// `terms` is where the step's terms begin among the places.
INLINE void load_tiles(local Tiles *tiles, const Product *p, global const STORED *gathered,
                       global const STORED *factor, uint first_column, uint terms)
{
    // A work-item keeps one place on the side where neighbours lie, and walks the other side.
    const uint item = get_local_id(0), side = p->terms_adjacent ? TERMS : ROWS;
    const uint kept = item % side, first = item / side * GATHERS;
    const Place own = tiles->places[p->terms_adjacent ? terms + kept : kept];
#pragma unroll
    for (uint pass = 0; pass < GATHERS; pass++) {
        const uint row = p->terms_adjacent ? first + pass : kept, term = p->terms_adjacent ? kept : first + pass;
        const uint walked = p->terms_adjacent ? row : terms + term;
        const uint4 at = own.at + tiles->places[walked].at;
        const long offset = own.gathered + tiles->places[walked].gathered;
        const bool exists = (at.x < p->limit.x) & (at.y < p->limit.y) & (at.z < p->limit.z) & (at.w == 0);
        tiles->gathered[term][row] = exists ? LOAD(gathered, offset) : 0.0f;
    }
#pragma unroll
    for (uint pass = 0; pass < COLUMNS * TERMS / ITEMS; pass++) {
        const uint i = pass * ITEMS + item;
        const uint column = p->factor_column == 1 ? i % COLUMNS : i / TERMS;
        const uint term = p->factor_column == 1 ? i / COLUMNS : i % TERMS;
        const long offset = tiles->places[terms + term].other + (first_column + column) * p->factor_column;
        const bool exists = first_column + column < p->columns && tiles->places[terms + term].at.w != ABSENT;
        tiles->factor[term][column] = exists ? LOAD(factor, offset) : 0.0f;
    }
}

INLINE void multiply_tiles(local const Tiles *tiles, uint lane, uint column, double sums[4][4],
                           float sizes[4][4])
{
#pragma unroll 4
    for (uint term = 0; term < TERMS; term++) {
#pragma unroll
        for (uint i = 0; i < 4; i++) {
            const float a = tiles->gathered[term][lane + i * LANES];
#pragma unroll
            for (uint j = 0; j < 4; j++) {
                const float b = tiles->factor[term][column + j];
                sums[i][j] += (double)a * (double)b;
                sizes[i][j] += fabs(a) * fabs(b);
            }
        }
    }
}

// Work-groups are numbered by product, split, row tile and column tile, the last fastest.
// There must be a term: only the steps' barriers make the rows' places visible to the whole group.
INLINE void sum_tile(local Tiles *tiles, const Geometry *geometry, const Product *p,
                     global const STORED *gathered, global const STORED *factor, global double *want,
                     global float *magnitude)
{
    const uint item = get_local_id(0), lane = item % LANES, column = item / LANES * 4;
    const uint column_tiles = tiles_over(p->columns, COLUMNS), row_tiles = tiles_over(p->rows, ROWS);
    const size_t tile = get_group_id(0), layer = tile / column_tiles / row_tiles;
    const uint first_column = tile % column_tiles * COLUMNS;
    const uint first_row = tile / column_tiles % row_tiles * ROWS;
    const uint split = layer % p->splits, product = layer / p->splits;
    const uint steps = tiles_over(tiles_over(p->terms, TERMS), p->splits);

    if (item < ROWS)
        tiles->places[item] =
            first_row + item < p->rows ? row_place(geometry, first_row + item) : absent_place();
    double sums[4][4] = {{0}};
    float sizes[4][4] = {{0}};
    for (uint step = 0; step < steps; step++) {
        const uint term = (split * steps + step) * TERMS + item, used = step * TERMS % ITEMS;
        if (!used)
            tiles->places[ROWS + item] = term < p->terms ? term_place(geometry, term) : absent_place();
        barrier(CLK_LOCAL_MEM_FENCE);
        load_tiles(tiles, p, gathered + product * p->gathered_product, factor + product * p->factor_product,
                   first_column, ROWS + used);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (first_column + column < p->columns)
            multiply_tiles(tiles, lane, column, sums, sizes);
    }

    const long base = split * p->outputs + product * p->output_product;
#pragma unroll
    for (uint i = 0; i < 4; i++) {
#pragma unroll
        for (uint j = 0; j < 4; j++) {
            const uint row = lane + i * LANES, to = first_column + column + j;
            if (first_row + row < p->rows && to < p->columns) {
                const long offset = base + tiles->places[row].other + to * p->output_column;
                want[offset] = p->scale * sums[i][j];
                magnitude[offset] = fabs(p->scale) * sizes[i][j];
            }
        }
    }
}

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void add_splits(global const double *split_want, global const float *split_magnitude, global double *want,
                global float *magnitude, long outputs, int splits)
{
    const long i = get_global_id(0);
    if (i >= outputs)
        return;
    double sum = 0, size = 0;
    for (int split = 0; split < splits; split++) {
        sum += split_want[split * outputs + i];
        size += split_magnitude[split * outputs + i];
    }
    want[i] = sum;
    magnitude[i] = size;
}
