"""Timing a checked plan with device events."""

import functools
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import NDArray

from kernward.child.checking import plan_and_check, with_types
from kernward.child.launching import LoadedPlan
from kernward.child.memory import Memory
from kernward.child.protocol import CannotRun, Job, Phase
from kernward.child.running import load, reserve
from kernward.child.session import Session
from kernward.child.verify.inputs import Made
from kernward.child.verify.kernels import prepare
from kernward.child.verify.layouts import BufferLayout
from kernward.model.findings import Code, Finding, FindingError, raise_first
from kernward.model.operations import Tensor
from kernward.model.results import RESOLUTION_MS
from kernward.reports.timings import estimate, round_time
from kernward.runtimes.base import DriverError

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


def device_times(loaded: LoadedPlan, memory: Memory, repeats: int) -> list[float]:
    """Milliseconds for each of `repeats` runs of the whole plan. The first run on new memory is slow.

    Everything is queued before anything is waited for, and a run's time is the sum of its steps' own,
    so neither the host's work nor a gap between two launches counts.
    """
    context = loaded.session.context
    names = ", ".join(dict.fromkeys(launch.kernel.name for launch in loaded.plan.launches))
    with loaded.session.announce(Phase.LAUNCH, names):
        try:
            runs = [_enqueue_run(loaded, memory) for _ in range(repeats)]
            context.synchronize()
            return [milliseconds() for milliseconds in runs]
        except DriverError as error:
            message = f"the driver reported a fault in a timed run of {names} on {context.device.model}"
            raise FindingError(
                Finding(code=Code.CRASH, message=f"{message}: {error}", kernel=names)
            ) from None


def _enqueue_run(loaded: LoadedPlan, memory: Memory) -> Callable[[], float]:
    context = loaded.session.context
    # A counter that went on from the last run would lead its kernel out of bounds.
    for name, buffer in memory.items():
        if initial := memory.get(name + _INITIAL):
            context.copy(buffer.whole, initial.whole)
    return context.timed(functools.partial(loaded.enqueue, memory, loaded.plan.steps))


def footprint(loaded: LoadedPlan) -> list[int]:
    """The bytes of each buffer that `filled` allocates."""
    return [layout.bytes for layout in loaded.layouts for _ in range(1 + _is_inout(layout))]


@contextmanager
def filled(loaded: LoadedPlan, given: Given = lambda _: None, *, reuse: bool = False) -> Iterator[Memory]:
    """Buffers as they are before a verified run: new ones, or with `reuse` spares. A GPU seeds its own."""
    session, context = loaded.session, loaded.session.context
    seeds_itself = context.device.type == "gpu" and context.device.fp64
    with session.memory(reuse=reuse) as memory:
        for layout in loaded.layouts:
            buffer = memory.allocate(layout.name, layout.bytes)
            values = given(layout.tensor) if layout.tensor and layout.seeded else None
            is_seeded = values is None and not isinstance(layout.seeded, Made)
            if seeds_itself and is_seeded and (layout.tensor is None or layout.tensor.dense):
                prepare(session, buffer, layout)
            else:
                memory.write_all({layout.name: layout.image(buffer.zone, values)})
            if _is_inout(layout):
                initial = memory.allocate(layout.name + _INITIAL, layout.bytes)
                context.copy(initial.whole, buffer.whole)
        context.synchronize()
        yield memory


def _is_inout(layout: BufferLayout) -> bool:
    return layout.written and layout.seeded is not None


_last_busy: dict[Session, float] = {}


def sample(session: Session, job: Job) -> list[list[float]] | str:
    job = with_types(session, job)
    checked = plan_and_check(session, job)
    raise_first(checked.findings)
    try:
        loaded = load(session, job, checked)
        with reserve(session, footprint(loaded), _SPACER_UNIT * _SPACER_SIZES, alone=True):
            return _rounds(loaded)
    except CannotRun as reason:
        return str(reason)


def _rounds(loaded: LoadedPlan) -> list[list[float]]:
    session = loaded.session
    most = max(3, _MOST_QUEUED // max(len(loaded.plan.steps), 1))
    idle = time.monotonic() - _last_busy.get(session, -math.inf) > _IDLE_AFTER
    with filled(loaded) as memory:
        repeats = _warm_up(
            lambda repeats: device_times(loaded, memory, repeats),
            _WARM_UP_FROM_IDLE if idle else _WARM_UP,
            most,
        )
    rounds: list[list[float]] = []
    started = time.monotonic()
    while not is_enough(rounds, time.monotonic() - started):
        # An allocator hands back what it was just given. The spacer moves each round's buffers elsewhere.
        with session.memory() as spacer:
            size = _SPACER_UNIT * (1 + len(rounds) % _SPACER_SIZES)
            whole = spacer.allocate("spacer", size, guarded=False).whole
            session.context.fill(whole, b"\0", 0, 1)  # Or it might stay unallocated.
            with filled(loaded) as memory:
                rounds.append(device_times(loaded, memory, 1 + repeats)[1:])
    _last_busy[session] = time.monotonic()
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
