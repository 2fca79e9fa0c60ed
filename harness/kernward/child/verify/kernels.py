"""The kernels of `verify.cl`, enqueued. None of these waits for the device."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.memory import GuardedBuffer
from kernward.child.session import Session
from kernward.child.verify.bounds import Allowance
from kernward.child.verify.inputs import Contents, Recipe, Seeded
from kernward.child.verify.layouts import BufferLayout
from kernward.model.operations import Range
from kernward.runtimes.base import Allocation

MOST_POSITIONS = 16
SUMMARY_WORDS = 3
_SOURCE = Path(__file__).with_name("verify.cl")

Cell = tuple[Allocation, np.int32]
"""A buffer of 64-bit words, and a position in it."""


def prepare(session: Session, buffer: GuardedBuffer, layout: BufferLayout) -> None:
    """Poison the allocation, and seed its body if the layout's contents are `Seeded`."""
    _over_allocation(session, "prepare", buffer, layout, *_recipe(layout.seeded))


def audit(session: Session, buffer: GuardedBuffer, layout: BufferLayout, flag: Cell) -> None:
    """Checks the zones, and the body of a `Seeded` input."""
    _over_allocation(
        session, "audit", buffer, layout, *_recipe(None if layout.written else layout.seeded), *flag
    )


def screen(session: Session, buffer: GuardedBuffer, layout: BufferLayout, flag: Cell) -> None:
    _over_allocation(session, "screen", buffer, layout, *flag)


def compare(
    session: Session,
    buffer: GuardedBuffer,
    layout: BufferLayout,
    answers: list[GuardedBuffer],
    allowance: Allowance,
    flag: Cell,
    summary: np.int32,
) -> None:
    """`answers` are the reference's values and magnitudes. Fills `SUMMARY_WORDS` of the flag's buffer."""
    want, magnitude = (one.whole for one in answers)
    if allowance.of_largest:
        _enqueue(session, "greatest", layout.size, magnitude, np.uint64(layout.size), flag[0], summary)
    smallest_normal = 2.0 ** (1 - layout.element.max_exponent) if layout.element.precision else 0
    bounds = allowance.relative, allowance.absolute, allowance.of_largest, *allowance.drift, smallest_normal
    _over_allocation(
        session, "compare", buffer, layout, want, magnitude, *map(np.float64, bounds), *flag, summary
    )


def count_misfits(session: Session, want: GuardedBuffer, size: int, limits: Range, to: Cell) -> None:
    _enqueue(session, "misfits", size, want.whole, np.uint64(size), *map(np.float64, limits), *to)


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
    program = session.programs.own(_SOURCE)
    function, signature = program.function(name), program.signatures.get(name)
    group = min(
        filter(None, (256, context.device.limits.work_group, signature.max_work_group if signature else 0))
    )
    groups = min(-(-elements // group), 16 * context.device.compute_units)
    arguments = [one if isinstance(one, Allocation) else one.tobytes() for one in args]
    context.launch(function, arguments, (groups * group,), (group,))


def _recipe(contents: Contents | None) -> tuple[Any, ...]:
    seed, recipe = (contents.seed, contents.recipe) if isinstance(contents, Seeded) else (0, Recipe(0))
    shape = map(np.int32, (recipe.width, recipe.signed, recipe.odd))
    return (
        np.uint32(seed),
        *shape,
        np.uint64(recipe.base % 2**64),
        np.float64(recipe.unit),
        np.int32(recipe.ties),
    )
