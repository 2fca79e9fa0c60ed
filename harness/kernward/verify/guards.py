"""What a launch changed that it should have left alone: zones, gaps and inputs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.model.findings import Code, Finding
from kernward.model.plurals import counted
from kernward.verify.patterns import coordinates
from kernward.verify.slots import Slot


def check_zones(slot: Slot, after: NDArray[Any]) -> Iterator[Finding]:
    zone = (len(after) - slot.size) // 2
    unit = "byte" if slot.element.kind == "void" else "element"
    sides = {
        "before the start": (-zone, after[:zone]),
        "past the end": (slot.size, after[zone + slot.size :]),
    }
    for side, (origin, bits) in sides.items():
        hits = np.flatnonzero(bits != slot.poison) + origin
        if hits.size:
            span = f"index {hits[0]}" if hits.size == 1 else f"indices {hits[0]} to {hits[-1]}"
            yield Finding(
                code=Code.OUT_OF_BOUNDS,
                message=f"{counted(hits.size, unit)} written {side} of {slot.name}",
                subject=slot.name,
                expected=f"indices 0 to {slot.size - 1}",
                actual=span,
                hint="check the store's bounds, also for the work-items that only pad the grid",
            )
    if slot.tensor and not slot.tensor.dense:
        changed = after != slot.poison
        slot.elements(changed)[...] = False
        if (hits := np.flatnonzero(slot.body(changed))).size:
            yield Finding(
                code=Code.OUT_OF_BOUNDS,
                message=f"{counted(hits.size, unit)} written in the gaps between the rows of {slot.name}",
                subject=slot.name,
                actual=f"the first at index {hits[0]}",
                hint="bound the store by the row's length, not by its stride",
            )


def check_input(slot: Slot, before: NDArray[Any], after: NDArray[Any]) -> Iterator[Finding]:
    assert slot.tensor is not None
    changed = slot.elements(before) != slot.elements(after)
    if changed.any():
        first = int(changed.argmax())
        yield Finding(
            code=Code.INPUT_MODIFIED,
            message=f"{changed.sum()} of {changed.size} elements of the input {slot.name} changed",
            subject=slot.name,
            expected=f"{coordinates(slot.tensor, first)} = {slot.values(before).flat[first]}",
            actual=str(slot.values(after).flat[first]),
            hint="look for a cast that drops const, or for swapped buffers",
        )
