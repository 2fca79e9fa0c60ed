"""The whole reference in float64: im2col and a matrix product, a few images and taps at a time."""

import itertools
import math
from collections.abc import Iterator, Mapping
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from kernward_solvers.conv.problem import ConvProblem, PlainConv

COLUMN_ELEMENTS = 1 << 21
"""The size of the im2col matrix, unless a single tap of a single image needs more."""

Array = NDArray[Any]
Window = tuple[tuple[EllipsisType, slice, slice, slice], tuple[EllipsisType, slice, slice, slice]]
"""The part of the image that one filter tap reads, and the part of the output that it adds to."""


def convolve(problem: ConvProblem, inputs: Mapping[str, Array]) -> dict[str, Array]:
    p = problem.plain()
    result = np.zeros(problem.tensors()[-1].shape)
    arrays = {name: np.ascontiguousarray(array, np.float64) for name, array in inputs.items()}
    arrays[p.result] = result
    x = _by_group(arrays[p.x], p.x_strides, p.groups, p.c, p.n, p.image)
    y = _by_group(arrays[p.y], p.y_strides, p.groups, p.k, p.n, p.output)
    w = _filters(arrays[p.w], p)
    step = {"fwd": _forward, "bwd": _backward_data, "wrw": _backward_weights}[p.direction]
    windows = _windows(p)
    for images, taps in _pieces(p):
        step(x[:, :, images], w[:, :, taps], y[:, :, images], windows[taps])
    return {p.result: result}


def _forward(x: Array, w: Array, y: Array, windows: list[Window]) -> None:
    y += (w.reshape(*w.shape[:2], -1) @ _columns(x, y, windows)).reshape(y.shape)


def _backward_weights(x: Array, w: Array, y: Array, windows: list[Window]) -> None:
    w += (y.reshape(*y.shape[:2], -1) @ _columns(x, y, windows).mT).reshape(w.shape)


def _backward_data(x: Array, w: Array, y: Array, windows: list[Window]) -> None:
    columns = w.reshape(*w.shape[:2], -1).mT @ y.reshape(*y.shape[:2], -1)
    columns = columns.reshape(len(x), len(windows), x.shape[1], *y.shape[2:])
    for tap, (read, written) in enumerate(windows):
        x[read] += columns[:, tap][written]


def _columns(x: Array, y: Array, windows: list[Window]) -> Array:
    """For each group, a matrix with a row for each tap and channel, and a column for each output pixel."""
    groups, channels = x.shape[:2]
    columns = np.zeros((groups, len(windows), channels, *y.shape[2:]))
    for tap, (read, written) in enumerate(windows):
        columns[:, tap][written] = x[read]
    return columns.reshape(groups, len(windows) * channels, -1)


def _by_group(
    array: Array, strides: tuple[int, ...], groups: int, channels: int, n: int, sizes: tuple[int, ...]
) -> Array:
    """A view with the axes group, channel, image, depth, height and width."""
    image, channel, *spatial = (stride * array.itemsize for stride in strides)
    each = channels // groups
    return as_strided(array, (groups, each, n, *sizes), (each * channel, channel, image, *spatial))


def _filters(array: Array, p: PlainConv) -> Array:
    """A view with the axes group, output channel, tap and input channel."""
    outer, inner, *_, tap = (stride * array.itemsize for stride in p.w_strides)
    each = p.k // p.groups
    shape = (p.groups, each, math.prod(p.filter), p.c // p.groups)
    return as_strided(array, shape, (each * outer, outer, tap, inner))


def _pieces(p: PlainConv) -> Iterator[tuple[slice, slice]]:
    all_taps, one_tap = math.prod(p.filter), max(p.c, p.k // math.prod(p.filter)) * math.prod(p.output)
    taps = max(1, min(all_taps, COLUMN_ELEMENTS // one_tap))
    images = max(1, COLUMN_ELEMENTS // (one_tap * taps))
    for image, tap in itertools.product(range(0, p.n, images), range(0, all_taps, taps)):
        yield slice(image, image + images), slice(tap, tap + taps)


def _windows(p: PlainConv) -> list[Window]:
    axes = zip(p.image, p.output, p.filter, p.pads, p.strides, p.dilations, strict=True)
    overlaps = [
        [_overlap(size, output, tap * dilation - pad, stride) for tap in range(taps)]
        for size, output, taps, pad, stride, dilation in axes
    ]
    return [((..., d[0], h[0], w[0]), (..., d[1], h[1], w[1])) for d, h, w in itertools.product(*overlaps)]


def _overlap(size: int, output: int, shift: int, stride: int) -> tuple[slice, slice]:
    """Along one axis: where `o * stride + shift` is inside the image, and those values of o."""
    first, last = max(0, -(shift // stride)), min(output - 1, (size - 1 - shift) // stride)
    if first > last:
        return slice(0), slice(0)
    return slice(first * stride + shift, last * stride + shift + 1, stride), slice(first, last + 1)
