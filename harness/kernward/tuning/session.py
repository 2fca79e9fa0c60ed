"""A device with its stores, the calls into its children that Find and tuning make, and their time."""

import shlex
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from kernward.child import service
from kernward.child.protocol import Attempt, CannotRun, Job, Keep, PlanSummary, Stage
from kernward.child.service import Call
from kernward.model.devices import Device
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Finding, FindingError
from kernward.runner.calls import call_for, own_variables
from kernward.runner.runner import Runner
from kernward.runner.supervisor import DEFAULT_TIMEOUT, Child, Deadlines, R
from kernward.stores import kernels
from kernward.stores.database import Database, set_aside_since, target_name
from kernward.tuning.queries import Query
from kernward.tuning.results import Spent
from kernward.tuning.stores import FIND, PERF, Measurement, Measurements, PlanSummaryCache, environment

_UNCOUNTED = (Stage.START, Stage.WAIT)


class Clock:
    """`_seconds` holds each stage's time by solver, under "" where it is no one solver's.

    `_compiles` holds the number of builds from source of each solver that was attempted.
    """

    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._seconds: dict[Stage, defaultdict[str, float]] = {stage: defaultdict(float) for stage in Stage}
        self._compiles: defaultdict[str, int] = defaultdict(int)
        self._booked = 0.0

    @contextmanager
    def stage(self, stage: Stage, solver: str = "") -> Iterator[None]:
        """Time that is booked inside the block is not booked again."""
        started, booked = time.perf_counter(), self._booked
        try:
            yield
        finally:
            self._book(stage, solver, time.perf_counter() - started - (self._booked - booked))

    def add(self, solver: str, attempt: Attempt) -> None:
        self.count(solver, attempt.compiles)
        for stage, seconds in attempt.seconds.items():
            self._book(Stage(stage), solver, seconds)

    def count(self, solver: str, compiles: int) -> None:
        self._compiles[solver] += compiles

    @property
    def compiles(self) -> int:
        return sum(self._compiles.values())

    @property
    def uncounted(self) -> dict[str, float]:
        return {stage.value: sum(self._seconds[stage].values()) for stage in _UNCOUNTED}

    def spent(self, look_up: str) -> tuple[Spent, ...]:
        """The stages that count. `look_up` says what the find-db had."""
        self._book(Stage.OTHER, "", time.perf_counter() - self._started - self._booked)
        details = {Stage.LOOK_UP: look_up, Stage.BUILD: self._cache_report()}
        return tuple(
            Spent(
                stage=stage.value, seconds=sum(shares.values()), detail=details.get(stage) or _listed(shares)
            )
            for stage, shares in self._seconds.items()
            if stage not in _UNCOUNTED and (shares or stage is not Stage.TUNE)
        )

    def _book(self, stage: Stage, solver: str, seconds: float) -> None:
        self._seconds[stage][solver] += seconds
        self._booked += seconds

    def _cache_report(self) -> str:
        shares = self._seconds[Stage.BUILD]
        return ", ".join(
            f"{solver} {1000 * shares.get(solver, 0):.1f} (cache {'miss' if compiles else 'hit'})"
            for solver, compiles in self._compiles.items()
        )


def _listed(shares: dict[str, float]) -> str:
    return ", ".join(f"{solver} {1000 * seconds:.1f}" for solver, seconds in shares.items() if solver)


