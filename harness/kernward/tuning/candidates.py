"""The solvers of a query as they would run on a device: with their tuned parameters, and planned."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernward.child.protocol import PlanSummary
from kernward.model.devices import Requires
from kernward.model.entries import Case
from kernward.model.findings import Finding
from kernward.model.operations import Param, Solver
from kernward.reports.log import Level, Log
from kernward.reports.text import render_finding
from kernward.tuning.queries import Query
from kernward.tuning.results import Failure
from kernward.tuning.session import FindSession, as_measured
from kernward.tuning.stores import Measurement


@dataclass(frozen=True)
class Candidate:
    case: Case
    summary: PlanSummary
    tuning: Measurement | None = None
    """The perf-db's record, where it still holds. The case then has its parameters."""


def candidates(session: FindSession, query: Query) -> list[Candidate]:
    """Those that fit the device, the one that is likely to be fastest first."""
    fitting = [case for case in query.cases if not case.unfit(session.device)]
    found = [Candidate(case, PlanSummary(findings=(case.finding,))) for case in fitting if case.finding]
    sound = [case for case in fitting if not case.finding]
    found += _tuned(session, query, sound)
    plain = [case for case in sound if all(one.case.solver != case.solver for one in found)]
    found += map(Candidate, plain, session.cached_summaries(query, plain))
    return sorted(found, key=lambda one: _promise(session.registry.solver(one.case.solver), one.summary))


def left_out(session: FindSession, query: Query) -> dict[str, str]:
    """Why each solver of the operation that is no candidate is out."""
    unfit = {case.solver: reason for case in query.cases if (reason := case.unfit(session.device))}
    return {**query.passed_over, **unfit}


def none_applies(reasons: Mapping[str, str]) -> str:
    listed = "".join(f"\n  {name}: {reason}" for name, reason in sorted(reasons.items()))
    return f"[no-solver] no solver can run the problem{listed or ': none is installed'}"


def holds(measurement: Measurement | None, summary: PlanSummary) -> bool:
    """Whether a stored measurement is of this very plan, code and kernels."""
    return bool(measurement and summary.fingerprint and measurement.fingerprint == summary.fingerprint)


def declares(solver: Solver[Any], params: Mapping[str, Param]) -> bool:
    return all(value in solver.tunables.get(name, ()) for name, value in params.items())


def failure_of(case: Case, findings: Sequence[Finding]) -> Failure:
    return Failure(
        name=case.solver,
        code=findings[0].code.value,
        message=findings[0].message,
        report="\n".join(render_finding(finding, case.solver) for finding in findings),
        params=dict(case.params),
    )


def _tuned(session: FindSession, query: Query, cases: Sequence[Case]) -> Iterator[Candidate]:
    stored = session.perf_db.get(query.key)
    tuned = [
        as_measured(case, stored[case.solver])
        for case in cases
        if case.solver in stored
        and declares(session.registry.solver(case.solver), stored[case.solver].params)
    ]
    for case, summary in zip(tuned, session.cached_summaries(query, tuned), strict=True):
        if holds(stored[case.solver], summary):
            yield Candidate(case, summary, stored[case.solver])
        else:
            Log(query.settings).at(
                Level.WARNING, f"{case.solver} has changed since it was tuned for {query.key}"
            )


def _promise(solver: Solver[Any], summary: PlanSummary) -> tuple[bool, bool, int, int]:
    """A guess that needs no knowledge of the operation: tiled before plain, specialised before portable."""
    return not solver.tunables, solver.requires == Requires(), summary.steps, summary.workspace_bytes
