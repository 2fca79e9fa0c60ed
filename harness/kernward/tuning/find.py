"""Find: rank a problem's solvers, from the find-db or by timing them; and an entry's `find_budget`."""

import math
from dataclasses import replace

from kernward.child.protocol import Keep, Stage
from kernward.model.devices import SIMULATOR, Device
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError, Table, in_order
from kernward.model.results import Observation, Reach
from kernward.reports.log import Level, Log
from kernward.runner.runner import Observe, Runner
from kernward.tuning.candidates import Candidate, candidates, failure_of, holds, left_out
from kernward.tuning.queries import Query, query_for
from kernward.tuning.results import Failure, FindResult, Solution
from kernward.tuning.session import Clock, FindSession, measurement_of
from kernward.tuning.stores import Measurement
from kernward.tuning.tune import tune

SEARCH_BUDGET = 20.0
"""Seconds for each solver that a Find tunes."""
_TRIES = 3
"""After `precompile` every Find does the same work, so the best of a few tells it from a busy machine."""
_ONE_OF = "implicit_gemm"
"""The family of which Find tries one solver for each runtime, unless it is to find all solutions."""


def find(
    session: FindSession, query: Query, *, search: bool = False, keep: Keep = Keep.BINARIES
) -> FindResult:
    """`search` asks for tuning first, as the enforce levels may too."""
    return _Find(session, query, keep).run(search)


def precompile(session: FindSession, query: Query) -> FindResult:
    """Leave all that any later Find of the problem needs in the stores."""
    settings = replace(query.settings, find_mode="normal", find_all_solutions=True)
    found = find(session, replace(query, settings=settings), keep=Keep.LOADED_BINARIES)
    candidates(session, query)  # So that a Find with the caller's own settings finds their plans cached.
    return found


class _Find:
    """`_stored` is what the find-db had, and `_measured` what this Find adds to it."""

    def __init__(self, session: FindSession, query: Query, keep: Keep) -> None:
        self._session, self._query, self._keep = session, query, keep
        self._settings, self._log = query.settings, Log(query.settings)
        self._clock = session.clock = Clock()
        self._solutions: list[Solution] = []
        self._failures: list[Failure] = []
        self._skipped = left_out(session, query)
        self._stored: dict[str, Measurement] = {}
        self._measured: list[Measurement] = []

    def run(self, search: bool) -> FindResult:
        session, query = self._session, self._query
        self._log.command("find", query.op, query.line)
        with self._clock.stage(Stage.LOOK_UP):
            if self._settings.find_enforce == "db_clean":
                session.perf_db.delete(query.key)
            listed = candidates(session, query)
            self._stored = session.find_db.get(query.key)
        for candidate in listed:
            if first := self._answered_family(candidate):
                self._skipped[candidate.case.solver] = (
                    f"Find stops at the first implicit GEMM solver, {first}; "
                    "KERNWARD_FIND_ALL_SOLUTIONS=1 has it go on"
                )
            else:
                self._answer(self._tuned(candidate) if self._must_tune(candidate, search) else candidate)
        with self._clock.stage(Stage.STORE):
            self._record()
        return self._result()

    def _answered_family(self, candidate: Candidate) -> str | None:
        def is_member(name: str) -> bool:
            ours, theirs = (self._session.registry.solver(one) for one in (candidate.case.solver, name))
            return theirs.family.lower() == _ONE_OF and theirs.requires.runtime == ours.requires.runtime

        if (
            self._settings.find_all_solutions
            or candidate.summary.findings
            or not is_member(candidate.case.solver)
        ):
            return None
        return next((one.name for one in self._solutions if is_member(one.name)), None)

    def _must_tune(self, candidate: Candidate, search: bool) -> bool:
        level = self._settings.find_enforce
        wanted = (search and level != "db_clean") or level in ("search", "search_db_update")
        tunable = (
            self._session.registry.solver(candidate.case.solver).tunables and not candidate.summary.findings
        )
        return bool(wanted and tunable) and (candidate.tuning is None or level.endswith("db_update"))

    def _tuned(self, candidate: Candidate) -> Candidate:
        with self._clock.stage(Stage.TUNE, candidate.case.solver):
            best = tune(self._session, self._query, candidate.case, SEARCH_BUDGET).best
            case = replace(candidate.case, params=best.params if best else {})
            return Candidate(case, self._session.summaries(self._query, [case])[0], best)

    def _answer(self, candidate: Candidate) -> None:
        case, summary, mode = candidate.case, candidate.summary, self._settings.find_mode
        known = (one for one in (self._stored.get(case.solver), candidate.tuning) if holds(one, summary))
        stored = next(known, None) if mode != "normal" else None
        if summary.findings:
            self._failures.append(failure_of(case, summary.findings))
        elif stored:
            self._solutions.append(replace(_guess(candidate), time_ms=stored.time_ms, source="find-db"))
        elif mode == "fast":
            with self._clock.stage(Stage.VERIFY, case.solver):
                findings = self._session.summaries(self._query, [case], checked=True)[0].findings
            if findings:
                self._failures.append(failure_of(case, findings))
            else:
                self._solutions.append(_guess(candidate))
        else:
            self._measure(candidate)

    def _measure(self, candidate: Candidate) -> None:
        case = candidate.case
        attempt = self._session.attempt(self._query, case, self._keep)
        self._clock.add(case.solver, attempt)
        if attempt.findings:
            self._failures.append(failure_of(case, attempt.findings))
        elif attempt.skipped:
            self._skipped[case.solver] = attempt.skipped
        else:
            self._solutions.append(replace(_guess(candidate), time_ms=attempt.time_ms, source="timed"))
            self._measured.append(measurement_of(self._query, case, attempt))

    def _record(self) -> None:
        if self._measured:
            self._session.find_db.put(self._measured)
        # A failure is never stored, and undoes what was: each later Find meets it, and reports it.
        for failure in self._failures:
            if failure.name in self._stored:
                self._session.find_db.delete(self._query.key, failure.name)
            if failure.params:
                self._session.perf_db.delete(self._query.key, failure.name)

    def _result(self) -> FindResult:
        ranked = sorted(self._solutions, key=lambda one: math.inf if one.time_ms is None else one.time_ms)
        hits = sum(one.source == "find-db" for one in ranked)
        tried = len(ranked) + len(self._failures)
        look_up = "find-db miss" if not hits else "find-db hit" + f" for {hits} of {tried}" * (hits < tried)
        if self._settings.find_mode == "normal":
            look_up = "find-db not used in normal mode"
        spent = self._clock.spent(look_up)
        self._log.at(Level.INFO, f"{self._query.key}: {look_up}")
        for solution in ranked:
            self._log.at(Level.INFO, f"{solution.name}: {solution.time_ms or '?':.4} ms ({solution.source})")
        for failure in self._failures:
            self._log.at(Level.ERROR, f"{failure.name}: [{failure.code}] {failure.message}")
        return FindResult(
            key=self._query.key,
            line=self._query.line,
            device=self._session.device.model,
            solvers=tuple(ranked),
            failures=tuple(self._failures),
            skipped=dict(sorted(self._skipped.items())),
            seconds=sum(one.seconds for one in spent),
            compiles=self._clock.compiles,
            spent=spent,
            uncounted=self._clock.uncounted,
        )


