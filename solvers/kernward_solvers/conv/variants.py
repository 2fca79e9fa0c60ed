"""Problems made by rule: awkward ones to try a solver on, and simpler ones to shrink a failure to."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from kernward_solvers.conv.problem import DIRECTIONS, DTYPES, LAYOUTS, ConvProblem, channels_last
from kernward_solvers.conv.shape import Shape

EDGE_PRODUCTS = 1 << 20
"""An edge case is cut down to about this many multiplications, apart from its one featured extent."""

_FEATURES = (
    (),
    ("pointwise",),
    ("pointwise", "strides"),
    ("pads",),
    ("pads", "strides"),
    ("pads", "dilations"),
    ("same", "strides"),
    ("groups", "pads"),
    ("depthwise", "pads", "strides"),
    ("channels last", "pads"),
    ("mixed layouts", "groups", "strides"),
    ("transposed", "pads", "strides"),
    ("transposed", "groups", "dilations", "strides", "mixed layouts"),
    ("3-D", "pads", "strides"),
    ("3-D", "channels last", "groups", "pads", "dilations"),
    ("3-D", "transposed", "strides"),
)
_COMMON = (
    # What networks use, and solvers are written for: one filter, pad, stride and dilation on every axis.
    ((3, 1, 1, 1), ()),
    ((3, 0, 1, 1), ()),
    ((3, 1, 2, 1), ()),
    ((1, 0, 2, 1), ()),
    ((5, 2, 1, 1), ()),
    ((7, 3, 2, 1), ()),
    ((3, 2, 1, 2), ()),
    ((3, 1, 1, 1), ("groups",)),
    ((3, 1, 1, 1), ("depthwise",)),
    ((3, 1, 1, 1), ("channels last",)),
    ((1, 0, 1, 1), ("channels last",)),
    ((4, 1, 2, 1), ("transposed",)),
    ((3, 1, 1, 1), ("3-D",)),
)
_EXTENTS = ("n", "c", "k", "height", "width")
_LEAST = {"image": 1, "filter": 1, "pads": 0, "strides": 1, "dilations": 1, "output_pads": 0}


def edge_cases(seed: int, sizes: Sequence[int]) -> list[ConvProblem]:
    """For each type and direction: the smallest problem, one for each set of features, the common ones."""
    rng = random.Random(seed)
    ones, zeros, layouts = (1, 1), (0, 0), (LAYOUTS[2][0],) * 3
    smallest = Shape(1, 1, 1, 1, ones, ones, zeros, ones, ones, zeros, False, False, layouts)
    problems = (
        shape.problem(dtype, direction)
        for dtype in DTYPES
        for direction in (DIRECTIONS[:1] if dtype == "int8" else DIRECTIONS)
        for shape in (
            smallest,
            *(_draw(rng, sizes or (1,), features) for features in _FEATURES),
            *(_draw(rng, sizes or (1,), features, even) for even, features in _COMMON),
        )
    )
    return list(dict.fromkeys(problems))


def _draw(
    rng: random.Random, sizes: Sequence[int], features: Sequence[str], even: Sequence[int] = ()
) -> Shape:
    rank = 3 if "3-D" in features else 2

    def each_axis(wanted: bool, least: int, most: int) -> tuple[int, ...]:
        """All `least` unless wanted; then uneven, with one axis at least above it."""
        if not wanted:
            return (least,) * rank
        return tuple(rng.sample(range(least, most + 1), rank))

    taps = each_axis("pointwise" not in features, 1, 4 if rank == 2 else 3)
    pads, strides = each_axis("pads" in features, 0, 3), each_axis("strides" in features, 1, 3)
    dilations, transposed = each_axis("dilations" in features, 1, 3), "transposed" in features
    if even:
        taps, pads, strides, dilations = ((value,) * rank for value in even)
    groups = rng.choice((2, 3, 5)) if {"groups", "depthwise"} & set(features) else 1
    depth = [rng.randint(1, 4)] * (rank - 2)
    overhead = groups * math.prod((*taps, *depth, *(strides if transposed else ())))
    n, c, k, height, width = _extents(rng, sizes, EDGE_PRODUCTS // overhead)
    if even and rng.random() < 0.5:
        height = width = min(height, width)
    if "depthwise" in features:
        groups, c, k = max(2, c), 1, min(k, rng.choice((1, 2)))
    first, last = LAYOUTS[rank]
    layouts = [last if "channels last" in features else first] * 3
    if "mixed layouts" in features:
        layouts = rng.sample([first, last, rng.choice((first, last))], 3)
    output_pads = tuple(rng.randrange(stride) if transposed else 0 for stride in strides)
    geometry = ((*depth, height, width), taps, pads, strides, dilations, output_pads)
    shape = Shape(
        n, c * groups, k * groups, groups, *geometry, transposed, "same" in features, tuple(layouts)
    )
    while min(shape.output) < 1:
        grown = (size + (output < 1) for size, output in zip(shape.image, shape.output, strict=True))
        shape = shape._replace(image=tuple(grown))
    return shape


def _extents(rng: random.Random, sizes: Sequence[int], room: int) -> list[int]:
    """Extents from `sizes`. The first drawn may be any of them, and the others share the room left."""
    extents = [rng.choice(sizes)]
    while len(extents) < len(_EXTENTS):
        extents.append(rng.choice([size for size in sizes if size * math.prod(extents) <= room] or [1]))
    rng.shuffle(extents)
    return extents


def smaller(problem: ConvProblem) -> Iterator[ConvProblem]:
    seen = {problem}
    for shape in _steps(Shape.of(problem)):
        if shape.flaw() is None:
            candidate = shape.problem(problem.dtype, problem.direction, problem.validate)
            if candidate not in seen:
                seen.add(candidate)
                yield candidate


def _steps(shape: Shape) -> Iterator[Shape]:
    """Each step lowers a number or drops a feature, and raises none, so shrinking ends."""
    yield from _lowered(shape, lambda value, least: least)
    yield from _without_features(shape)
    yield from _lowered(shape, lambda value, least: max(least, value // 2))
    # Less by a power of two, a size leaves the same tail in every smaller tile.
    largest = max(shape.n, shape.c, shape.k, *(max(getattr(shape, field)) for field in _LEAST))
    for bit in reversed(range(largest.bit_length())):
        yield from _lowered(shape, partial(_less_by, 1 << bit))


def _less_by(amount: int, value: int, least: int) -> int:
    return value - amount if value - amount >= least else value


def _lowered(shape: Shape, lower: Callable[[int, int], int]) -> Iterator[Shape]:
    c, k, groups = shape.c // shape.groups, shape.k // shape.groups, shape.groups
    yield shape._replace(n=lower(shape.n, 1))
    yield shape._replace(c=lower(c, 1) * groups)
    yield shape._replace(k=lower(k, 1) * groups)
    fewer = lower(groups, 1)
    yield shape._replace(groups=fewer, c=c * fewer, k=k * fewer)
    for field, least in _LEAST.items():
        old = getattr(shape, field)
        new = tuple(lower(value, least) for value in old)
        for sizes in (new, *((*old[:axis], new[axis], *old[axis + 1 :]) for axis in range(len(old)))):
            change: dict[str, Any] = {field: sizes}
            yield shape._replace(**change)


def _without_features(shape: Shape) -> Iterator[Shape]:
    rank = len(shape.image)
    if rank == 3:
        flat: dict[str, Any] = {field: getattr(shape, field)[1:] for field in _LEAST}
        yield shape._replace(layouts=tuple(LAYOUTS[2][channels_last(name)] for name in shape.layouts), **flat)
    default = LAYOUTS[rank][0]
    yield shape._replace(layouts=(default,) * 3)
    for tensor in range(3):
        yield shape._replace(layouts=(*shape.layouts[:tensor], default, *shape.layouts[tensor + 1 :]))
    yield shape._replace(transposed=False, output_pads=(0,) * rank)
    yield shape._replace(same=False)
