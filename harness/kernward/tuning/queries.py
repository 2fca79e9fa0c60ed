"""A query: one problem, with the solvers that may answer it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from kernward.model.devices import Limits
from kernward.model.entries import Case, Entry, Tolerance
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.operations import Problem
from kernward.model.settings import Settings
from kernward.suite.blame import blame
from kernward.suite.cases import cases_for_line
from kernward.suite.op_cases import answer_of
from kernward.suite.plugins import Registry
from kernward.suite.settings import case_settings, switched_off


@dataclass(frozen=True, kw_only=True)
class Query:
    entry: Entry
    op: str
    problem: Problem
    key: str
    line: str
    settings: Settings
    cases: tuple[Case, ...]
    """One for each solver that applies, or whose `why_not` raised. None has parameters."""
    passed_over: Mapping[str, str]
    """Why each of the operation's other solvers is out."""


def queries_for_line(
    line: str, registry: Registry, op: str | None = None, solvers: Sequence[str] = ()
) -> list[Query]:
    """One for each direction. `solvers` replaces the pin of the environment."""
    queries = queries_for(cases_for_line(line, registry, op), registry, solvers)
    for name in queries[0].settings.only_solvers:
        registry.solver(name)
    return queries


def queries_for(cases: Iterable[Case], registry: Registry, solvers: Sequence[str] = ()) -> list[Query]:
    """One for each distinct problem and env among the cases of `op` entries."""
    distinct = {(case.entry.op, case.problem, tuple(case.entry.env.items())): case for case in cases}
    return [query_for(case, registry, solvers) for case in distinct.values() if case.problem]


def query_for(case: Case, registry: Registry, solvers: Sequence[str] = ()) -> Query:
    """The Find of a case's problem. Whatever the case says, it is validated.

    What Find stores serves every caller, so the entry's own tolerance and limits do not apply.
    """
    case = replace(case, entry=replace(case.entry, tolerance=Tolerance(), limits=Limits()))
    assert case.entry.op
    assert case.problem
    operation, problem = registry.operation(case.entry.op), replace(case.problem, validate=True)
    settings = case_settings(os.environ, case.entry.env, registry)
    if solvers:
        settings = replace(settings, only_solvers=tuple(registry.solver(name).name for name in solvers))
    try:
        with blame(f"{operation.name}.key"):
            key, line = str(operation.key(problem)), operation.format(problem)
    except FindingError as error:
        raise KernwardError(str(error)) from None
    cases, passed_over = [], {}
    for solver in registry.solvers_for(operation.name):
        answer = switched_off(settings, solver) or answer_of(solver, problem, registry)
        if isinstance(answer, str):
            passed_over[solver.name] = answer
            continue
        name, requires = f"{case.entry.name}[{key}-{solver.name}]", (case.entry.requires, solver.requires)
        cases.append(
            replace(
                case,
                name=name,
                problem=problem,
                solver=solver.name,
                params={},
                requires=requires,
                finding=answer,
            )
        )
    return Query(
        entry=case.entry,
        op=operation.name,
        problem=problem,
        key=key,
        line=line,
        settings=settings,
        cases=tuple(cases),
        passed_over=passed_over,
    )
