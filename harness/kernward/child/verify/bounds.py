"""How far an output element may lie from its float64 reference."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.model.entries import Tolerance
from kernward.model.types import ScalarType

_CHUNK = 1 << 18


@dataclass(frozen=True, kw_only=True)
class Expected:
    """An element is right within `relative * scale + absolute`, plus its rounding to the output's type."""

    want: NDArray[Any]
    scale: NDArray[Any] | float
    relative: float
    absolute: float = 0
    rounded: bool = False
    """`want` is already in the output's type, so no rounding is allowed for."""

    def bound(self, element: ScalarType, part: slice) -> NDArray[Any]:
        """For a range of flat positions."""
        want = self.want.reshape(-1)[part]
        scale = self.scale.reshape(-1)[part] if isinstance(self.scale, np.ndarray) else self.scale
        slack = np.zeros(want.shape) + self.relative * scale + self.absolute
        if element.kind != "float" or self.rounded:
            return slack
        total: NDArray[Any] = slack + ulp(np.abs(want) + slack, element) / 2
        return total

    def wrong(self, got: NDArray[Any], element: ScalarType) -> NDArray[np.bool_]:
        """Which elements of `got` are outside their bound."""
        if element.is_integer and not (self.relative or self.absolute):
            exact: NDArray[np.bool_] = got != self.want
            return exact
        flat, wanted = got.reshape(-1), self.want.reshape(-1)
        wrong = np.empty(flat.shape, np.bool_)
        with np.errstate(all="ignore"):
            for start in range(0, flat.size, _CHUNK):
                part = slice(start, start + _CHUNK)
                have, want = flat[part].astype(np.float64), wanted[part]
                right = (np.abs(have - want) <= self.bound(element, part)) & np.isfinite(want)
                if element.kind == "float" and not right.all():
                    right |= have == want.astype(got.dtype).astype(np.float64)  # Infinite, or overflowing.
                    right |= np.isnan(have) & np.isnan(want)
                wrong[part] = ~right
        return wrong.reshape(got.shape)

    def drowned(self, element: ScalarType) -> tuple[int, int]:
        """How many of the wanted values a zero would pass for, and how many are not zero."""
        size = np.abs(self.want.reshape(-1).astype(np.float64))
        telling = size > 0
        return int((telling & (size <= self.bound(element, slice(None)))).sum()), int(telling.sum())


def ulp(magnitude: NDArray[Any] | float, element: ScalarType) -> NDArray[Any]:
    """The spacing of the type's values at a magnitude."""
    smallest_normal = 2.0 ** (1 - element.max_exponent)
    spacing: NDArray[Any] = np.ldexp(
        1.0, np.frexp(np.maximum(magnitude, smallest_normal))[1] - element.precision
    )
    return spacing


def relative_bound(element: ScalarType, tolerance: Tolerance) -> float:
    """The share of an element's summed |terms| that its error may reach.

    On zero-mean inputs, the error of a float sum in any order stays near 2^-24 of that sum, however
    many terms it has. The textbook bound grows with their number, until all zeros would pass.
    """
    if tolerance.relative is not None:
        return tolerance.relative
    if element.kind != "float":
        return 0
    return 2.0**-47 if element.size == 8 else 2.0**-18


def guessed_magnitude(want: NDArray[Any]) -> NDArray[Any]:
    """For an operation that gives no magnitudes: enough for a sum of some 20,000 zero-mean terms."""
    size = np.abs(np.where(np.isfinite(want), want, 0))
    guess: NDArray[Any] = 16 * (size + np.sqrt(np.mean(np.square(size))))
    return guess