class FindSession:
    """Whatever a solver does to a child comes back as a finding, and the next call gets a new child.

    `_started` holds the children that have loaded the plugins, with the environment of that time, and
    `_driving` those with an open device. With `strict`, a store that cannot be used is an error.
    """

    def __init__(self, runner: Runner, device: Device, *, strict: bool = False) -> None:
        self.runner, self.registry, self.device = runner, runner.registry, device
        self.target = target_name(device)
        self.find_db, self.perf_db = (Measurements(self.target, name, strict=strict) for name in (FIND, PERF))
        self.kernel_db = Database(self.target, kernels.NAME, strict=strict)
        self.databases = {
            FIND: self.find_db.database,
            PERF: self.perf_db.database,
            kernels.NAME: self.kernel_db,
        }
        self.clock = Clock()
        self._summary_cache = PlanSummaryCache(self.target)
        self._started: WeakKeyDictionary[Child, str] = WeakKeyDictionary()
        self._driving: WeakSet[Child] = WeakSet()

    def require_writable(self) -> None:
        """On a strict session, raise before work is done that could not be kept."""
        for database in self.databases.values():
            database.put(())

    def prove(self) -> None:
        """Raise unless the device passes its self-test. Go on without a further runtime that fails it."""
        known = set_aside_since(0)
        device = self.device
        failed = [runtime for runtime in device.runtimes if not self.runner.healthy(device, runtime)]
        for file in set_aside_since(0):
            if file not in known:  # The self-test keeps what its child prints to itself.
                print(f"kernward: a damaged store was set aside as {file}", file=sys.stderr)
        if device.runtime in failed:
            raise KernwardError(self.runner.complaint(device))
        for runtime in failed:
            print(
                f"kernward: {runtime} is left out: {self.runner.complaint(device, runtime)}", file=sys.stderr
            )
            self.device = self.device.without(runtime)

    def start(self, query: Query) -> None:
        """Open the device now, and not within the first call that needs it."""
        self._ready(query, driver=True)

    def summaries(
        self, query: Query, cases: Sequence[Case], *, checked: bool = False, seconds: float | None = None
    ) -> list[PlanSummary]:
        """With `checked`, each plan is held to its declarations too. The driver is not started."""
        if not cases:
            return []
        jobs = [self._job(query, case) for case in cases]
        try:
            return self._call(query, Call(service.summarise, jobs, checked), driver=False, most=seconds)
        except FindingError as error:
            if len(cases) == 1:
                return [PlanSummary(findings=(error.finding,))]
            return [self.summaries(query, [case], checked=checked, seconds=seconds)[0] for case in cases]

    def cached_summaries(self, query: Query, cases: Sequence[Case]) -> list[PlanSummary]:
        """As `summaries`, but with no child where nothing has changed since the same was last asked."""
        if not cases:
            return []
        solvers = [(case.solver, case.params, self._whereabouts(case.solver)) for case in cases]
        limits, inherited = self.runner.options.limits, environment()
        question = repr(
            (query.line, solvers, query.settings, query.entry.env, limits, self.device, inherited)
        )
        if (summaries := self._summary_cache.get(question)) is None:
            summaries = self.summaries(query, cases)
            if self._started.get(self._child(query)) == inherited:
                self._summary_cache.put(question, summaries)
        return summaries

    def attempt(self, query: Query, case: Case, keep: Keep, seconds: float | None = None) -> Attempt:
        """`seconds` shortens the time that a build, and the launches, may take."""
        try:
            attempt = self._call(query, Call(service.attempt, self._job(query, case), keep), most=seconds)
        except FindingError as error:
            return Attempt(findings=(error.finding,))
        self.runner.discard_if_harmed(query.entry, self.device, attempt.findings)
        return attempt

    def without_binary(self, query: Query, case: Case) -> list[str]:
        """Raises FindingError if the solver fails."""
        return self._call(query, Call(service.without_binary, self._job(query, case)))

    def compute(self, query: Query, case: Case, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Raises FindingError if the solver fails."""
        try:
            return self._call(query, Call(service.compute, self._job(query, case), inputs))
        except FindingError as error:
            self.runner.discard_if_harmed(query.entry, self.device, [error.finding])
            raise

    def check(
        self, query: Query, case: Case, inputs: Mapping[str, Any] | None
    ) -> tuple[tuple[Finding, ...], dict[str, Any]] | CannotRun:
        """A solver's findings and arrays."""
        if case.finding:
            return (case.finding,), {}
        try:
            answer = self._call(query, Call(service.check, self._job(query, case), inputs))
        except FindingError as error:
            answer = (error.finding,), {}
        if not isinstance(answer, CannotRun):
            self.runner.discard_if_harmed(query.entry, self.device, answer[0])
        return answer

    def _whereabouts(self, solver: str) -> tuple[object, ...]:
        module = sys.modules.get(type(self.registry.solver(solver)).__module__)
        return self.registry.origin(solver), getattr(module, "__file__", None)

    def _job(self, query: Query, case: Case) -> Job:
        return Job(case=case, settings=query.settings, limits=self.runner.options.limits)

    def _child(self, query: Query) -> Child:
        return self.runner.child(query.entry, self.device)

    def _ready(self, query: Query, driver: bool) -> Child:
        child = self._child(query)
        if child not in (self._driving if driver else self._started):
            with self.clock.stage(Stage.START):
                if child not in self._started:
                    child.call(Call(service.load_plugins))
                    self._started[child] = environment()
                if driver:
                    device = self.device
                    self.prove()
                    if self.device != device:
                        return self._ready(query, driver)
                    child.call(Call(service.open_device))
                    self._driving.add(child)
        return child

    def _call(self, query: Query, call: Call[R], *, driver: bool = True, most: float | None = None) -> R:
        limits = query.entry.timeout or DEFAULT_TIMEOUT, query.settings.build_timeout
        run, build = (min(limit, most or limit) for limit in limits)
        child, deadlines = self._ready(query, driver), Deadlines(run=run, build=build)
        try:
            return call_for(query.entry, child, deadlines, call)
        finally:
            if printed := child.output():
                print(printed, file=sys.stderr)


@contextmanager
def lost_child_as_error() -> Iterator[None]:
    """A session raises a finding where a child is lost as it starts, and no solver is to blame."""
    try:
        yield
    except FindingError as error:
        raise KernwardError(f"{error}\n{error.finding.output}".rstrip()) from None


def measurement_of(query: Query, case: Case, attempt: Attempt) -> Measurement:
    assert attempt.time_ms is not None
    # They are in the fingerprint, so `db check` needs them to get the same one.
    variables = (f"{name}={shlex.quote(value)}" for name, value in own_variables(case.entry).items())
    return Measurement(
        key=query.key,
        solver=case.solver,
        op=query.op,
        line=" ".join([*variables, query.line]),
        params=dict(case.params),
        fingerprint=attempt.summary.fingerprint,
        time_ms=attempt.time_ms,
        workspace_bytes=attempt.summary.workspace_bytes,
    )


def as_measured(case: Case, measurement: Measurement) -> Case:
    return replace(case, params=measurement.params)
