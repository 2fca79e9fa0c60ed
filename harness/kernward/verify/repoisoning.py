"""Running a clean case again with finite poison, for the faults that a NaN slips through.

`fmax(x[i], x[i + 1])` returns the number where the other is NaN, and an in-place `fabs` past the end
stores the very bits that it found. With a huge value in the zones, or a hugely negative one, both show.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from kernward.model.findings import Finding
from kernward.verify.bounds import Expected
from kernward.verify.guards import check_zones
from kernward.verify.outputs import Output
from kernward.verify.patterns import Mask
from kernward.verify.slots import Slot, finite_poison

Images = dict[str, NDArray[Any]]
Rerun = Callable[[Sequence[Slot]], Images]

_CONFIRMATIONS = 3


def check_with_finite_poison(
    slots: Sequence[Slot], outputs: Sequence[Output], expected: Mapping[str, Expected], rerun: Rerun
) -> list[Finding]:
    """`outputs` are from the run with the slots' own poison."""
    for high in (True, False):
        others = [
            replace(one, poison=finite_poison(one.element, number, high)) for number, one in enumerate(slots)
        ]
        if findings := list(_check(slots, others, outputs, expected, rerun)):
            return findings
    return []


def _check(
    slots: Sequence[Slot],
    others: Sequence[Slot],
    outputs: Sequence[Output],
    expected: Mapping[str, Expected],
    rerun: Rerun,
) -> Iterator[Finding]:
    after = rerun(others)
    for slot in others:
        yield from check_zones(slot, after[slot.name])
    for output in outputs:
        slot, image = output.slot, after[output.slot.name]
        if slot.name in expected:
            changed = output.meaningful(expected[slot.name].wrong(slot.values(image), slot.element))
        else:
            changed = _differing(output, image)
            # Atomics give other bits on every run. Only a result that repeats with each poison is blamed.
            pairs = ((output, slots), (replace(output, image=image), others)) * _CONFIRMATIONS
            if changed.any() and any(_differing(seen, rerun(used)[slot.name]).any() for seen, used in pairs):
                continue
        if changed.any():
            yield output.depends_on_poison(changed)


def _differing(output: Output, image: NDArray[Any]) -> Mask:
    return output.meaningful(output.slot.elements(image) != output.slot.elements(output.image))
