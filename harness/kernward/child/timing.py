"""Timing a checked plan with device events."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernward.child.checking import CannotRun, plan_and_check
from kernward.child.launching import Executable, Trial
from kernward.child.memory import Memory
from kernward.child.protocol import Job, Phase
from kernward.child.running import reserve
from kernward.child.session import Session
from kernward.child.verify.inputs import seed_for
from kernward.child.verify.kernels import prepare
from kernward.child.verify.layouts import BufferLayout
from kernward.child.verify.oracles import EntryOracle
from kernward.model.findings import Code, Finding, FindingError, errors
from kernward.model.operations import Tensor
from kernward.model.results import RESOLUTION_MS
from kernward.reports.timings import estimate, round_time
from kernward.runtimes.opencl.context import Context

_WARM_UP, _WARM_UP_FROM_IDLE, _LONGEST_WARM_UP = 0.015, 0.2, 1.0
_IDLE_AFTER = 5.0
_TIME_CAP = 2.0
"""Seconds, like those above. The fewest rounds are taken however long they last."""
_FEWEST_ROUNDS, _USUAL_ROUNDS, _MOST_ROUNDS = 5, 8, 24
_ROUND_MS = 2.5
_MOST_QUEUED = 48
"""Steps."""
_PRECISION = 0.015
_SPACER_UNIT, _SPACER_SIZES = (2 << 20) + (68 << 10), 7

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


def _is_inout(slot: BufferLayout) -> bool:
    return slot.written and slot.seeded is not None


_last_busy: dict[Context, float] = {}


def sample(session: Session, job: Job) -> list[list[float]] | str:
    """The milliseconds of each timed run in each round, or why the case cannot be timed."""
    case, checked = job.case, plan_and_check(session, job)
    if faults := errors(checked.findings):
        raise FindingError(faults[0])
    spec = case.entry.kernel
    given = EntryOracle(spec, case.entry.tolerance).given if spec else lambda _: None
    try:
        trial = checked.trial(session, seed_for(job.settings.seed, case.name))
        with reserve(session, footprint(trial), _SPACER_UNIT * _SPACER_SIZES, alone=True):
            return _rounds(session.context, trial, given)
    except CannotRun as reason:
        return str(reason)


def _rounds(context: Context, trial: Trial, given: Given) -> list[list[float]]:
    most = max(3, _MOST_QUEUED // max(len(trial.executable.plan.steps), 1))
    idle = time.monotonic() - _last_busy.get(context, -math.inf) > _IDLE_AFTER
    with filled(context, trial, given) as memory:
        repeats = _warm_up(
            lambda repeats: device_times(context, trial.executable, memory, repeats),
            _WARM_UP_FROM_IDLE if idle else _WARM_UP,
            most,
        )
    rounds: list[list[float]] = []
    started = time.monotonic()
    while not is_enough(rounds, time.monotonic() - started):
        # An allocator hands back what it was just given. The spacer moves each round's buffers elsewhere.
        with Memory(context) as spacer:
            size = _SPACER_UNIT * (1 + len(rounds) % _SPACER_SIZES)
            whole = spacer.allocate("spacer", size, guarded=False).whole
            cl.enqueue_fill_buffer(context.queue, whole, np.uint8(0), 0, 1)  # Or it might stay unallocated.
            with filled(context, trial, given) as memory:
                rounds.append(device_times(context, trial.executable, memory, 1 + repeats)[1:])
    _last_busy[context] = time.monotonic()
    return rounds


def _warm_up(run: Callable[[int], list[float]], seconds: float, most: int) -> int:
    """Run for `seconds`, and on while it gets faster, as clocks ramp up. Returns the repeats for a round."""
    best = round_time(run(1))
    started = time.monotonic()
    while True:
        repeats = 1 if best > 100 * _ROUND_MS else min(max(math.ceil(_ROUND_MS / best), 3), most)
        latest, spent = round_time(run(repeats)), time.monotonic() - started
        if spent > (_LONGEST_WARM_UP if latest < best * (1 - _PRECISION) else seconds):
            return repeats
        best = min(best, latest)


def is_enough(rounds: list[list[float]], seconds: float) -> bool:
    if len(rounds) < _FEWEST_ROUNDS:
        return False
    if len(rounds) >= _MOST_ROUNDS or seconds > _TIME_CAP:
        return True
    ms, spread = estimate([round_time(samples) for samples in rounds])
    return len(rounds) >= _USUAL_ROUNDS and spread * ms <= max(_PRECISION * ms, RESOLUTION_MS / 4)
