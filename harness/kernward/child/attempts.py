"""One solver's turn on the device: check it, verify it, and only then time it."""

import gc
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from kernward.child import running
from kernward.child.checking import CannotRun, plan_and_check
from kernward.child.launching import Executable
from kernward.child.logs import log_job
from kernward.child.memory import Memory
from kernward.child.programs import Tally
from kernward.child.protocol import Attempt, Job, Keep, Stage
from kernward.child.session import Session
from kernward.child.summaries import outline_of
from kernward.child.timing import device_times, filled, footprint
from kernward.formats.sources import current_source
from kernward.model.findings import FindingError, errors
from kernward.model.signatures import Format
from kernward.runtimes.opencl.context import Context

_TIMED_MS = 2.0
"""Repeats are added until they take about this long together."""
_FEWEST_REPEATS, _MOST_REPEATS = 3, 5
_LONG_MS = 250.0
"""Beside a run this long, the cost of being the first is too small to pay for another."""


class _Stopwatch:
    """Seconds by stage. Builds, waits and inner stages are taken out of the stage that they happen in."""

    def __init__(self, session: Session) -> None:
        self._ledger, self._waited_before = session.ledger, session.ledger.waited
        self._stages: defaultdict[str, float] = defaultdict(float)
        self.tally = session.context.programs.tally = Tally()

    @property
    def seconds(self) -> dict[str, float]:
        waited = self._ledger.waited - self._waited_before
        return {**self._stages, Stage.BUILD: self.tally.seconds, Stage.WAIT: waited}

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        started, booked = time.perf_counter(), sum(self.seconds.values())
        try:
            yield
        finally:
            inside = sum(self.seconds.values()) - booked
            self._stages[stage] += time.perf_counter() - started - inside


def start(session: Session) -> None:
    """Open the device. Calling it also imports all that an attempt runs."""
    session.ledger  # noqa: B018
    gc.freeze()  # A full collection that walks every imported module takes longer than an attempt.


def attempt(session: Session, job: Job, keep: Keep) -> Attempt:
    watch = _Stopwatch(session)
    try:
        with watch.stage(Stage.VERIFY):
            result = _attempt(session, job, watch)
    except CannotRun as reason:
        result = Attempt(skipped=str(reason))
    except FindingError as error:
        result = Attempt(findings=(error.finding,))
    if result.time_ms is not None and keep is not Keep.NOTHING:
        with watch.stage(Stage.STORE):
            for source in list(watch.tally.sources.values()):
                session.context.programs.save_binary(source)
                if keep is Keep.LOADED_BINARIES:
                    session.context.programs.rehearse(source)
    return replace(result, compiles=watch.tally.compiles, seconds=watch.seconds)


def without_binary(session: Session, job: Job) -> list[str]:
    """The plan's OpenCL C kernels that the store has no binary for."""
    return [
        kernel.name
        for kernel, versions in plan_and_check(session, job).signatures.items()
        for one in versions
        if one.format is Format.OPENCL
        and not session.context.programs.has_binary(current_source(one.file, kernel.flags))
    ]


def _attempt(session: Session, job: Job, watch: _Stopwatch) -> Attempt:
    checked = plan_and_check(session, job)
    log_job(session, job, checked.workload.plan)
    outline = outline_of(session, job, checked.workload)
    if faults := errors(checked.findings):
        return Attempt(findings=faults)
    trial = checked.trial(session)
    # Alone for the verification too, or other workers' kernels would count against a Find's budget.
    with running.reserve(session, footprint(trial), alone=True):
        if faults := errors(running.run(session, job, checked).findings):
            return Attempt(findings=faults)
        with (
            watch.stage(Stage.COPY),
            filled(session.context, trial, reuse=True) as memory,
            watch.stage(Stage.RUN),
        ):
            return Attempt(outline=outline, time_ms=_median_time(session.context, trial.executable, memory))


def _median_time(context: Context, executable: Executable, memory: Memory) -> float:
    (first,) = device_times(context, executable, memory, 1)
    if first >= _LONG_MS:
        return first
    repeats = min(max(int(_TIMED_MS / max(first, 1e-6)), _FEWEST_REPEATS), _MOST_REPEATS)
    return statistics.median(device_times(context, executable, memory, repeats))
