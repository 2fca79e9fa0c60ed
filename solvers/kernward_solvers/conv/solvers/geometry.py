"""Facts about a convolution's shape that several solvers need."""

import math

from kernward_solvers.conv.problem import PlainConv
from kernward_solvers.storage import INT_MAX
from kernward_solvers.tiling import OVERHANG


def channels_adjacent(strides: tuple[int, ...]) -> bool:
    """Whether neighbouring channels are neighbours in memory, and neighbouring pixels are not."""
    return strides[1] < strides[4]


def is_pointwise(conv: PlainConv) -> bool:
    """Whether each output pixel depends on the input pixel in its own place, and on no other."""
    unit = conv.filter == conv.strides == (1, 1, 1)
    return unit and not any(conv.pads) and conv.image == conv.output


def result_size(conv: PlainConv) -> int:
    if conv.direction == "fwd":
        return conv.n * conv.k * math.prod(conv.output)
    if conv.direction == "bwd":
        return conv.n * conv.c * math.prod(conv.image)
    return conv.k * conv.c // conv.groups * math.prod(conv.filter)


def beyond_32_bits(conv: PlainConv) -> str | None:
    """Why 32-bit indices cannot do, or None. Offsets into the padding are formed, though never read."""
    x = [(conv.n - 1) * conv.x_strides[0] + (conv.c - 1) * conv.x_strides[1]]
    y = [(conv.n - 1) * conv.y_strides[0] + (conv.k - 1) * conv.y_strides[1]]
    others = [conv.k * conv.w_strides[0], conv.x_strides[0], conv.y_strides[0]]
    for axis in range(3):
        size, pad, stride = conv.image[axis], conv.pads[axis], conv.strides[axis]
        window = (conv.filter[axis] - 1) * conv.dilations[axis]
        span = max(size - 1 + pad, (conv.output[axis] - 1) * stride + window)
        x.append(span * conv.x_strides[2 + axis])
        y.append(span // stride * conv.y_strides[2 + axis])
        others.append(stride * max(conv.x_strides[2 + axis], conv.w_strides[2 + axis]))
        others.append(span + stride + conv.dilations[axis])
    reach = max(sum(x), sum(y), *others) + OVERHANG
    return f"its offsets would reach {reach:,}, and have 32 bits" if reach > INT_MAX else None
