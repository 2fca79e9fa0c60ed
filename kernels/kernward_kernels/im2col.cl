// Lay `images` images out as matrices, columns[image][c][tap][output pixel], with zeros for the padding.
// A work-item copies one output pixel's window of one channel; neighbouring items take neighbouring pixels.
#include "conv_shape.h"
#include "storage.h"

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void im2col(global const in_t *restrict x, global in_t *restrict columns, CONV_SHAPE(int), int first_image,
            int images)
{
    const int pixels = out_d * out_h * out_w;
    const int pixel = (int)get_global_id(0) % pixels, plane = (int)get_global_id(0) / pixels;
    if (plane >= images * c) return;

    const int4 corner = (int4)(0, pixel / out_w / out_h, pixel / out_w % out_h, pixel % out_w) * strides - pads;
    x += (first_image + plane / c) * x_strides.s0 + plane % c * x_strides.s1;
    columns += plane * fil_d * fil_h * fil_w * pixels + pixel;
    for (int fd = 0, d = corner.s1; fd < fil_d; fd++, d += dilations.s1)
        for (int fh = 0, h = corner.s2; fh < fil_h; fh++, h += dilations.s2)
            for (int fw = 0, w = corner.s3; fw < fil_w; fw++, w += dilations.s3, columns += pixels) {
                const bool inside = (uint)d < in_d && (uint)h < in_h && (uint)w < in_w;
                *columns = inside ? x[d * x_strides.s2 + h * x_strides.s3 + w * x_strides.s4] : 0;
            }
}
