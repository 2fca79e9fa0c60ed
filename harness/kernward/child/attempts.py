"""One solver's turn on the device: check it, verify it, and only then time it."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from kernward.child import running
from kernward.child.checking import plan_and_check
from kernward.child.launching import LoadedPlan
from kernward.child.logs import log_job
from kernward.child.memory import Memory
from kernward.child.modules import build_options
from kernward.child.programs import Tally
from kernward.child.protocol import Attempt, CannotRun, Job, Keep, Stage
from kernward.child.session import Session
from kernward.child.summaries import summary_of
from kernward.child.timing import device_times, filled, footprint
from kernward.formats.sources import current_source
from kernward.model.findings import FindingError, errors

_TIMED_MS = 2.0
"""Repeats are added until they take about this long together."""
_FEWEST_REPEATS, _MOST_REPEATS = 3, 5
_LONG_MS = 250.0
"""Beside a run this long, the cost of being the first is too small to pay for another."""


class _Stopwatch:
    """Seconds by stage. Builds, waits and inner stages are taken out of the stage that they happen in."""

    def __init__(self, session: Session) -> None:
        self._reservations, self._waited_before = session.reservations, session.reservations.waited
        self._stages: defaultdict[str, float] = defaultdict(float)
        self.tally = session.programs.tally = Tally()

    @property
    def seconds(self) -> dict[str, float]:
        waited = self._reservations.waited - self._waited_before
        return {**self._stages, Stage.BUILD: self.tally.seconds, Stage.WAIT: waited}

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        started, booked = time.perf_counter(), sum(self.seconds.values())
        try:
            yield
        finally:
            inside = sum(self.seconds.values()) - booked
            self._stages[stage] += time.perf_counter() - started - inside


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
                session.programs.save_binary(source)
                if keep is Keep.LOADED_BINARIES:
                    session.programs.rehearse(source)
    return replace(result, compiles=watch.tally.compiles, seconds=watch.seconds)


def without_binary(session: Session, job: Job) -> list[str]:
    return [
        kernel.name
        for kernel, versions in plan_and_check(session, job).signatures.items()
        for one in versions
        if one.format.is_source
        and not session.programs.has_binary(current_source(one.file, build_options(kernel, one.format)))
    ]


def _attempt(session: Session, job: Job, watch: _Stopwatch) -> Attempt:
    checked = plan_and_check(session, job)
    log_job(session, job, checked.plan)
    summary = summary_of(session, job, checked.tensors, checked.plan)
    if faults := errors(checked.findings):
        return Attempt(findings=faults)
    loaded = running.load(session, job, checked)
    # Alone for the verification too, or other workers' kernels would count against a Find's budget.
    with running.reserve(session, footprint(loaded), alone=True):
        if faults := errors(running.run(session, job, checked).findings):
            return Attempt(findings=faults)
        with (
            watch.stage(Stage.COPY),
            filled(loaded, reuse=True) as memory,
            watch.stage(Stage.RUN),
        ):
            return Attempt(summary=summary, time_ms=_median_time(loaded, memory))


def _median_time(loaded: LoadedPlan, memory: Memory) -> float:
    (first,) = device_times(loaded, memory, 1)
    if first >= _LONG_MS:
        return first
    repeats = min(max(int(_TIMED_MS / max(first, 1e-6)), _FEWEST_REPEATS), _MOST_REPEATS)
    return statistics.median(device_times(loaded, memory, repeats))
