"""How far an output element may lie from its float64 reference."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernward.model.entries import Tolerance
from kernward.model.types import ScalarType

_CHUNK = 1 << 18
_FEWEST_TRUNCATED = 32

Mask = NDArray[np.bool_]


class Drift(NamedTuple):
    """Rounding that builds up in a sum whose terms lean one way, and so whose partial sums only grow.

    Terms of either sign leave up to `chance` of their magnitude uncancelled. Of the rest of the sum,
    the error may reach `share`.
    """

    share: float = 0
    chance: float = 1


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """The numbers of an operation's bound, which the host and the device both apply."""

    relative: float
    absolute: float = 0
    of_largest: float = 0
    drift: Drift = field(default_factory=Drift)


@dataclass(frozen=True, kw_only=True)
class Expected:
    """An element is right within `relative * scale + absolute`, plus its rounding to the output's type."""

    want: NDArray[Any]
    scale: NDArray[Any] | float
    relative: float
    absolute: NDArray[Any] | float = 0
    drift: Drift = field(default_factory=Drift)
    rounded: bool = False
    """`want` is already in the output's type, so no rounding is allowed for."""
    derive: Callable[[], NDArray[Any]] | None = None
    """What each element may be off by besides. It is costly, and called only where the rest is tight."""
    accepts: Callable[[NDArray[Any]], Mask] | None = None
    """Marks the elements of an output that are right though they differ from `want`."""
    unrounded: NDArray[Any] | None = None
    """`want` before its rounding, where the bound is wide enough to hide an output that is cut off."""
    _kept: dict[str, NDArray[Any]] = field(default_factory=dict, init=False, repr=False, compare=False)

    def bound(self, element: ScalarType, part: slice) -> NDArray[Any]:
        """For a range of flat positions. That of a small output is kept, since each check asks for it."""
        if self.want.size > _CHUNK:
            return self._bound(element, part)
        if element.name not in self._kept:
            with np.errstate(all="ignore"):
                self._kept[element.name] = self._bound(element, slice(None))
        return self._kept[element.name][part]

    def _bound(self, element: ScalarType, part: slice) -> NDArray[Any]:
        size, scale = np.abs(self.want.reshape(-1)[part]), _part(self.scale, part)
        slack = np.zeros(size.shape) + self.relative * scale + _part(self.absolute, part)
        if self.drift.share:
            slack += self.drift.share * np.fmax(size - self.drift.chance * scale, 0)
        if element.kind != "float" or self.rounded:
            return slack
        total: NDArray[Any] = slack + ulp(size + slack, element) / 2
        return total

    def applied(self, got: NDArray[Any], element: ScalarType, ignored: Mask | None = None) -> "Expected":
        """With the derived part, if `got` comes near to needing it."""
        if self.derive is None:
            return self
        halved = replace(self, relative=self.relative / 2, absolute=self.absolute / 2)
        outside = halved._outside(got, element)
        if not (outside if ignored is None else outside & ~ignored).any():
            return replace(self, derive=None)
        return replace(self, absolute=self.absolute + self.derive(), derive=None)

    def wrong(self, got: NDArray[Any], element: ScalarType, ignored: Mask | None = None) -> Mask:
        """Which elements of `got` are outside their bound."""
        wrong = self.applied(got, element, ignored)._outside(got, element)
        if ignored is not None:
            wrong &= ~ignored
        return wrong & ~self.accepts(got) if self.accepts and wrong.any() else wrong

    def share(self, got: NDArray[Any], element: ScalarType, ignored: Mask | None = None) -> float | None:
        """The worst error over its bound. None where something is wrong by no finite share."""
        applied, wrong = self.applied(got, element, ignored), self.wrong(got, element, ignored)
        worst, counted = 0.0, np.ones(got.size, np.bool_) if ignored is None else ~ignored.reshape(-1)
        with np.errstate(all="ignore"):
            for part, have, want in self._parts(got):
                shares = np.abs(have - want) / applied.bound(element, part)
                # An element that is right though outside its bound is another answer, not an error.
                telling = counted[part] & np.isfinite(shares) & ((shares <= 1) | wrong.reshape(-1)[part])
                worst = max(worst, float(shares.max(initial=0, where=telling)))
        return None if worst <= 1 and wrong.any() else worst

    def truncated(self, got: NDArray[Any], element: ScalarType) -> Mask:
        """The elements that rounding would have made greater, if nearly all are cut off toward zero.

        A kernel that rounds twice errs both ways. One that rounds a common factor down errs one way, but
        by a share of each value, which is half an ulp only among values of nearly one size.
        """
        none = np.zeros(got.shape, np.bool_)
        if self.unrounded is None:
            return none
        with np.errstate(all="ignore"):
            have, exact = got.astype(np.float64), self.unrounded.astype(np.float64)
            step = ulp(np.abs(exact), element)
            cut = np.trunc(exact / step) * step
        telling, as_cut = np.isfinite(self.want) & (cut != exact), have == cut
        short: Mask = telling & as_cut & (cut != self.want)
        if np.count_nonzero(telling & as_cut) < 0.98 * np.count_nonzero(telling):
            return none
        sizes = np.unique(np.abs(have[short]))
        return short if sizes.size >= _FEWEST_TRUNCATED and sizes[-1] >= 1.5 * sizes[0] else none

    def _outside(self, got: NDArray[Any], element: ScalarType) -> Mask:
        if element.is_integer and not (self.relative or np.any(self.absolute)):
            exact: Mask = got != self.want
            return exact
        wrong = np.empty(got.size, np.bool_)
        with np.errstate(all="ignore"):
            for part, have, want in self._parts(got):
                bound = self.bound(element, part)
                right = (np.abs(have - want) <= bound) & np.isfinite(want)
                if element.kind == "float" and not right.all():
                    for edge in (want, want + np.copysign(bound, want)):  # Infinite, or overflowing.
                        rounded = edge.astype(got.dtype).astype(np.float64)
                        right |= (have == rounded) & (np.isinf(have) | (edge is want))
                    right |= np.isnan(have) & np.isnan(want)
                wrong[part] = ~right
        return wrong.reshape(got.shape)

    def _parts(self, got: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any], NDArray[Any]]]:
        flat, wanted = got.reshape(-1), self.want.reshape(-1)
        for start in range(0, flat.size, _CHUNK):
            part = slice(start, start + _CHUNK)
            yield part, flat[part].astype(np.float64), wanted[part]

    def drowned(self, element: ScalarType) -> tuple[int, int]:
        """How many of the wanted values a zero would pass for, and how many are not zero."""
        size = np.abs(self.want.reshape(-1).astype(np.float64))
        telling = size > 0
        with np.errstate(all="ignore"):
            return int((telling & (size <= self.bound(element, slice(None)))).sum()), int(telling.sum())


