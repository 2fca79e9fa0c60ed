// The arguments that describe a convolution. Every convolution kernel takes them after its buffers.
//
// The problem is always 3-D and never transposed: x is [n, c, in_*], w is [k, c / groups, fil_*]
// and y is [n, k, out_*]. Lanes 1 to 3 of `pads`, `strides` and `dilations` are depth, height and
// width; lane 0 is the neutral value, so that one vector operation serves (image or channel, d, h, w).
// Lanes 0 to 4 of a tensor's strides are in the order of its axes above, whatever its layout in memory.
#ifndef KERNWARD_CONV_SHAPE_H
#define KERNWARD_CONV_SHAPE_H

#define CONV_SHAPE(T)                                     \
    T n, T c, T k, T groups,                              \
    T in_d, T in_h, T in_w,                               \
    T fil_d, T fil_h, T fil_w,                            \
    T out_d, T out_h, T out_w,                            \
    T##4 pads, T##4 strides, T##4 dilations,              \
    T##8 x_strides, T##8 w_strides, T##8 y_strides

#endif
