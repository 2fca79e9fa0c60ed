// Telling whether A[row][depth] lies in the padding, from one Spot for its row and one for its depth.
//
// With TAP_MASKS, each tap along each side of the filter has a bit, so those sides must add up to less
// than 32. A tap's spot has its three bits set, and a pixel's the bits of the taps that would take it
// outside the tensor: the test is one AND. Larger filters add the coordinates up and compare all three.
#ifndef KERNWARD_PADDING_H
#define KERNWARD_PADDING_H

#include "product.h"

// In lane 1 of a depth's spot, it puts the depth in the padding for every row.
#define PAST_THE_END (1u << 31)

#if TAP_MASKS

typedef uint2 Spot;  // the offset in A, then the mask

INLINE uint taps_outside(uint at, int taps, int step, uint bound)
{
    uint mask = at >= bound;
#pragma nounroll
    for (int tap = 1; tap < taps; tap++) mask |= (uint)(at + tap * step >= bound) << tap;
    return mask;
}

INLINE uint mask_of(Product p, Place place, bool is_tap)
{
    const int4 taps = p.rows_are_taps ? p.rows.sizes : p.depths.sizes;
    const int4 step = p.rows_are_taps ? p.rows.step : p.depths.step;
    const uint4 at = place.in_a, own = (uint4)1 << as_uint4(place.digits);
    const uint w = is_tap ? own.s3 : taps_outside(at.s3, taps.s3, step.s3, p.bounds.s3);
    const uint h = is_tap ? own.s2 : taps_outside(at.s2, taps.s2, step.s2, p.bounds.s2);
    const uint d = is_tap ? own.s1 : taps_outside(at.s1, taps.s1, step.s1, p.bounds.s1);
    return (d << taps.s2 | h) << taps.s3 | w;
}

INLINE Spot row_spot(Product p, Place place)
{
    return (Spot)(place.in_a.s0, mask_of(p, place, p.rows_are_taps) | PAST_THE_END);
}

INLINE Spot depth_spot(Product p, Place place)
{
    return (Spot)(place.in_a.s0, mask_of(p, place, !p.rows_are_taps));
}

INLINE bool is_inside(Product p, Spot row, Spot depth) { return !(row.s1 & depth.s1); }

#else

typedef uint4 Spot;  // the offset in A, then the coordinates

INLINE Spot row_spot(Product p, Place place) { return place.in_a; }
INLINE Spot depth_spot(Product p, Place place) { return place.in_a; }

INLINE bool is_inside(Product p, Spot row, Spot depth)
{
    const uint4 at = row + depth;
    return (at.s1 < p.bounds.s1) & (at.s2 < p.bounds.s2) & (at.s3 < p.bounds.s3);
}

#endif

#endif
