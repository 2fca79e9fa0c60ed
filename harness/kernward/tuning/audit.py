"""`kernward db check`: hold the stores of a device against the solvers that are installed."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from kernward.child.protocol import Keep
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.stores.database import set_aside_since
from kernward.tuning.candidates import declares, failure_of, holds
from kernward.tuning.queries import Query, queries_for_line
from kernward.tuning.session import FindSession, as_measured
from kernward.tuning.stores import FIND, PERF, Measurement

Status = Literal["ok", "untuned", "no-binary", "stale", "failed", "not-run", "damaged"]


@dataclass(frozen=True, kw_only=True)
class StoreCheck:
    store: str
    key: str = ""
    solver: str = ""
    status: Status
    detail: str


def audit(session: FindSession) -> Iterator[StoreCheck]:
    """The files' soundness, then each tuned record, then each problem of the find-db."""
    yield from _damage(session)
    tuned = set()
    for record in session.perf_db.everything():
        check = _check_tuned(session, record)
        if check.status == "ok":
            tuned.add((record.key, record.solver))
        yield check
    for _, records in itertools.groupby(session.find_db.everything(), lambda one: one.key):
        yield from _check_problem(session, sorted(records, key=lambda one: one.time_ms), tuned)


def prune(session: FindSession, check: StoreCheck) -> None:
    """Delete the record if it is stale, or failed."""
    if check.status in ("stale", "failed"):
        (session.find_db if check.store == FIND else session.perf_db).delete(check.key, check.solver)


def _damage(session: FindSession) -> Iterator[StoreCheck]:
    for name, database in session.databases.items():
        known = set_aside_since(0)
        database.examine()
        dropped = database.drop_damaged()
        for file in set_aside_since(0):
            if file not in known:
                yield StoreCheck(store=name, status="damaged", detail=f"the store was set aside as {file}")
        if dropped:
            yield StoreCheck(
                store=name, status="damaged", detail=f"records dropped for a wrong checksum: {dropped}"
            )


def _check_tuned(session: FindSession, record: Measurement) -> StoreCheck:
    current = _current(session, record)
    if isinstance(current, str):
        return _about(PERF, record, "stale", current)
    attempt = session.attempt(*current, Keep.NOTHING)
    if attempt.findings:
        return _about(PERF, record, "failed", failure_of(current[1], attempt.findings).report)
    if attempt.skipped:
        return _about(PERF, record, "not-run", attempt.skipped)
    return _about(PERF, record, "ok", f"verified, {attempt.time_ms:.4g} ms")


def _check_problem(
    session: FindSession, ranked: Sequence[Measurement], tuned: set[tuple[str, str]]
) -> Iterator[StoreCheck]:
    won = False
    for record in ranked:
        current = _current(session, record)
        if isinstance(current, str):
            yield _about(FIND, record, "stale", current)
        elif not won:
            won = True
            checks = list(_check_winner(session, record, *current, (record.key, record.solver) in tuned))
            yield from checks or [_about(FIND, record, "ok", f"the winner, {record.time_ms:.4g} ms")]


def _check_winner(
    session: FindSession, record: Measurement, query: Query, case: Case, tuned: bool
) -> Iterator[StoreCheck]:
    if session.registry.solver(case.solver).tunables and not tuned:
        yield _about(FIND, record, "untuned", "the winner has no tuning record; run `kernward tune`")
    try:
        if missing := session.without_binary(query, case):
            detail = f"the winner has no binary for {', '.join(missing)}; run `kernward precompile`"
            yield _about(FIND, record, "no-binary", detail)
    except FindingError as error:
        yield _about(FIND, record, "failed", failure_of(case, [error.finding]).report)


def _current(session: FindSession, record: Measurement) -> tuple[Query, Case] | str:
    """What would run for the record today, or why it no longer counts."""
    # Version 0.1.0 wrote this flag in test_conv2d's sense, and later versions never write it.
    line = record.line.replace(" -z same", " --pmode same") if record.op == "conv" else record.line
    try:
        query = queries_for_line(line, session.registry, record.op, [record.solver])[0]
    except KernwardError as error:
        return str(error)
    if not query.cases:
        return query.passed_over.get(record.solver, f"the solver no longer computes {record.op}")
    case = as_measured(query.cases[0], record)
    if not declares(session.registry.solver(case.solver), record.params):
        return f"the solver no longer declares {dict(record.params)}"
    if not holds(record, session.summaries(query, [case])[0]):
        return "the solver, a kernel, a header or a compiler variable has changed"
    return query, case


def _about(store: str, record: Measurement, status: Status, detail: str) -> StoreCheck:
    return StoreCheck(store=store, key=record.key, solver=record.solver, status=status, detail=detail)
