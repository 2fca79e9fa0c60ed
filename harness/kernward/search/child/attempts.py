"""One solver's turn on the device: check it, verify it, and only then time it."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from kernward.driver.programs import Tally
from kernward.driver.sources import current_source
from kernward.execute.child import running
from kernward.execute.child.checking import CannotRun, Checked, plan_and_check
from kernward.execute.child.logs import log_job
from kernward.execute.child.session import Session
from kernward.execute.child.timing import device_times, filled, footprint
from kernward.execute.ledger import Ledger
from kernward.execute.protocol import Job
from kernward.model.findings import FindingError, errors
from kernward.model.signatures import Format
from kernward.search.child.outlines import outline_of
from kernward.search.clock import Stage
from kernward.search.protocol import Attempt, Keep
from kernward.verify.trials import Trial

_TIMED_MS = 2.0
"""Repeats are added until they take about this long together."""
_FEWEST_REPEATS, _MOST_REPEATS = 3, 15
_LONG_MS = 250.0
"""Beside a run this long, the cost of being the first is too small to pay for another."""


class _WatchedLedger(Ledger):
    """`waited` is the time spent behind other processes, which is not Find's own."""

    waited = 0.0

    @contextmanager
    def hold(self, size: int, waiting: Callable[[], AbstractContextManager[None]]) -> Iterator[None]:
        asked = time.perf_counter()
        with super().hold(size, waiting):
            self.waited += time.perf_counter() - asked
            yield


class _Stopwatch:
    """Seconds by stage. Builds and waits happen inside other stages, and are taken out of them."""

    def __init__(self, session: Session) -> None:
        assert isinstance(session.ledger, _WatchedLedger)
        self._ledger = session.ledger
        self.tally = session.context.programs.tally = Tally()
        self.seconds: defaultdict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[None]:
        started, built, waited = time.perf_counter(), self.tally.seconds, self._ledger.waited
        try:
            yield
        finally:
            building, waiting = self.tally.seconds - built, self._ledger.waited - waited
            self.seconds[Stage.BUILD] += building
            self.seconds[Stage.WAIT] += waiting
            self.seconds[stage] += time.perf_counter() - started - building - waiting


def start(session: Session) -> None:
    if not isinstance(session.ledger, _WatchedLedger):
        session.ledger = _WatchedLedger(session.context.device)


def attempt(session: Session, job: Job, keep: Keep) -> Attempt:
    watch = _Stopwatch(session)
    try:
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
    return replace(result, compiles=watch.tally.compiles, seconds=dict(watch.seconds))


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
    with watch.stage(Stage.VERIFY):
        checked = plan_and_check(session, job)
        log_job(session, job, checked.workload.plan)
        outline = outline_of(session, job, checked.workload)
        if faults := errors(checked.findings) or errors(running.run(session, job, checked).findings):
            return Attempt(findings=faults)
    return Attempt(outline=outline, time_ms=_time(session, checked, watch))


def _time(session: Session, checked: Checked, watch: _Stopwatch) -> float:
    context = session.context
    trial = Trial(tensors=checked.workload.tensors, executable=checked.load(session), seed=0)
    with (
        watch.stage(Stage.COPY),
        running.reserve(session, footprint(trial), alone=True),
        filled(context, trial) as memory,
    ):
        started = time.perf_counter()
        times = device_times(context, trial.executable, memory, 1)
        if times[0] < _LONG_MS:
            repeats = min(max(int(_TIMED_MS / max(times[0], 1e-6)), _FEWEST_REPEATS), _MOST_REPEATS)
            times = device_times(context, trial.executable, memory, repeats)
        ran = time.perf_counter() - started
    watch.seconds[Stage.COPY] -= ran
    watch.seconds[Stage.RUN] += ran
    return statistics.median(times)
