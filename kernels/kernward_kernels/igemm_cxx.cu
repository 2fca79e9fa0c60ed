// Convolution as a tiled matrix product, in C++ that builds as CUDA and as HIP. Each group of channels is one
// product, and a block of 256 threads owns 64 rows by 64 columns of it, 4 by 4 to a thread.
//
//   direction  gathered  factor  result  rows           terms          columns
//   FWD        x         w       y       output pixels  (c, tap)       k
//   BWD        dy        w       dx      image pixels   (k, tap)       c
//   WRW        x         dy      dw      (c, tap)       output pixels  k
//
// With few results and many terms, the terms are split over blocks. Each split fills its own copy of the
// result, and add_splits adds the copies in a fixed order.
#ifdef __HIP__
#include <hip/hip_runtime.h>
using Half = _Float16;
#else
#include <cuda_fp16.h>
using Half = __half;
#endif

namespace conv {

enum Direction { FWD, BWD, WRW };
constexpr int THREADS = 256, TILE = 64, STEP = 16, SIDE = 4, LANES = TILE / SIDE;

struct Bfloat16 { unsigned short bits; };

// In elements. A filter's are along K, C / groups, Z, Y and X.
struct Strides { long outer, channel, d, h, w; };

__device__ inline float widen(float value) { return value; }
__device__ inline float widen(Half value) { return (float)value; }
__device__ inline float widen(Bfloat16 value) { return __uint_as_float((unsigned)value.bits << 16); }
__device__ inline int widen(signed char value) { return value; }

template <class Out, class Sum> __device__ inline void store(Out* to, Sum value) { *to = (Out)value; }
__device__ inline void store(Bfloat16* to, float value) {
    // Round to nearest even. The carry could turn a NaN into an infinity or a zero.
    const unsigned bits = __float_as_uint(value);
    to->bits = value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// A row's place plus a term's gives the coordinates of one gathered element, which may lie in the padding.
// They wrap, so one comparison finds those before the image too.
struct Place {
    unsigned d, h, w;
    bool exists;
    long gathered;  // the part of the element's offset that is not along those axes
    long other;     // a row's offset in the result, or a term's in the factor
};

// The index runs through boxes of this size, width fastest. Steps are in the tensor that the box belongs to.
__device__ inline Place place_in(int3 box, unsigned index, unsigned count, int3 scale, int3 shift,
                                 long gathered_step, long own_step, const Strides& own) {
    const unsigned line = index / box.z, plane = line / box.y, whole = plane / box.x;
    const unsigned d = plane - whole * box.x, h = line - plane * box.y, w = index - line * box.z;
    return {d * scale.x + shift.x, h * scale.y + shift.y, w * scale.z + shift.z, index < count,
            whole * gathered_step, whole * own_step + d * own.d + h * own.h + w * own.w};
}

// Going backward, a pixel takes a tap only where the stride divides their distance.
__device__ inline bool divide(unsigned& distance, int stride) {
    if (stride == 1) return true;
    const bool exact = (int)distance >= 0 && distance % stride == 0;
    distance /= stride;
    return exact;
}

__device__ inline unsigned tiles_over(unsigned count, unsigned tile) { return (count + tile - 1) / tile; }

template <Direction direction, class In, class Out>
__global__ void __launch_bounds__(THREADS) product(
    const In* __restrict__ gathered, const In* __restrict__ factor, Out* __restrict__ result,
    int n, int c, int k, int groups, int in_d, int in_h, int in_w, int fil_d, int fil_h, int fil_w,
    int out_d, int out_h, int out_w, int3 pads, int3 strides, int3 dilations,
    Strides x_strides, Strides w_strides, Strides y_strides, int splits)
{
    using Sum = decltype(widen(In()));
    __shared__ Place term_places[STEP];
    __shared__ long row_offsets[TILE];
    // The spare column keeps stores along the terms off one bank.
    __shared__ Sum left[STEP][TILE], right[STEP][TILE + 1];

    constexpr bool bwd = direction == BWD, wrw = direction == WRW;
    const int3 image = make_int3(in_d, in_h, in_w), output = make_int3(out_d, out_h, out_w);
    const int3 pixel_box = bwd ? image : output, limit = bwd ? output : image;
    const Strides &from = bwd ? y_strides : x_strides, &owner = bwd ? x_strides : y_strides;
    const unsigned channels = (bwd ? k : c) / groups, columns = (bwd ? c : k) / groups;
    const unsigned pixels = n * pixel_box.x * pixel_box.y * pixel_box.z, taps = channels * fil_d * fil_h * fil_w;
    const unsigned rows = wrw ? taps : pixels, terms = wrw ? pixels : taps;
    const auto pixel_place = [&](unsigned index) {
        const int3 scale = bwd ? make_int3(1, 1, 1) : strides;
        const int3 shift = bwd ? pads : make_int3(-pads.x, -pads.y, -pads.z);
        return place_in(pixel_box, index, pixels, scale, shift, from.outer, owner.outer, owner);
    };
    const auto tap_place = [&](unsigned index) {
        const int3 scale = bwd ? make_int3(-dilations.x, -dilations.y, -dilations.z) : dilations;
        return place_in(make_int3(fil_d, fil_h, fil_w), index, taps, scale, make_int3(0, 0, 0), from.channel,
                        bwd ? w_strides.outer : w_strides.channel, w_strides);
    };

    // Blocks are numbered by group, split, row tile and column tile, the last fastest.
    const unsigned column_tiles = tiles_over(columns, TILE), row_tiles = tiles_over(rows, TILE);
    const unsigned first_column = blockIdx.x % column_tiles * TILE, layer = blockIdx.x / column_tiles / row_tiles;
    const unsigned first_row = blockIdx.x / column_tiles % row_tiles * TILE;
    const long split = layer % splits, group = layer / splits;
    const long filter_column = bwd ? w_strides.channel : w_strides.outer;
    const long filter_group = group * (k / groups) * w_strides.outer, owner_group = group * columns * owner.channel;
    const long factor_column = wrw ? owner.channel : filter_column, result_column = wrw ? filter_column : owner.channel;
    gathered += group * channels * from.channel;
    factor += wrw ? owner_group : filter_group;
    result += wrw ? split * k * w_strides.outer + filter_group : split * n * owner.outer + owner_group;

    const unsigned thread = threadIdx.x, lane = thread % LANES, team = thread / LANES;
    const Place row = wrw ? tap_place(first_row + thread % TILE) : pixel_place(first_row + thread % TILE);
    if (thread < TILE) row_offsets[thread] = row.other;
    const unsigned steps = tiles_over(tiles_over(terms, STEP), splits);
    Sum sums[SIDE][SIDE] = {};
    for (unsigned step = 0; step < steps; step++) {
        const unsigned own_term = (split * steps + step) * STEP + thread;
        if (thread < STEP) term_places[thread] = wrw ? pixel_place(own_term) : tap_place(own_term);
        __syncthreads();
#pragma unroll
        for (int pass = 0; pass < STEP * TILE / THREADS; pass++) {
            const unsigned index = pass * (THREADS / TILE) + thread / TILE;
            const Place& term = term_places[index];
            unsigned d = row.d + term.d, h = row.h + term.h, w = row.w + term.w;
            const bool inside = row.exists && term.exists
                && (!bwd || (divide(d, strides.x) && divide(h, strides.y) && divide(w, strides.z)))
                && d < (unsigned)limit.x && h < (unsigned)limit.y && w < (unsigned)limit.z;
            const long offset = row.gathered + term.gathered + d * from.d + h * from.h + w * from.w;
            left[index][thread % TILE] = inside ? widen(gathered[offset]) : 0;

            const unsigned column = pass * LANES + team;
            const bool present = term_places[lane].exists && first_column + column < columns;
            const long at = term_places[lane].other + (first_column + column) * factor_column;
            right[lane][column] = present ? widen(factor[at]) : 0;
        }
        __syncthreads();
        if (first_column + team * SIDE >= columns) continue;
        // A step is summed alone first, which keeps the rounding of a long sum small.
        Sum parts[SIDE][SIDE] = {};
#pragma unroll
        for (int term = 0; term < STEP; term++)
            for (int i = 0; i < SIDE; i++)
                for (int j = 0; j < SIDE; j++)
                    parts[i][j] += left[term][lane + i * LANES] * right[term][team * SIDE + j];
        for (int i = 0; i < SIDE; i++)
            for (int j = 0; j < SIDE; j++) sums[i][j] += parts[i][j];
    }
#pragma unroll
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++) {
            const unsigned index = lane + i * LANES, column = first_column + team * SIDE + j;
            if (first_row + index < rows && column < columns)
                store(result + row_offsets[index] + column * result_column, sums[i][j]);
        }
}

template <class Sum, class Out>
__global__ void __launch_bounds__(THREADS) add_splits(
    const Sum* __restrict__ copies, Out* __restrict__ result, long size, int splits)
{
    const long index = (long)blockIdx.x * THREADS + threadIdx.x;
    if (index >= size) return;
    double sum = 0;
    for (int split = 0; split < splits; split++) sum += copies[split * size + index];
    store(result + index, (Sum)sum);
}

}  // namespace conv
