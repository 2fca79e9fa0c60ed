"""Timing a checked plan with device events."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyopencl as cl
from numpy.typing import NDArray

from kernward.driver.buffers import Memory
from kernward.driver.context import Context
from kernward.driver.launching import Executable
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.operations import Tensor
from kernward.model.phases import Phase
from kernward.verify.slots import Slot
from kernward.verify.sweeps import prepare
from kernward.verify.trials import Trial

Given = Callable[[Tensor], NDArray[Any] | None]
"""An input's values, or None for seeded ones."""

_INITIAL = ".initial"
"""Ends the name of the copy from which an `inout` tensor is restored."""


def device_times(context: Context, executable: Executable, memory: Memory, repeats: int) -> list[float]:
    """Milliseconds for each of `repeats` runs of the whole plan. The first run on new memory is slow.

    Everything is queued before anything is waited for, and a run's time is the sum of its steps' own,
    so neither the host's work nor a gap between two launches counts.
    """
    names = ", ".join(dict.fromkeys(launch.kernel.name for launch in executable.plan.launches))
    with context.announce(Phase.LAUNCH, names):
        try:
            runs = [_enqueue_run(context, executable, memory) for _ in range(repeats)]
            context.queue.finish()
            return [sum(event.profile.end - event.profile.start for event in run) / 1e6 for run in runs]
        except cl.Error as error:
            message = f"the driver reported a fault in a timed run of {names} on {context.device.model}"
            raise FindingError(
                Finding(code=Code.CRASH, message=f"{message}: {error}", kernel=names)
            ) from None


def _enqueue_run(context: Context, executable: Executable, memory: Memory) -> list[cl.Event]:
    # A counter that went on from the last run would lead its kernel out of bounds.
    for name, buffer in memory.items():
        if initial := memory.get(name + _INITIAL):
            cl.enqueue_copy(context.queue, buffer.whole, initial.whole)
    return [executable.enqueue(context, memory, step) for step in executable.plan.steps]


def footprint(trial: Trial) -> list[int]:
    """The bytes of each buffer that `filled` allocates."""
    return [slot.bytes for slot in trial.slots() for _ in range(1 + _is_inout(slot))]


@contextmanager
def filled(
    context: Context, trial: Trial, given: Given = lambda _: None, *, reuse: bool = False
) -> Iterator[Memory]:
    """Buffers as they are before a verified run: new ones, or with `reuse` spares. A GPU seeds its own."""
    seeds_itself = context.device.type == "gpu" and "cl_khr_fp64" in context.device.extensions
    with Memory(context, reuse=reuse) as memory:
        for slot in trial.slots():
            buffer = memory.allocate(slot.name, slot.bytes)
            values = given(slot.tensor) if slot.tensor and slot.seeded else None
            if seeds_itself and values is None and (slot.tensor is None or slot.tensor.dense):
                prepare(context, buffer, slot)
            else:
                buffer.write(slot.image(buffer.zone, values))
            if _is_inout(slot):
                initial = memory.allocate(slot.name + _INITIAL, slot.bytes)
                cl.enqueue_copy(context.queue, initial.whole, buffer.whole)
        context.queue.finish()
        yield memory


def _is_inout(slot: Slot) -> bool:
    return slot.written and slot.seeded is not None
