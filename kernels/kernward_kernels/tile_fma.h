// Multiplying two staged tiles with ordinary fused multiply-adds.
//
// A work-item keeps 8 x 8 sums (4 along a side of 32), and for each depth reads its values of A and B
// as float4. A staged tile is [depth][slot].
#ifndef KERNWARD_TILE_FMA_H
#define KERNWARD_TILE_FMA_H

#define SUM_ROWS (TILE_M >= 64 ? 8 : 4)
#define SUM_COLUMNS (TILE_N >= 64 ? 8 : 4)
#define ITEMS_M (TILE_M / SUM_ROWS)
#define ITEMS_N (TILE_N / SUM_COLUMNS)
#define ITEMS (ITEMS_M * ITEMS_N)

// The 4 spare slots spread a line's depths over the banks.
#define A_PITCH (TILE_M + 4)
#define B_PITCH (TILE_N + 4)

typedef float staged_t;
typedef struct {
    staged_t a[TILE_K * A_PITCH] __attribute__((aligned(16)));
    staged_t b[TILE_K * B_PITCH] __attribute__((aligned(16)));
} Stage;

INLINE staged_t staged_value(in_t value) { return widen(value); }
INLINE uint staged_index(uint slot, uint depth, uint pitch) { return depth * pitch + slot; }

// The slots of one float4 hold neighbouring lines (rows of A, columns of B) if the results are stored as
// vectors. Otherwise they hold lines that are 8 apart, so 8 neighbouring items write 8 neighbouring results.
#if OUT_RUN == 4
INLINE uint slot_of(uint line) { return line; }
INLINE uint line_of(uint slot) { return slot; }
#else
INLINE uint slot_of(uint line) { return (line & ~31u) | (line & 7) << 2 | (line >> 3 & 3); }
INLINE uint line_of(uint slot) { return (slot & ~31u) | (slot & 3) << 3 | (slot >> 2 & 7); }
#endif

// The run is 4 lines at one depth, or 4 depths of one line.
INLINE void stage_four(local staged_t *to, uint pitch, bool along_lines, in4_t run)
{
    const float4 values = (float4)(widen(run.s0), widen(run.s1), widen(run.s2), widen(run.s3));
    const uint gap = along_lines ? slot_of(1) : pitch;
    if (gap == 1) {
        *(local float4 *)to = values;
    } else {
        to[0] = values.s0;
        to[gap] = values.s1;
        to[2 * gap] = values.s2;
        to[3 * gap] = values.s3;
    }
}

// A warp is 8 items along the output's contiguous side by 4 across it. Lanes that differ in bit 0 or in
// bit 1 share one operand, which lets NVIDIA's local memory serve a float4 read in half the passes.
INLINE uint2 item_position(uint item)
{
    const uint warp = item / 32, warps_along = (OUT_ALONG_ROWS ? ITEMS_M : ITEMS_N) / 8;
    const uint along = warp % warps_along * 8 + (item >> 1 & 7);
    const uint across = warp / warps_along * 4 + (item & 1) + (item >> 3 & 2);
    return OUT_ALONG_ROWS ? (uint2)(along, across) : (uint2)(across, along);
}

INLINE uint sum_row(uint item, uint i)
{
    return line_of(4 * item_position(item).x) + line_of(i / 4 * 4 * ITEMS_M + i % 4);
}

INLINE uint sum_column(uint item, uint j)
{
    return line_of(4 * item_position(item).y) + line_of(j / 4 * 4 * ITEMS_N + j % 4);
}

INLINE void multiply(local const Stage *stage, uint item, float4 sums[SUM_ROWS][SUM_COLUMNS / 4])
{
    local const float4 *a = (local const float4 *)stage->a + item_position(item).x;
    local const float4 *b = (local const float4 *)stage->b + item_position(item).y;
#pragma unroll
    for (int depth = 0; depth < TILE_K; depth++) {
#pragma unroll
        for (int i = 0; i < SUM_ROWS / 4; i++) {
            const float4 rows = a[depth * A_PITCH / 4 + i * ITEMS_M];
#pragma unroll
            for (int j = 0; j < SUM_COLUMNS / 4; j++) {
                const float4 columns = b[depth * B_PITCH / 4 + j * ITEMS_N];
                sums[4 * i + 0][j] += rows.s0 * columns;
                sums[4 * i + 1][j] += rows.s1 * columns;
                sums[4 * i + 2][j] += rows.s2 * columns;
                sums[4 * i + 3][j] += rows.s3 * columns;
            }
        }
    }
}

#endif
