// Convolution in float64, on the tiles of reference_tile.h. Each group of channels is one product.
//
//   option     gathered  factor  outputs  rows           terms           columns
//   (none)     x         w       y        output pixels  (c, tap)        k
//   -DBWD      y         w       x        image pixels   (k, tap)        c
//   -DWRW      x         y       w        (c, tap)       output pixels   k
//
// Vectors hold depth, height and width. The fourth lane of a tensor's steps is its channel step.

typedef struct {
    uint4 pixels, taps;
    uint channels;
    int channels_fastest;
    uint4 pads, strides, dilations;
    // Steps in the gathered tensor, in the one that the pixels belong to, and in the filter.
    long4 gathered, owner, filter;
    long gathered_image, owner_image;
} Geometry;

#include "reference_tile.h"

// The coordinates of an index in a box, width fastest, and in the last lane the number of whole boxes.
INLINE uint4 unravel(uint index, uint4 box)
{
    const uint line = index / box.z, plane = line / box.y, whole = plane / box.x;
    return make_uint4(plane - whole * box.x, line - plane * box.y, index - line * box.z, whole);
}

INLINE long offset_of(uint4 at, long4 steps)
{
    return (int)at.x * steps.x + (int)at.y * steps.y + (int)at.z * steps.z;
}

INLINE long volume(uint4 box) { return (long)box.x * box.y * box.z; }

// Going backward, output = (pixel + pad - tap * dilation) / stride, where that divides. So each side is
// divided alone, and the last lane numbers its remainders, which must cancel.
INLINE uint4 in_strides(uint4 at, uint4 strides)
{
    const uint4 whole = make_uint4(at.x / strides.x, at.y / strides.y, at.z / strides.z, 0);
    const uint4 left = at - whole * strides;
    return make_uint4(whole.x, whole.y, whole.z, (left.x * strides.y + left.y) * strides.z + left.z);
}

INLINE Place pixel_place(const Geometry *g, uint index)
{
    const uint4 pixel = unravel(index, g->pixels);
    Place place;
#ifdef BWD
    place.at = in_strides(pixel + g->pads, g->strides);
#else
    place.at = pixel * g->strides - g->pads;
    place.at.w = 0;
#endif
    place.gathered = pixel.w * g->gathered_image + offset_of(place.at, g->gathered);
    place.other = pixel.w * g->owner_image + offset_of(pixel, g->owner);
    return place;
}

INLINE Place tap_place(const Geometry *g, uint index)
{
    const uint4 tap = unravel(g->channels_fastest ? index / g->channels : index, g->taps);
    const uint channel = g->channels_fastest ? index % g->channels : tap.w;
    Place place;
#ifdef BWD
    place.at = make_uint4(0, 0, 0, 0) - in_strides(tap * g->dilations, g->strides);
#else
    place.at = tap * g->dilations;
    place.at.w = 0;
#endif
    place.gathered = channel * g->gathered.w + offset_of(place.at, g->gathered);
    place.other = channel * g->filter.w + offset_of(tap, g->filter);
    return place;
}

#ifdef WRW
INLINE Place row_place(const Geometry *g, uint row) { return tap_place(g, row); }
INLINE Place term_place(const Geometry *g, uint term) { return pixel_place(g, term); }
#else
INLINE Place row_place(const Geometry *g, uint row) { return pixel_place(g, row); }
INLINE Place term_place(const Geometry *g, uint term) { return tap_place(g, term); }
#endif

// c and k count the channels of one group.
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void conv_reference(global const STORED *gathered, global const STORED *factor, global double *want,
                    global float *magnitude, int splits, int n, int groups, int c, int k,
                    int in_d, int in_h, int in_w, int fil_d, int fil_h, int fil_w,
                    int out_d, int out_h, int out_w, uint4 pads, uint4 strides, uint4 dilations,
                    long4 x_steps, long4 w_steps, long4 y_steps)
{
    __local Tiles tiles;
    const uint4 image = make_uint4(in_d, in_h, in_w, 1), output = make_uint4(out_d, out_h, out_w, 1);
    const uint4 taps = make_uint4(fil_d, fil_h, fil_w, 1);
    const long x_image = volume(image) * groups * c, y_image = volume(output) * groups * k;
    const long w_filter = volume(taps) * c;
    const long x_group = c * x_steps.w, y_group = k * y_steps.w, w_group = k * w_filter;
#ifdef BWD
    const Geometry geometry = {
        .pixels = image, .taps = taps, .channels = (uint)k, .channels_fastest = y_steps.w == 1,
        .pads = pads, .strides = strides, .dilations = dilations,
        .gathered = y_steps, .owner = x_steps, .filter = make_long4(w_steps.x, w_steps.y, w_steps.z, w_filter),
        .gathered_image = y_image, .owner_image = x_image};
#else
    const Geometry geometry = {
        .pixels = output, .taps = taps, .channels = (uint)c, .channels_fastest = x_steps.w == 1,
        .pads = pads, .strides = strides, .dilations = dilations,
        .gathered = x_steps, .owner = y_steps, .filter = w_steps,
        .gathered_image = x_image, .owner_image = y_image};
#endif
    const Product product = {
#if defined(BWD)
        .rows = (uint)(n * volume(image)), .columns = (uint)c, .terms = (uint)(k * volume(taps)),
        .splits = (uint)splits, .limit = output,
        .gathered_product = y_group, .factor_product = w_group, .output_product = x_group,
        .factor_column = w_steps.w, .output_column = x_steps.w, .outputs = n * x_image,
        .terms_adjacent = geometry.channels_fastest,
#elif defined(WRW)
        .rows = (uint)w_filter, .columns = (uint)k, .terms = (uint)(n * volume(output)),
        .splits = (uint)splits, .limit = image,
        .gathered_product = x_group, .factor_product = y_group, .output_product = w_group,
        .factor_column = y_steps.w, .output_column = w_filter, .outputs = groups * w_group,
        .terms_adjacent = !geometry.channels_fastest,
#else
        .rows = (uint)(n * volume(output)), .columns = (uint)k, .terms = (uint)w_filter,
        .splits = (uint)splits, .limit = image,
        .gathered_product = x_group, .factor_product = w_group, .output_product = y_group,
        .factor_column = w_filter, .output_column = y_steps.w, .outputs = n * y_image,
        .terms_adjacent = geometry.channels_fastest,
#endif
        .scale = 1};
    sum_tile(&tiles, &geometry, &product, gathered, factor, want, magnitude);
}
