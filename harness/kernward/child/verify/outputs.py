"""Judging an output: elements that were never written, and elements that are wrong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.verify.bounds import Expected
from kernward.child.verify.layouts import BufferLayout, quiet_bit
from kernward.child.verify.patterns import Mask, coordinates, heat_map, manner, region
from kernward.model.arrays import bits_type
from kernward.model.findings import Code, Finding
from kernward.model.operations import Tensor

_NAN_HINT = "look for an overflow, or a read of a guard zone, an output or the workspace, which start as NaN"
_REFERENCE_NAN_HINT = "the NaN is the wanted value, not the kernel's: check the reference and its inputs"


@dataclass(frozen=True)
class Judgement:
    """What a verifier made of one run."""

    findings: tuple[Finding, ...]
    uncompared: tuple[str, ...] = ()
    """Outputs that were held against no reference."""
    notes: tuple[str, ...] = ()
    share: float | None = None
    """The worst error over its bound."""


def worst_share(shares: Iterable[float | None]) -> float | None:
    """Of several outputs. None stands for an error that no share describes."""
    listed = list(shares)
    return None if None in listed or not listed else float(f"{max(filter(None, listed), default=0):.4g}")


def all_alike(name: str) -> str:
    return f"every wanted value of {name} is the same, which proves little: give the inputs other `values`"


@dataclass(frozen=True)
class Output:
    layout: BufferLayout
    image: NDArray[Any]
    """The bits of its allocation after the launch."""
    neighbours: Sequence[BufferLayout]
    """Every buffer of the case, to tell whose poison a NaN came from."""
    padding: Mask | None = None
    """Elements that a kernel need not write, and whose values mean nothing."""

    @property
    def tensor(self) -> Tensor:
        assert self.layout.tensor is not None
        return self.layout.tensor

    def poisoned(self) -> Mask:
        """The elements that still hold their poison."""
        if self.layout.seeded:
            return np.zeros(self.tensor.shape, np.bool_)
        return self.meaningful(self.layout.elements(self.image) == self.layout.poison)

    def meaningful(self, mask: Mask) -> Mask:
        return mask if self.padding is None else mask & ~self.padding

    def check(self, expected: Expected) -> Iterator[Finding]:
        got, element = self.layout.values(self.image), self.layout.element
        expected = expected.applied(got, element, self.padding)
        wrong = expected.wrong(got, element, self.padding)
        unwritten = self.poisoned()
        if element.is_integer or element.size == 1:  # A right value may have the poison's bits.
            unwritten &= wrong
            # So may a wrong one: of many wrong bytes, about one in 256 does.
            if element.size == 1 and 16 * np.count_nonzero(unwritten) < np.count_nonzero(wrong):
                unwritten[...] = False
        yield from self._unwritten(unwritten)
        if (wrong := wrong & ~unwritten).any():
            yield self._mismatch(wrong, expected)
        elif (short := self.meaningful(expected.truncated(got, element))).any():
            first = int(short.argmax())
            yield self._finding(
                Code.MISMATCH,
                f"are cut off toward zero, not rounded to the nearest {element.name}",
                short,
                expected=f"{coordinates(self.tensor, first)} = {expected.want.flat[first]:.9g}",
                actual=f"{float(got.flat[first]):.9g}",
                hint="round to the nearest, with ties to even; if cutting off is meant, give a `tolerance`",
            )

    def share(self, expected: Expected) -> float | None:
        return expected.share(self.layout.values(self.image), self.layout.element, self.padding)

    def weaknesses(self, expected: Expected, *, seeded: bool) -> Iterator[str]:
        """Why a pass proves little, if it does. `seeded` says that the case has inputs that should vary."""
        name, element = self.layout.name, self.layout.element
        want = expected.want if self.padding is None else expected.want[~self.padding]
        drowned, telling = expected.applied(self.layout.values(self.image), element, self.padding).drowned(
            element
        )
        if 2 * drowned > telling:
            yield (
                f"most wanted values of {name} are smaller than the error bound, so zeros would pass "
                "for them: narrow the data's range, or the `tolerance`"
            )
        elif 4 * np.count_nonzero(np.isfinite(want)) < want.size:
            yield f"most wanted values of {name} are NaN or infinite, which proves little"
        elif seeded and want.size > 1 and (want == want.flat[0]).all():
            yield all_alike(name)

    def check_unverified(
        self, reference: Callable[[], Expected | None], again: Callable[[], Mask]
    ) -> Iterator[Finding]:
        """The checks that need no comparison. The two callables are costly, and settle doubts only.

        `again` reruns the case with other poison, and gives the elements that then hold it.
        """
        unwritten, got = self.poisoned(), self.layout.values(self.image)
        if self.layout.element.is_integer:
            if unwritten.any():
                expected = reference()
                unwritten &= again() if expected is None else got != expected.want
            yield from self._unwritten(unwritten)
            return
        yield from self._unwritten(unwritten)
        with np.errstate(invalid="ignore"):
            tainted = self.meaningful(np.isnan(got) & ~unwritten)
        if not tainted.any():
            return
        if (expected := reference()) is not None:
            tainted &= ~np.isnan(expected.want)
        source = self._source_of_nan(tainted)
        if source or (expected is not None and tainted.any()):
            outside = source is not None and source.seeded is not None
            yield self._finding(
                Code.OUT_OF_BOUNDS if outside else Code.UNWRITTEN,
                f"were computed from poisoned memory, {region(self.tensor, tainted)}",
                tainted,
                hint=self._nan_hint(tainted),
            )

    def check_untouched(self, outside: Mask) -> Iterator[Finding]:
        if (stray := outside & (self.layout.elements(self.image) != self.layout.poison)).any():
            yield self._finding(
                Code.OUT_OF_BOUNDS,
                f"were written outside its `written` part, {region(self.tensor, stray)}",
                stray,
                actual=f"the first is {coordinates(self.tensor, int(stray.argmax()))}",
                hint="check the kernel's guard on its stores; if they are meant, widen `written`",
            )

    def depends_on_poison(self, mask: Mask) -> Finding:
        return self._finding(
            Code.MISMATCH,
            f"change with what lies in memory that the kernel should not read, {region(self.tensor, mask)}",
            mask,
            hint="look for a read outside a buffer, or of an output or the workspace before it is written",
        )

    def _unwritten(self, mask: Mask) -> Iterator[Finding]:
        if mask.any():
            yield self._finding(
                Code.UNWRITTEN,
                f"were never written, {region(self.tensor, mask)}",
                mask,
                actual=f"the first is {coordinates(self.tensor, int(mask.argmax()))}",
                hint="check that the grid covers the output, and that no early return skips a store",
            )

    def _mismatch(self, wrong: Mask, expected: Expected) -> Finding:
        got, want = self.layout.values(self.image)[wrong], expected.want[wrong]
        with np.errstate(all="ignore"):
            if (
                got.dtype == want.dtype and self.layout.element.is_integer
            ):  # Too wide, it may be, for float64.
                error = (np.maximum(got, want) - np.minimum(got, want)).view(bits_type(self.layout.element))
            else:
                error = np.abs(got.astype(np.float64) - want.astype(np.float64))
        worst = int(error.argmax())  # A NaN counts as the greatest.
        position = int(np.flatnonzero(wrong)[worst])
        with np.errstate(all="ignore"):
            bound = expected.bound(self.layout.element, slice(position, position + 1))[0]
        how, hint = manner(got, want), ""
        if np.isnan(error[worst]):
            hint = _REFERENCE_NAN_HINT if np.isnan(want[worst]) else self._nan_hint(wrong)
        spell = str if self.layout.element.is_integer else lambda value: f"{float(value):.9g}"
        return self._finding(
            Code.MISMATCH,
            f"are wrong{f' ({how})' if how else ''}, {region(self.tensor, wrong)}",
            wrong,
            expected=f"{coordinates(self.tensor, position)} = {spell(want[worst])} within {bound:.3g}",
            actual=f"{spell(got[worst])}, the worst, off by {error[worst]:.3g}",
            hint=hint,
        )

    def _finding(
        self, code: Code, what: str, mask: Mask, *, expected: str = "", actual: str = "", hint: str
    ) -> Finding:
        return Finding(
            code=code,
            message=f"{np.count_nonzero(mask)} of {mask.size} elements of {self.layout.name} {what}",
            subject=self.layout.name,
            expected=expected,
            actual=actual,
            hint=hint,
            heat_map=heat_map(self.tensor, mask),
        )

    def _nan_hint(self, mask: Mask) -> str:
        source = self._source_of_nan(mask)
        if source is None:
            return _NAN_HINT
        if source.seeded:
            return f"the NaN comes from the guard zone of {source.name}: the kernel reads outside it"
        return f"the NaN is the poison of {source.name}: the kernel reads it before writing it, or outside it"

    def _source_of_nan(self, mask: Mask) -> BufferLayout | None:
        element = self.layout.element
        if element.kind != "float":
            return None
        ignored = quiet_bit(element) | 1 << 8 * element.size - 1
        marks = self.layout.elements(self.image)[mask] | ignored
        alike = (layout for layout in self.neighbours if layout.element is element)
        return next((layout for layout in alike if (marks == layout.poison | ignored).any()), None)
