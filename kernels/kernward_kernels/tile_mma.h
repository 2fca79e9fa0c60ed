// Multiplying two staged tiles of half values on NVIDIA's matrix cores, with float sums.
//
// The warps form a 2 x (TILE_N / 32) grid, and each owns TILE_M / 2 rows by 32 columns of the tile, as
// blocks of 16 x 8 for mma.sync.m16n8k16. A staged tile is [depth / 2][line][depth % 2], so that each
// register of a fragment is one 32-bit read.
//
// With NATIVE_MMA=0 the instruction is emulated from the same fragments, on any device.
#ifndef KERNWARD_TILE_MMA_H
#define KERNWARD_TILE_MMA_H

#if STORAGE != HALF
#error "the matrix-core tile multiplies half values only"
#endif

#if (A_RUN > 1 && A_ALONG_ROWS) || (B_RUN > 1 && B_ALONG_COLUMNS) || (OUT_RUN > 1 && OUT_ALONG_ROWS)
#error "the matrix-core tile reads runs of depths, and writes runs of columns"
#endif

#define SUM_ROWS (TILE_M / 16)
#define SUM_COLUMNS 8
#define ITEMS (2 * TILE_N)

// The spare words put the 4 x 8 words of a fragment in 32 different banks.
#define A_PITCH (TILE_M + 8)
#define B_PITCH (TILE_N + 2)

typedef ushort staged_t;
typedef struct {
    staged_t a[TILE_K * A_PITCH] __attribute__((aligned(16)));
    staged_t b[TILE_K * B_PITCH] __attribute__((aligned(16)));
} Stage;

INLINE staged_t staged_value(in_t bits) { return bits; }
INLINE uint staged_index(uint slot, uint depth, uint pitch)
{
    return (depth / 2 * pitch + slot) * 2 + depth % 2;
}

INLINE uint slot_of(uint line) { return line; }
INLINE uint line_of(uint slot) { return slot; }

// The run is 4 depths of one line: 4 lines at one depth would be half words that queue for the same banks.
INLINE void stage_four(local staged_t *to, uint pitch, bool along_lines, in4_t run)
{
    ((local uint *)to)[0] = as_uint2(run).s0;
    ((local uint *)to)[pitch] = as_uint2(run).s1;
}

INLINE uint warp_row(uint item) { return item / 32 % 2 * (TILE_M / 2); }
INLINE uint warp_column(uint item) { return item / 64 * 32; }
INLINE uint sum_row(uint item, uint i) { return warp_row(item) + item % 32 / 4 + 8 * i; }
INLINE uint sum_column(uint item, uint j) { return warp_column(item) + item % 4 * 8 + j; }

// An item's registers of the warp's block `block` of A, 16 rows by 16 depths.
INLINE uint4 a_fragment(local const Stage *stage, uint item, uint block, uint depth)
{
    local const uint *words = (local const uint *)stage->a + (depth / 2 + item % 4) * A_PITCH;
    words += warp_row(item) + 16 * block + item % 32 / 4;
    return (uint4)(words[0], words[8], words[4 * A_PITCH], words[4 * A_PITCH + 8]);
}

// An item's registers of the warp's block `block` of B, 16 depths by 8 columns. The four blocks take turns
// at pairs of the warp's columns, so that an item's sums are 8 neighbouring columns.
INLINE uint2 b_fragment(local const Stage *stage, uint item, uint block, uint depth)
{
    local const uint *words = (local const uint *)stage->b + (depth / 2 + item % 4) * B_PITCH;
    words += warp_column(item) + item % 32 / 8 * 8 + 2 * block + item / 4 % 2;
    return (uint2)(words[0], words[4 * B_PITCH]);
}

#if NATIVE_MMA

typedef uint4 AOperand;
typedef uint2 BOperand;
#define a_operand a_fragment
#define b_operand b_fragment

// Volatile, so that it is never moved into a branch that only some of the warp takes.
INLINE float4 mma(AOperand a, BOperand b, float4 sums)
{
    float d0 = sums.s0, d1 = sums.s1, d2 = sums.s2, d3 = sums.s3;
    __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+f"(d0), "+f"(d1), "+f"(d2), "+f"(d3)
                     : "r"(a.s0), "r"(a.s1), "r"(a.s2), "r"(a.s3), "r"(b.s0), "r"(b.s1));
    return (float4)(d0, d1, d2, d3);
}

#else

// PTX's layout, for lane 4 * g + t. A: rows g (registers 0 and 2) and g + 8 (1 and 3). B: column g. Both
// hold depths 2t and 2t + 1, then the same plus 8. Sums: rows g and g + 8 of columns 2t and 2t + 1.
// An operand here is the fragments of all the lanes that the instruction would bring to this one.
typedef uint16 AOperand;  // the four lanes of its rows
typedef uint16 BOperand;  // the four lanes of its left column, then those of its right

INLINE AOperand a_operand(local const Stage *stage, uint item, uint block, uint depth)
{
    uint4 lanes[4];
    for (uint t = 0; t < 4; t++) lanes[t] = a_fragment(stage, item / 4 * 4 + t, block, depth);
    return (uint16)(lanes[0], lanes[1], lanes[2], lanes[3]);
}

INLINE BOperand b_operand(local const Stage *stage, uint item, uint block, uint depth)
{
    const uint first = item / 32 * 32 + item % 4 * 8;
    uint2 lanes[8];
    for (uint i = 0; i < 8; i++) lanes[i] = b_fragment(stage, first + i, block, depth);
    return (uint16)(lanes[0], lanes[1], lanes[2], lanes[3], lanes[4], lanes[5], lanes[6], lanes[7]);
}

INLINE float dot_halves(uint8 a, uint8 b)
{
    const float16 terms = vload_half16(0, (const half *)&a) * vload_half16(0, (const half *)&b);
    return dot(terms.s0123 + terms.s4567 + terms.s89ab + terms.scdef, (float4)1);
}

INLINE float4 mma(AOperand a, BOperand b, float4 sums)
{
    return sums + (float4)(dot_halves(a.even, b.lo), dot_halves(a.even, b.hi),
                           dot_halves(a.odd, b.lo), dot_halves(a.odd, b.hi));
}

#endif

INLINE void multiply(local const Stage *stage, uint item, float4 sums[SUM_ROWS][SUM_COLUMNS / 4])
{
    UNROLL
    for (int depth = 0; depth < TILE_K; depth += 16) {
        BOperand b[SUM_COLUMNS / 2];
        UNROLL
        for (int j = 0; j < SUM_COLUMNS / 2; j++) b[j] = b_operand(stage, item, j, depth);
        UNROLL
        for (int i = 0; i < SUM_ROWS / 2; i++) {
            const AOperand a = a_operand(stage, item, i, depth);
            UNROLL
            for (int j = 0; j < SUM_COLUMNS / 4; j++) {
                const float4 upper = sums[2 * i][j], lower = sums[2 * i + 1][j];
                const float4 left = mma(a, b[2 * j], (float4)(upper.lo, lower.lo));
                const float4 right = mma(a, b[2 * j + 1], (float4)(upper.hi, lower.hi));
                sums[2 * i][j] = (float4)(left.lo, right.lo);
                sums[2 * i + 1][j] = (float4)(left.hi, right.hi);
            }
        }
    }
}

#endif
