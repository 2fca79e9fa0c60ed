"""The reference at single elements, straight from the definition. It shares nothing with the other two."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernward import Sampler
from kernward_solvers.conv.problem import PlainConv

TAKE_ELEMENTS = 1 << 20
"""The most elements asked of an input at once."""

Array = NDArray[Any]


class _Terms(NamedTuple):
    """The coordinates of a block of terms, as arrays that broadcast against each other."""

    n: Array
    c: Array
    k: Array
    pixel: Sequence[Array]
    tap: Sequence[Array]
    output: Sequence[Array]


def convolve_at(p: PlainConv, inputs: Mapping[str, Sampler], positions: Array) -> Array:
    flat = np.asarray(positions, np.int64).ravel()
    summed_over = {
        "fwd": (p.c // p.groups, *p.filter),
        "bwd": (p.k // p.groups, *p.filter),
        "wrw": (p.n, *p.output),
    }[p.direction]
    sums = np.zeros(flat.size)
    for chosen, outer, *spatial in _blocks((flat.size, *summed_over)):
        sums[chosen.ravel()] += _sum(p, inputs, _terms(p, flat[chosen], outer, spatial))
    return sums.reshape(np.shape(positions))


def _blocks(extents: Sequence[int]) -> Iterator[tuple[Array, ...]]:
    """Open meshes of at most TAKE_ELEMENTS points, which together cover a box once."""
    room, ranges = TAKE_ELEMENTS, []
    for extent in reversed(extents):
        step = max(1, min(extent, room))
        room //= step
        ranges.append([range(start, min(extent, start + step)) for start in range(0, extent, step)])
    for block in itertools.product(*reversed(ranges)):
        yield np.ix_(*(np.arange(part.start, part.stop) for part in block))


def _terms(p: PlainConv, positions: Array, outer: Array, spatial: Sequence[Array]) -> _Terms:
    c_each, k_each = p.c // p.groups, p.k // p.groups
    if p.direction == "bwd":
        n, c, *pixel = _coordinates(positions, p.x_strides, (p.n, p.c, *p.image))
        axes = zip(pixel, spatial, p.pads, p.strides, p.dilations, strict=True)
        output = [(i + pad - tap * dilation) // stride for i, tap, pad, stride, dilation in axes]
        return _Terms(n, c, c // c_each * k_each + outer, pixel, spatial, output)
    taps: Sequence[Array]
    outputs: Sequence[Array]
    if p.direction == "fwd":
        n, k, *outputs = _coordinates(positions, p.y_strides, (p.n, p.k, *p.output))
        channel, taps = outer, spatial
    else:
        k, channel, *taps = _coordinates(positions, p.w_strides, (p.k, c_each, *p.filter))
        n, outputs = outer, spatial
    return _Terms(n, k // k_each * c_each + channel, k, _pixels(p, outputs, taps), taps, outputs)


def _pixels(p: PlainConv, outputs: Sequence[Array], taps: Sequence[Array]) -> list[Array]:
    axes = zip(outputs, taps, p.pads, p.strides, p.dilations, strict=True)
    return [output * stride - pad + tap * dilation for output, tap, pad, stride, dilation in axes]


def _sum(p: PlainConv, inputs: Mapping[str, Sampler], t: _Terms) -> Array:
    exists: Any = True
    for axis, reached in enumerate(_pixels(p, t.output, t.tap)):
        pixel, output = t.pixel[axis], t.output[axis]
        inside = (pixel >= 0) & (pixel < p.image[axis]) & (output >= 0) & (output < p.output[axis])
        exists = exists & (inside & (reached == pixel))
    roles = (
        (p.x, p.x_strides, t.n, t.c, t.pixel),
        (p.w, p.w_strides, t.k, t.c % (p.c // p.groups), t.tap),
        (p.y, p.y_strides, t.n, t.k, t.output),
    )
    factors = []
    for name, (outer_step, inner_step, *steps), outer, inner, spatial in roles:
        if name != p.result:
            # A term that does not exist reads the first pixel of its channel, and is dropped below.
            within = np.where(exists, sum(at * step for at, step in zip(spatial, steps, strict=True)), 0)
            factors.append(inputs[name].take(outer * outer_step + inner * inner_step + within))
    products = np.einsum("podhw,podhw->pdhw", *factors)
    sums: Array = np.where(exists[:, 0], products, 0).sum(axis=(1, 2, 3))
    return sums


def _coordinates(positions: Array, strides: Sequence[int], extents: Sequence[int]) -> list[Array]:
    return [positions // stride % extent for stride, extent in zip(strides, extents, strict=True)]
