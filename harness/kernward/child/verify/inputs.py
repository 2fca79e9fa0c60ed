"""What an input holds. A seeded element is a hash of its position, so `verify.cl` and NumPy agree on any.

Every family is a whole number, cut from the hash, times a power of two. So it is exact in its type.
"""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernward.model.arrays import numpy_type
from kernward.model.families import Family
from kernward.model.operations import Tensor
from kernward.model.types import ScalarType

_CHUNK = 1 << 16  # Small enough to stay in the cache through the hash's passes.
_TOP = {Family.LARGE: 7, Family.TINY: -8}
"""Floats stay below this power of two. In other families it is 0."""
_MOST_FLOAT_HALVINGS = 20
_TIE_HALVINGS = 7


def seed_for(*parts: object) -> int:
    return zlib.crc32(repr(parts).encode())


class Recipe(NamedTuple):
    """An element is `((the hash's top width bits | odd) + base) * unit`, unless it `ties`."""

    width: int
    signed: bool = False
    odd: bool = False
    base: int = 0
    unit: float = 1
    ties: bool = False


@dataclass(frozen=True)
class Seeded:
    """The contents of a seeded tensor. `special` starts as `plain` for floats, and as `large` otherwise."""

    element: ScalarType
    seed: int
    family: Family = Family.PLAIN
    halvings: int = 0
    """How far it is scaled down, as far as its type allows."""

    @property
    def most_halvings(self) -> int:
        return _MOST_FLOAT_HALVINGS if self.element.kind == "float" else 8 * self.element.size - 1

    @cached_property
    def recipe(self) -> Recipe:
        return self._for_floats() if self.element.kind == "float" else self._for_integers()

    def _for_floats(self) -> Recipe:
        digits, halvings = min(self.element.precision, 24), min(self.halvings, self.most_halvings)
        finest = 2 - self.element.max_exponent - self.element.precision
        if self.family is Family.TIES:
            return Recipe(32, unit=2.0 ** max(-_TIE_HALVINGS - halvings, finest), ties=True)
        # A double gets digits that a float cannot hold, or a kernel that narrows it would pass.
        fine = 1 - 2.0**-28 if self.element.size == 8 else 1
        if self.family is Family.OFFSET:
            # About a power of two, a running sum rounds up as often as down, even once it dwarfs its terms.
            spread = max(digits - 11, digits * 2 // 5)
            unit = fine * 2.0 ** max(-spread - halvings, finest)
            return Recipe(spread + 1, signed=True, base=1 << digits - 1, unit=unit)
        top = max(_TOP.get(self.family, 0) - halvings, finest + 1)
        digits = min(digits, top - finest)
        return Recipe(digits + 1, signed=True, odd=True, unit=fine * 2.0 ** (top - digits))

    def _for_integers(self) -> Recipe:
        signed, bits = self.element.kind == "signed", max(8 * self.element.size - self.halvings, 1)
        if self.element.name == "bool" or self.family is Family.TINY or bits == 1:
            return Recipe(1)
        if self.family is Family.OFFSET:
            width, low = min(4, bits - 1), -(1 << bits - 1) * signed
            return Recipe(width, base=low if signed and self.seed & 1 else low + (1 << bits) - (1 << width))
        return Recipe({Family.PLAIN: 8, Family.TIES: 2}.get(self.family, bits), signed)

    def array(self, size: int) -> NDArray[Any]:
        values = np.empty(size, numpy_type(self.element))
        for start in range(0, size, _CHUNK):
            stop = min(start + _CHUNK, size)
            values[start:stop] = self._values(
                np.arange(start, stop, dtype=np.uint32 if stop < 2**32 else np.uint64)
            )
        return values

    def take(self, indices: NDArray[Any], /) -> NDArray[Any]:
        flat = np.asarray(indices).reshape(-1)
        return self._values(flat).astype(np.float64).reshape(np.shape(indices))

    def _values(self, positions: NDArray[Any]) -> NDArray[Any]:
        recipe = self.recipe
        bits = positions.astype(np.uint32) * np.uint32(0x9E3779B1) ^ np.uint32(self.seed)
        if positions.itemsize > 4:
            bits ^= (positions >> 32).astype(np.uint32) * np.uint32(0x85EBCA6B)
        bits = _mixed(bits)
        if recipe.width > 32:
            bits = bits.astype(np.uint64) << 32 | _mixed(~bits)
        whole = (
            bits.view(f"i{bits.itemsize}") if recipe.signed else bits
        ) >> 8 * bits.itemsize - recipe.width
        if self.element.kind != "float":
            own = whole.astype(numpy_type(self.element))
            integers: NDArray[Any] = own + own.dtype.type(recipe.base)
            return integers
        whole = _ties(bits) if recipe.ties else (whole | int(recipe.odd)) + recipe.base
        values: NDArray[Any] = whole.astype(np.float64 if self.element.size == 8 else np.float32)
        values *= recipe.unit
        return values


def _mixed(bits: NDArray[Any]) -> NDArray[Any]:
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        bits ^= bits >> shift
        bits *= np.uint32(factor)
    bits ^= bits >> 16
    return bits


def _ties(bits: NDArray[Any]) -> NDArray[Any]:
    """In 128ths. Half are -3 to 3, so that a row's largest repeats; the rest are -5 to 5, halved."""
    draw, power = (bits >> 16).view(np.int32), ((bits >> 1 & 0x7FFF) * 7 >> 15).view(np.int32)
    return np.asarray(np.where(bits & 1, (draw * 7 >> 16) - 3 << 7, (draw * 11 >> 16) - 5 << power))


@dataclass(frozen=True, eq=False)
class Made:
    """Contents that only the host can make. They are made when first needed, in the tensor's own type."""

    make: Callable[[], NDArray[Any]]

    @cached_property
    def _flat(self) -> NDArray[Any]:
        return self.make().reshape(-1)

    def array(self, size: int) -> NDArray[Any]:
        return self._flat

    def take(self, indices: NDArray[Any], /) -> NDArray[Any]:
        return np.asarray(self._flat[indices], np.float64)


Contents = Seeded | Made


def seeded_inputs(tensors: Iterable[Tensor], seed: int, family: Family = Family.PLAIN) -> dict[str, Seeded]:
    return {
        one.name: Seeded(one.element, seed_for(seed, one.name), family)
        for one in tensors
        if one.access != "out"
    }