def _part(values: NDArray[Any] | float, part: slice) -> NDArray[Any] | float:
    return values.reshape(-1)[part] if isinstance(values, np.ndarray) else values


def largest(values: NDArray[Any]) -> float:
    """The greatest finite size."""
    size = np.abs(values.astype(np.float64, copy=False))
    return float(size.max(initial=0, where=np.isfinite(size)))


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


def drift_of(element: ScalarType, terms: float, *, truncates: bool) -> Drift:
    """Rounding to nearest errs either way, so it grows as the root of the terms.

    Matrix cores, which take inputs narrower than float, cut each product off. That grows as the terms do.
    """
    if element.kind != "float":
        return Drift()
    roundings = 2 * math.sqrt(terms) + terms / 3 * truncates
    # Sums of zero-mean products stay within six standard deviations of this chance.
    return Drift(roundings * 2.0 ** (-53 if element.size == 8 else -24), 8 / math.sqrt(terms))


def guessed_magnitude(want: NDArray[Any]) -> NDArray[Any]:
    """For an operation that gives no magnitudes: enough for a sum of some 20,000 zero-mean terms."""
    size = np.abs(np.where(np.isfinite(want), want, 0))
    guess: NDArray[Any] = 16 * (size + np.sqrt(np.mean(np.square(size))))
    return guess
