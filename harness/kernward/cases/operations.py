"""The cases of an op entry: one for each problem, type, direction and solver."""

import dataclasses
from collections.abc import Collection, Iterator

from kernward.cases.problems import problems_of, read_dtype
from kernward.cases.solvers import read_params, read_solver, select
from kernward.entries.keys import CASE_FILTERS, expectation_filters
from kernward.entries.loading import Draft
from kernward.entries.nodes import Node
from kernward.model.cases import Case
from kernward.model.entries import Expectation
from kernward.plugins.registry import Registry
from kernward.plugins.validation import NO_SOLVER


def op_cases(draft: Draft, op: str, registry: Registry) -> list[Case]:
    selection = select(draft, op, registry)
    params = read_params(draft.table.get("params"), selection.solvers or registry.solvers_for(op))
    problems = problems_of(draft, registry.operation(op), registry.operation_plugins[op])
    rows = [(item, *verdict) for item in problems for verdict in selection.verdicts(item.problem)]
    kinds = {
        (solver.name if solver else "", item.problem.dtype, item.problem.direction)
        for item, solver, _ in rows
    }
    entry = dataclasses.replace(draft.entry, expect=tuple(_expectations(draft, op, kinds, registry)))
    requires = {solver.name: (entry.requires, solver.requires) for solver in selection.solvers}
    return [
        Case(
            name=f"{entry.name}[{item.stem}-{solver.name if solver else NO_SOLVER}]",
            entry=entry,
            problem=item.problem,
            solver=solver.name if solver else "",
            params=params[solver.name] if solver else {},
            requires=requires[solver.name] if solver else (entry.requires,),
            cost=item.cost,
            finding=finding,
        )
        for item, solver, finding in rows
    ]


def _expectations(
    draft: Draft, op: str, kinds: Collection[tuple[str, str, str]], registry: Registry
) -> Iterator[Expectation]:
    """The entry's expectations with their filters. `kinds` has each case's solver, type and direction."""
    known_directions = sorted({direction for _, _, direction in kinds})
    for expectation, node in zip(draft.entry.expect, draft.expect, strict=True):
        solvers, dtypes, directions = (_filter(node, key) for key in CASE_FILTERS)
        wanted = (
            tuple(read_solver(item, op, registry).name for item in solvers),
            tuple(read_dtype(item, registry.operation(op)) for item in dtypes),
            tuple(item.choice("direction for this entry", known_directions) for item in directions),
        )
        if not any(_passes(kind, wanted) for kind in kinds):
            present = (
                ", ".join(sorted({part or NO_SOLVER for part in parts})) for parts in zip(*kinds, strict=True)
            )
            listed = "; ".join(f"{key} {values}" for key, values in zip(CASE_FILTERS, present, strict=True))
            raise node.table()["on"].error(f"expect matches none of the entry's cases, which have {listed}")
        yield dataclasses.replace(expectation, solvers=wanted[0], dtypes=wanted[1], directions=wanted[2])


def _filter(expect: Node, key: str) -> list[Node]:
    filters = expectation_filters(expect)
    return filters[key].some_items() if key in filters else []


def _passes(kind: tuple[str, ...], filters: tuple[tuple[str, ...], ...]) -> bool:
    return all(not allowed or part in allowed for part, allowed in zip(kind, filters, strict=True))
