"""Sampling a case's time. This module runs in a child, beside the driver."""

import math
import time
from collections.abc import Callable

import numpy as np
import pyopencl as cl

from kernward.driver.buffers import Memory
from kernward.driver.context import Context
from kernward.execute.child.checking import CannotRun, plan_and_check
from kernward.execute.child.running import reserve
from kernward.execute.child.session import Session
from kernward.execute.child.timing import Given, device_times, filled, footprint
from kernward.execute.protocol import Job
from kernward.gates.statistics import estimate, round_time
from kernward.model.findings import FindingError, errors
from kernward.model.timings import RESOLUTION_MS
from kernward.verify.oracles import EntryOracle
from kernward.verify.seeding import seed_for
from kernward.verify.trials import Trial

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
