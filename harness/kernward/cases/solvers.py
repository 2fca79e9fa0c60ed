"""Which solvers an op entry tests, and with what parameters."""

import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kernward.entries.loading import Draft
from kernward.entries.nodes import Node
from kernward.entries.settings import PIN, own_name, parse_settings, switched_off
from kernward.model.errors import unknown
from kernward.model.findings import Code, Finding
from kernward.model.operations import Problem
from kernward.model.solvers import Param, Solver
from kernward.plugins.registry import Registry


@dataclass(frozen=True, kw_only=True)
class Selection:
    solvers: tuple[Solver[Any], ...]
    pinned: bool
    """A pinned solver must apply. Any other is passed over where it does not."""
    switched_off: Mapping[str, str]
    """Why the entry's env excludes a solver, by name."""
    registry: Registry

    def verdicts(self, problem: Problem) -> list[tuple[Solver[Any] | None, Finding | None]]:
        """One pair for each case of the problem: its solver, and the fault that is already known."""
        verdicts: list[tuple[Solver[Any] | None, Finding | None]] = []
        reasons = {}
        for solver in self.solvers:
            answer = self.switched_off.get(solver.name) or answer_of(solver, problem, self.registry)
            if not isinstance(answer, str):
                verdicts.append((solver, answer))
            elif self.pinned:
                verdicts.append((solver, _does_not_apply(solver, answer)))
            else:
                reasons[solver.name] = answer
        return verdicts or [(None, _none_applies({**self.switched_off, **reasons}))]


def why_not(solver: Solver[Any], problem: Problem) -> str | Finding | None:
    """The solver's own answer, or a finding if it misbehaves."""
    output = ""
    try:
        reason = solver.why_not(problem)
        if reason is None or (isinstance(reason, str) and reason):
            return reason
        fault = f"returned {reason!r}; expected a reason, or None where it applies"
    except (Exception, SystemExit) as error:
        fault = f"raised {type(error).__name__}: {error}".partition("\n")[0]
        plugins_frames = error.__traceback__.tb_next if error.__traceback__ else None
        output = "".join(traceback.format_exception(type(error), error, plugins_frames))
    message = f"{solver.name}.why_not {fault}"
    return Finding(code=Code.SOLVER_ERROR, message=message, subject=solver.name, output=output)


def answer_of(solver: Solver[Any], problem: Problem, registry: Registry) -> str | Finding | None:
    """As `why_not`, with a fault traced to its plugin."""
    answer = why_not(solver, problem)
    if isinstance(answer, Finding):
        return replace(answer, hint=f"the fault is in {registry.solver_plugins[solver.name]}")
    return answer


def read_solver(node: Node, op: str, registry: Registry) -> Solver[Any]:
    with node.blamed():
        solver = registry.solver(node.text())
    if solver.op != op:
        raise node.error(f"the solver {solver.name} computes {solver.op}, not {op}")
    return solver


def select(draft: Draft, op: str, registry: Registry) -> Selection:
    """The entry's own env narrows the solvers. The shell's never does, or ids would differ between hosts."""
    settings = parse_settings(draft.entry.env, registry)
    pins = set()
    for name in settings.only_solvers:
        with next(node for key, node in draft.env.items() if own_name(key) == PIN).blamed():
            pins.add(registry.solver(name).name)
    if "solvers" in draft.table:
        pins = {read_solver(item, op, registry).name for item in draft.table["solvers"].some_items()}
    solvers = registry.solvers_for(op)
    off = {solver.name: why for solver in solvers if (why := switched_off(settings, solver))}
    pinned = tuple(solver for solver in solvers if solver.name in pins)
    allowed = tuple(solver for solver in pinned or solvers if solver.name not in off)
    return Selection(solvers=allowed or pinned, pinned=bool(pinned), switched_off=off, registry=registry)


def read_params(node: Node | None, solvers: Sequence[Solver[Any]]) -> dict[str, dict[str, Param]]:
    """For each solver, the entry's `params` whose name and value it declares."""
    params: dict[str, dict[str, Param]] = {solver.name: {} for solver in solvers}
    for name, value in node.table().items() if node else ():
        declared = [(solver.name, choice) for solver in solvers for choice in solver.tunables.get(name, ())]
        if not declared:
            tunables = {tunable for solver in solvers for tunable in solver.tunables}
            raise value.error(f"params: {unknown('tuning parameter', name, tunables)}")
        matching = [(solver, choice) for solver, choice in declared if _same(choice, value.value)]
        if not matching:
            raise value.expected(f"one of {', '.join(dict.fromkeys(str(choice) for _, choice in declared))}")
        for solver_name, choice in matching:
            params[solver_name][name] = choice
    return params


def _same(choice: Param, written: object) -> bool:
    return choice == written or str(choice).lower() == str(written).lower()


def _does_not_apply(solver: Solver[Any], reason: str) -> Finding:
    return Finding(
        code=Code.NO_SOLVER,
        message=f"the pinned solver {solver.name} does not apply: {reason}",
        subject=solver.name,
        hint="drop the pin, or move this problem to an entry of its own",
    )


def _none_applies(reasons: Mapping[str, str]) -> Finding:
    listed = "; ".join(f"{name}: {reason}" for name, reason in sorted(reasons.items()))
    return Finding(code=Code.NO_SOLVER, message=f"no solver applies ({listed or 'none is installed'})")