def _guess(candidate: Candidate) -> Solution:
    return Solution(
        name=candidate.case.solver,
        time_ms=None,
        workspace_bytes=candidate.summary.workspace_bytes,
        params=dict(candidate.case.params),
        source="guess",
    )


def check_find_budget(runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
    budget = case.entry.find_budget
    if budget is None or not runner.launches(case) or device is None or case.unfit(device):
        return inner(case, device)
    if device.type == SIMULATOR:
        seen = inner(case, device)
        return replace(seen, notes=(*seen.notes, "find_budget is not judged on Oclgrind"))
    try:
        # Before the case, whose own build would hide a cold store.
        found = _timed_find(FindSession(runner, device), case, budget)
        findings = [_too_slow(found, budget)] if found.seconds > budget else []
    except (KernwardError, FindingError) as error:
        findings = [Finding(code=Code.CRASH, message=f"the Find for find_budget failed: {error}")]
    seen = inner(case, device)
    return replace(seen, findings=in_order([*seen.findings, *findings])) if seen.reach is Reach.RAN else seen


def _time_table(found: FindResult) -> Table:
    longest = max(found.spent, key=lambda one: one.seconds)
    return Table(
        columns=("stage", "ms", "", ""),
        rows=tuple(
            (one.stage, f"{1000 * one.seconds:.2f}", one.detail, "the most" * (one is longest))
            for one in found.spent
        ),
    )


def _timed_find(session: FindSession, case: Case, budget: float) -> FindResult:
    query = query_for(case, session.registry)
    if not case.entry.precompile:
        return find(session, query)
    precompile(session, query)
    tries = [find(session, query)]
    while tries[-1].seconds > budget and len(tries) < _TRIES:
        tries.append(find(session, query))
    return min(tries, key=lambda one: one.seconds)


def _too_slow(found: FindResult, budget: float) -> Finding:
    return Finding(
        code=Code.SLOW,
        message=f"Find took {found.seconds:.3g} s, and the entry's find_budget is {budget:g} s",
        subject="find_budget",
        expected=f"at most {budget:g} s",
        actual=f"{found.seconds:.3g} s",
        table=_time_table(found),
        hint="it compiled: run `kernward precompile` first, or set precompile = true" * bool(found.compiles),
    )
