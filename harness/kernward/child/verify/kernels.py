"""The kernels of `verify.cl`, enqueued. None of these waits for the device."""

from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernward.child.launching import set_arguments
from kernward.child.memory import GuardedBuffer
from kernward.child.verify.bounds import relative_bound
from kernward.child.verify.layouts import BufferLayout
from kernward.model.entries import Tolerance
from kernward.runtimes.opencl.context import Context

MOST_POSITIONS = 16
_SOURCE = Path(__file__).with_name("verify.cl")

Cell = tuple[cl.Buffer, np.int32]
"""A buffer of 64-bit words, and a position in it."""


def prepare(context: Context, buffer: GuardedBuffer, slot: BufferLayout) -> None:
    """Poison the allocation, and seed its body if the slot is seeded."""
    _sweep(context, "prepare", buffer, slot, np.int32(slot.seeded is not None), _seed(slot))


def audit(context: Context, buffer: GuardedBuffer, slot: BufferLayout, flag: Cell) -> None:
    is_input = slot.seeded is not None and not slot.written
    _sweep(context, "audit", buffer, slot, np.int32(is_input), _seed(slot), *flag)


def screen(context: Context, buffer: GuardedBuffer, slot: BufferLayout, flag: Cell) -> None:
    _sweep(context, "screen", buffer, slot, *flag)


def compare(
    context: Context,
    buffer: GuardedBuffer,
    slot: BufferLayout,
    answers: list[GuardedBuffer],
    tolerance: Tolerance,
    flag: Cell,
) -> None:
    """`answers` are the reference's values and magnitudes."""
    smallest_normal = 2.0 ** (1 - slot.element.max_exponent) if slot.element.precision else 0
    bounds = relative_bound(slot.element, tolerance), tolerance.absolute, smallest_normal
    _sweep(context, "compare", buffer, slot, *(one.whole for one in answers), *map(np.float64, bounds), *flag)


def gather(context: Context, buffer: GuardedBuffer, itemsize: int, positions: NDArray[Any], to: Cell) -> None:
    """Fills `MOST_POSITIONS` words."""
    listed = np.resize(positions, MOST_POSITIONS).astype(np.uint64)
    layout = np.uint64(buffer.zone // itemsize), np.int32(itemsize)
    _enqueue(context, "gather", MOST_POSITIONS, buffer.whole, *layout, listed, *to)


def _sweep(context: Context, name: str, buffer: GuardedBuffer, slot: BufferLayout, *args: Any) -> None:
    element = slot.element
    zone, digits = buffer.zone // element.size, element.precision or -(element.kind == "signed")
    layout = np.uint64(zone), np.uint64(slot.size), np.int32(element.size), np.int32(digits)
    _enqueue(context, name, slot.size + 2 * zone, buffer.whole, *layout, np.uint64(slot.poison), *args)


def _enqueue(context: Context, name: str, elements: int, *args: Any) -> None:
    kernel = context.programs.own(_SOURCE).kernel(name)
    group = min(256, context.device.limits.work_group or 256)
    groups = min(-(-elements // group), 16 * context.device.compute_units)
    set_arguments(kernel, (one if isinstance(one, cl.Buffer) else one.tobytes() for one in args))
    cl.enqueue_nd_range_kernel(context.queue, kernel, (groups * group,), (group,))


def _seed(slot: BufferLayout) -> np.uint32:
    return np.uint32(slot.seeded.seed if slot.seeded else 0)
