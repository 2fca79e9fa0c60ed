"""Seeded inputs that the host reshapes: kept inside a range, or with special values among them."""

import math
import random
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.verify.bounds import ulp
from kernward.child.verify.inputs import Seeded
from kernward.model.arrays import numpy_type
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.operations import Range
from kernward.model.types import SCALARS, ScalarType


def within(seeded: Seeded, size: int, limits: Range) -> NDArray[Any]:
    """A family's like inside a range. Each end that is not open stands at a seeded position."""
    element = seeded.element
    low, high = _inward(limits, element) if element.kind == "float" else limits
    ends = [end for end in (low, high) if abs(end) != math.inf]
    if len(ends) == 2:
        values = (_floats if element.kind == "float" else _integers)(seeded, size, low, high)
    else:
        values = _from_one_end(seeded, size, low, high)
    draw = random.Random(seeded.seed)
    draw.shuffle(ends)
    for position, end in zip(draw.sample(range(size), min(size, len(ends))), ends, strict=False):
        values[position] = end
    return values


def _inward(limits: Range, element: ScalarType) -> Range:
    """The nearest ends that the type holds."""
    low, high = (
        end if abs(end) == math.inf else rounded(end / (step := float(ulp(abs(end), element)))) * step
        for end, rounded in zip(limits, (math.ceil, math.floor), strict=True)
    )
    if low > high:
        raise KernwardError(f"no {element.name} lies between {limits[0]} and {limits[1]}")
    return low, high


def _floats(seeded: Seeded, size: int, low: float, high: float) -> NDArray[Any]:
    own = replace(seeded, halvings=0).array(size).astype(np.float64)
    even = Seeded(SCALARS["double"], seeded.seed).array(size)
    middle, reach = low / 2 + high / 2, high / 2 - low / 2
    if seeded.family is Family.TINY:
        nearest = min(max(0, low), high)
        inward = own if low < 0 < high else np.copysign(own, middle - nearest)
        values = nearest + inward * min(reach, 1)
    elif seeded.family is Family.OFFSET:
        far = high if abs(high) >= abs(low) else low
        spread = min(abs(far) * 2.0 ** (seeded.recipe.width + 1) / seeded.recipe.base, reach)
        values = far - np.abs(even) * math.copysign(spread, far)
    elif seeded.family is Family.TIES:
        values = np.where((low <= own) & (own <= high), own, middle + reach / 4 * np.rint(4 * even))
    else:
        values = middle + reach * even
    return np.clip(values, low, high).astype(numpy_type(seeded.element))


def _integers(seeded: Seeded, size: int, low: float, high: float) -> NDArray[Any]:
    low, high = int(low), int(high)
    bits = Seeded(SCALARS["ulong"], seeded.seed, Family.LARGE).array(size)
    span = high - low
    if seeded.family is Family.TINY:
        span = min(span, 1)
        low = min(max(0, low), high - span)
    elif seeded.family is Family.OFFSET:
        span = min(span // 2, 15)
        low = high - span if abs(high) >= abs(low) else low
    if seeded.family in (Family.TIES, Family.SPECIAL):
        steps = 3 if seeded.family is Family.TIES else 1
        above = np.array([span * step // steps for step in range(steps + 1)], np.uint64)[bits % (steps + 1)]
    else:
        above = bits % (span + 1) if span < 2**64 - 1 else bits
    wrapped: NDArray[Any] = (above + low % 2**64).astype(numpy_type(seeded.element))
    return wrapped


def _from_one_end(seeded: Seeded, size: int, low: float, high: float) -> NDArray[Any]:
    """The family's own values, folded to the inner side of the one end."""
    own = seeded.array(size)
    values = own.astype(np.float64)
    if low != -math.inf or high != math.inf:
        folded = low + np.abs(values) if high == math.inf else high - np.abs(values)
        values = np.where((low <= values) & (values <= high), values, folded)
    # Above 2^53, the type's greatest value would round up and out of the type.
    least, greatest = seeded.element.bounds
    greatest = math.nextafter(greatest, 0) if float(greatest) > greatest else greatest
    return np.clip(values, least, greatest).astype(own.dtype)


def special(seeded: Seeded, size: int, not_finite: int) -> NDArray[Any]:
    """Floats get so many NaNs and infinities, and zeros and subnormals. Integers are mostly ends."""
    element, values = seeded.element, seeded.array(size)
    order = np.random.default_rng(seeded.seed).permutation(size)
    if element.kind == "float":
        least, infinity = float(ulp(0.0, element)), math.inf if element.has_infinity else math.nan
        small = [-0.0, least, 0.0, -least * ((1 << element.precision - 1) - 1)]
        kinds = np.resize([math.nan, -infinity, infinity], not_finite), np.resize(small, -(-size // 8))
        chosen = np.concatenate(kinds)[:size]
    else:
        low = -(1 << seeded.recipe.width - 1) * seeded.recipe.signed
        high = low + (1 << seeded.recipe.width) - 1
        ends = [low, high, 0, low + 1, high - 1, max(low, -1)]
        chosen = np.resize(np.array(ends, values.dtype), -(-3 * size // 4))
    values[order[: len(chosen)]] = chosen
    return values
