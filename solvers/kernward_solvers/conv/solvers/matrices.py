"""The matrices of a convolution's implicit GEMM: their sizes, and how they lie in memory."""

import math

from kernward_solvers.conv.problem import PlainConv
from kernward_solvers.conv.solvers.geometry import channels_adjacent, is_pointwise
from kernward_solvers.tiling import RUN, Orientation, Product, Vectors, ceil_div


def product_of(conv: PlainConv) -> Product:
    """The matrices, as the comment at the top of each kernel defines them."""
    group_c, group_k = conv.c // conv.groups, conv.k // conv.groups
    pixels, taps = conv.n * math.prod(conv.output), group_c * math.prod(conv.filter)
    if conv.direction == "fwd":
        return Product(rows=pixels, columns=group_k, depth=taps, count=conv.groups, splittable=True)
    if conv.direction == "wrw":
        return Product(rows=taps, columns=group_k, depth=pixels, count=conv.groups, splittable=True)
    phases = math.prod(map(min, conv.strides, conv.image))
    return Product(
        rows=conv.n * math.prod(map(ceil_div, conv.image, conv.strides)),
        columns=group_c,
        depth=ceil_div(group_k * math.prod(conv.filter), phases),  # on average
        count=conv.groups * phases,
        splittable=True,
    )


def orientation_of(conv: PlainConv) -> Orientation:
    x, w, y = map(channels_adjacent, (conv.x_strides, conv.w_strides, conv.y_strides))
    if conv.direction == "fwd":
        return Orientation(a_along_rows=not x, b_along_columns=False, out_along_rows=not y)
    if conv.direction == "wrw":
        return Orientation(a_along_rows=x, b_along_columns=y, out_along_rows=True)
    one_tap = conv.filter == (1, 1, 1)
    return Orientation(a_along_rows=not y, b_along_columns=w or one_tap, out_along_rows=not x)


def vectors_of(conv: PlainConv) -> Vectors:
    """Along the sides that `orientation_of` gives. Tensors of mixed layouts have none."""
    images = conv.x_strides, conv.y_strides
    if all(map(channels_adjacent, images)) and conv.w_strides[1] == 1:
        c, k = (channels // conv.groups % RUN == 0 for channels in (conv.c, conv.k))
        a, b, out = {"fwd": (c, c, k), "bwd": (k, c, c), "wrw": (c, k, c)}[conv.direction]
    elif all(strides[1] > strides[4] for strides in images) and conv.w_strides[4] == 1:
        # A channel of x or y, and a filter, are each one stretch of memory.
        x, w, y = (size % RUN == 0 for size in (conv.x_strides[1], conv.w_strides[0], conv.y_strides[1]))
        a = x and is_pointwise(conv)
        one_tap, one_phase = conv.filter == (1, 1, 1), conv.strides == (1, 1, 1)
        b, out = {"fwd": (w, y), "bwd": (w and one_tap, x and one_phase), "wrw": (y, w)}[conv.direction]
    else:
        return Vectors()
    return Vectors(a=a, b=b, out=out)
