"""The kernels of `verify.cl`, enqueued. None of these waits for the device."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.memory import GuardedBuffer
from kernward.child.session import Session
from kernward.child.verify.bounds import relative_bound
from kernward.child.verify.inputs import Seeded
from kernward.child.verify.layouts import BufferLayout
from kernward.model.entries import Tolerance
from kernward.runtimes.base import Allocation

MOST_POSITIONS = 16
_SOURCE = Path(__file__).with_name("verify.cl")

Cell = tuple[Allocation, np.int32]
"""A buffer of 64-bit words, and a position in it."""


def prepare(session: Session, buffer: GuardedBuffer, layout: BufferLayout) -> None:
    """Poison the allocation, and seed its body if the layout is seeded."""
    _over_allocation(session, "prepare", buffer, layout, np.int32(layout.seeded is not None), _seed(layout))


def audit(session: Session, buffer: GuardedBuffer, layout: BufferLayout, flag: Cell) -> None:
    is_input = layout.seeded is not None and not layout.written
    _over_allocation(session, "audit", buffer, layout, np.int32(is_input), _seed(layout), *flag)


def screen(session: Session, buffer: GuardedBuffer, layout: BufferLayout, flag: Cell) -> None:
    _over_allocation(session, "screen", buffer, layout, *flag)


def compare(
    session: Session,
    buffer: GuardedBuffer,
    layout: BufferLayout,
    answers: list[GuardedBuffer],
    tolerance: Tolerance,
    flag: Cell,
) -> None:
    """`answers` are the reference's values and magnitudes."""
    smallest_normal = 2.0 ** (1 - layout.element.max_exponent) if layout.element.precision else 0
    bounds = relative_bound(layout.element, tolerance), tolerance.absolute, smallest_normal
    _over_allocation(
        session, "compare", buffer, layout, *(one.whole for one in answers), *map(np.float64, bounds), *flag
    )


def gather(session: Session, buffer: GuardedBuffer, itemsize: int, positions: NDArray[Any], to: Cell) -> None:
    """Fills `MOST_POSITIONS` words."""
    listed = np.resize(positions, MOST_POSITIONS).astype(np.uint64)
    extent = np.uint64(buffer.zone // itemsize), np.int32(itemsize)
    _enqueue(session, "gather", MOST_POSITIONS, buffer.whole, *extent, listed, *to)


def _over_allocation(
    session: Session, name: str, buffer: GuardedBuffer, layout: BufferLayout, *args: Any
) -> None:
    element = layout.element
    zone, digits = buffer.zone // element.size, element.precision or -(element.kind == "signed")
    extent = np.uint64(zone), np.uint64(layout.size), np.int32(element.size), np.int32(digits)
    _enqueue(session, name, layout.size + 2 * zone, buffer.whole, *extent, np.uint64(layout.poison), *args)


def _enqueue(session: Session, name: str, elements: int, *args: Any) -> None:
    context = session.context
    function = session.programs.own(_SOURCE).function(name)
    group = min(256, context.device.limits.work_group or 256)
    groups = min(-(-elements // group), 16 * context.device.compute_units)
    arguments = [one if isinstance(one, Allocation) else one.tobytes() for one in args]
    context.launch(function, arguments, (groups * group,), (group,))


def _seed(layout: BufferLayout) -> np.uint32:
    return np.uint32(layout.seeded.seed if isinstance(layout.seeded, Seeded) else 0)
