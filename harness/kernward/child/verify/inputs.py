"""Seeded inputs. An element is a hash of its position, so `verify.cl` and NumPy agree on any of them.

Floats are odd multiples of a power of two in (-1, 1): zero-mean, never zero, and exact in their type.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.model.arrays import numpy_type
from kernward.model.types import ScalarType

_CHUNK = 1 << 16  # Small enough to stay in the cache through the hash's passes.


def seed_for(*parts: object) -> int:
    return zlib.crc32(repr(parts).encode())


@dataclass(frozen=True)
class Seeded:
    """The contents of a seeded tensor."""

    element: ScalarType
    seed: int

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
        bits = positions.astype(np.uint32) * np.uint32(0x9E3779B1) ^ np.uint32(self.seed)
        if positions.itemsize > 4:
            bits ^= (positions >> 32).astype(np.uint32) * np.uint32(0x85EBCA6B)
        for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
            bits ^= bits >> shift
            bits *= np.uint32(factor)
        bits ^= bits >> 16
        if self.element.kind != "float":
            return (bits.view(np.int32) if self.element.kind == "signed" else bits) >> 24
        digits = min(self.element.precision, 24)
        values: NDArray[Any] = (bits.view(np.int32) >> 31 - digits | 1).astype(np.float32) * np.float32(
            2.0**-digits
        )
        # A double gets digits that a float cannot hold, or a kernel that narrows it would pass.
        return values.astype(np.float64) * (1 - 2.0**-28) if self.element.size == 8 else values
