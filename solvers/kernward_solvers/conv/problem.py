"""A convolution problem, its tensors, and its restatement as a plain 3-D convolution."""

import math
from dataclasses import dataclass
from typing import Literal

from kernward import Problem, Tensor

DIRECTIONS = ("fwd", "bwd", "wrw")
DTYPES = ("float", "half", "bfloat16", "int8")
LAYOUTS = {2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}
"""For each number of spatial axes: channels first, which is the default, and channels last."""

Triple = tuple[int, int, int]

# For each direction: the tensors that stand for the image, the filter and the output, and the one computed.
_NAMES = {"fwd": ("x", "w", "y"), "bwd": ("dx", "w", "dy"), "wrw": ("x", "dw", "dy")}
_RESULTS = {"fwd": "y", "bwd": "dx", "wrw": "dw"}
_TRANSPOSED = {"fwd": "bwd", "bwd": "fwd", "wrw": "wrw"}


@dataclass(frozen=True, kw_only=True)
class PlainConv:
    """A 3-D convolution that is not transposed: y[n, k, o] = sum of x[n, c, i] * w[k, c, f].

    On each axis i = o * stride - pad + f * dilation, and x is zero outside the image. Direction `fwd`
    computes the tensor in the role of y, `bwd` that of x, and `wrw` that of w, each from the other two.
    """

    direction: str
    n: int
    c: int
    k: int
    groups: int
    image: Triple
    filter: Triple
    output: Triple
    pads: Triple
    strides: Triple
    dilations: Triple
    x: str
    w: str
    y: str
    """The names of the tensors in the three roles."""
    x_strides: tuple[int, ...]
    w_strides: tuple[int, ...]
    y_strides: tuple[int, ...]
    """In elements, in the order N, C, D, H, W, or K, C/groups, Z, Y, X for the filter."""

    @property
    def result(self) -> str:
        """The name of the tensor that is computed."""
        return {"fwd": self.y, "bwd": self.x, "wrw": self.w}[self.direction]

    @property
    def times_padding(self) -> str | None:
        """The name of the input that may be multiplied by zeros from outside the other one, if any."""
        axes = zip(self.image, self.output, self.filter, self.pads, self.strides, self.dilations, strict=True)
        for size, output, taps, pad, stride, dilation in axes:
            if self.direction == "bwd" and (taps, pad, stride, size) != (1, 0, 1, output):
                return self.w
            if pad or (output - 1) * stride + (taps - 1) * dilation >= size:
                return self.y if self.direction == "wrw" else self.w
        return None


@dataclass(frozen=True, kw_only=True)
class ConvProblem(Problem):
    """x has `c` channels of size `image`, and y has `k` channels of size `output`, transposed or not."""

    n: int
    c: int
    k: int
    groups: int = 1
    image: tuple[int, ...]
    filter: tuple[int, ...]
    pads: tuple[int, ...]
    """At the near edge. The far edge has whatever `output` needs."""
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    output: tuple[int, ...]
    transposed: bool = False
    in_layout: str = "NCHW"
    fil_layout: str = "NCHW"
    out_layout: str = "NCHW"

    @property
    def rank(self) -> int:
        """The number of spatial axes: 2 or 3."""
        return len(self.image)

    @property
    def layouts(self) -> tuple[str, str, str]:
        return self.in_layout, self.fil_layout, self.out_layout

    @property
    def weights(self) -> tuple[int, ...]:
        """The filter's shape, whatever its layout: K, C/groups, ..., or C, K/groups, ... if transposed."""
        outer, inner = (self.c, self.k) if self.transposed else (self.k, self.c)
        return outer, inner // self.groups, *self.filter

    def tensors(self) -> tuple[Tensor, ...]:
        """The two inputs, then the output."""
        x, w, y = _NAMES[self.direction]
        image_axes, filter_axes = "dhw"[-self.rank :], "zyx"[-self.rank :]
        channel_axes = "ck" if self.transposed else "kc"
        image = self._tensor(x, (self.n, self.c, *self.image), "nc" + image_axes, self.in_layout)
        weights = self._tensor(w, self.weights, channel_axes + filter_axes, self.fil_layout)
        output = self._tensor(y, (self.n, self.k, *self.output), "nk" + image_axes, self.out_layout)
        if self.direction == "fwd":
            return image, weights, output
        return (output, weights, image) if self.direction == "bwd" else (image, output, weights)

    def plain(self) -> PlainConv:
        """The same sums with no transposition and no layout names, in three dimensions."""
        x, w, y = _NAMES[self.direction]
        sides = [(x, self.c, self.image, self.in_layout), (y, self.k, self.output, self.out_layout)]
        (x, c, image, x_layout), (y, k, output, y_layout) = reversed(sides) if self.transposed else sides
        image, output, taps = _triple(image, 1), _triple(output, 1), _triple(self.filter, 1)
        return PlainConv(
            direction=_TRANSPOSED[self.direction] if self.transposed else self.direction,
            n=self.n,
            c=c,
            k=k,
            groups=self.groups,
            image=image,
            filter=taps,
            output=output,
            pads=_triple(self.pads, 0),
            strides=_triple(self.strides, 1),
            dilations=_triple(self.dilations, 1),
            x=x,
            w=w,
            y=y,
            x_strides=_element_strides(c, image, x_layout),
            w_strides=_element_strides(c // self.groups, taps, self.fil_layout),
            y_strides=_element_strides(k, output, y_layout),
        )

    def _tensor(self, name: str, shape: tuple[int, ...], letters: str, layout: str) -> Tensor:
        access: Literal["in", "out"] = "out" if name == _RESULTS[self.direction] else "in"
        order = (0, *range(2, len(shape)), 1) if channels_last(layout) else range(len(shape))
        return Tensor(
            name=name,
            shape=tuple(shape[axis] for axis in order),
            dtype="int" if self.dtype == "int8" and access == "out" else self.dtype,
            access=access,
            axes=tuple(letters[axis] for axis in order),
        )


def channels_last(layout: str) -> bool:
    return layout.endswith("C")


def _triple(values: tuple[int, ...], depth: int) -> Triple:
    return (values[0] if len(values) == 3 else depth), values[-2], values[-1]


def _element_strides(channels: int, extents: tuple[int, ...], layout: str) -> tuple[int, ...]:
    _, height, width = extents
    volume = math.prod(extents)
    if channels_last(layout):
        return channels * volume, 1, height * width * channels, width * channels, channels
    return channels * volume, volume, height * width, width, 1
