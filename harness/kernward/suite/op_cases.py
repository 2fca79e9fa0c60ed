"""The cases of an op entry: one for each problem, type, direction and solver."""

import dataclasses
import re
import traceback
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kernward.messages import unknown
from kernward.model.entries import Case, Expectation
from kernward.model.errors import KernwardError, ProblemError
from kernward.model.findings import Code, Finding
from kernward.model.operations import Operation, Param, Problem, Solver
from kernward.model.types import element_type
from kernward.suite.document import MAX_REPORTED
from kernward.suite.entries import Draft
from kernward.suite.keys import CASE_FILTERS, expectation_filters
from kernward.suite.nodes import Node, NodeError
from kernward.suite.plugins import NO_SOLVER, Plugin, Registry, raised
from kernward.suite.settings import PIN, own_name, parse_settings, switched_off

_ID_PART = re.compile(r"[^\s\[\]@\x00-\x1f]+")


@dataclass(frozen=True, slots=True)
class Labelled:
    stem: str
    """`label-dtype-direction`: a case's id, less the entry and the solver."""
    problem: Problem
    cost: float
    terms: float


class _Breach(Exception):
    """An operation answered with something that its interface does not allow."""


def read_dtype(node: Node, operation: Operation[Any]) -> str:
    """The operation's own name for a type, which may be written as an alias such as `fp16`."""
    for dtype in operation.dtypes:
        if _canonical(dtype) == _canonical(node.text()):
            return dtype
    raise node.error(unknown(f"{operation.name} data type", node.text(), operation.dtypes))


def problems_of(draft: Draft, operation: Operation[Any], plugin: Plugin) -> list[Labelled]:
    """Raises an ExceptionGroup of the bad lines."""
    args = draft.table.get("args")
    shared = args.flags() if args else []
    dtypes: Sequence[str | None] = [None]
    if "dtypes" in draft.table:
        dtypes = list(
            dict.fromkeys(read_dtype(item, operation) for item in draft.table["dtypes"].some_items())
        )
    found: dict[str, Labelled] = {}
    errors: list[NodeError] = []
    for line in draft.lines():
        own: list[str] = []
        try:
            own = line.flags()
            if not own and "cases" in draft.table:
                raise line.error("a case is empty")
            for dtype in dtypes:
                _fold(found, operation, shared + own, dtype)
        except NodeError as error:
            errors.append(error)
        except ProblemError as error:
            errors.append(_culprit(error.word, line, own, args).error(str(error), error.word))
        except (Exception, SystemExit) as error:
            cause = str(error) if isinstance(error, _Breach) else f"raised {raised(error)}"
            errors.append(line.error(f"the operation {operation.name} of {plugin} {cause}"))
        if len(errors) > MAX_REPORTED:
            break
    if errors:
        raise ExceptionGroup("bad cases", errors)
    return list(found.values())


def _culprit(word: str | None, line: Node, own: list[str], args: Node | None) -> Node:
    """The case, unless the offending word is only in `args`."""
    if word is None or args is None or word in own:
        return line
    return next((item for item in args.items() if word in item.word().split()), line)


def _canonical(dtype: str) -> str:
    try:
        return element_type(dtype).name
    except KernwardError:
        return dtype.lower()


def _fold(found: dict[str, Labelled], operation: Operation[Any], words: list[str], dtype: str | None) -> None:
    problems = operation.parse(words, dtype)
    if not isinstance(problems, Sequence):
        raise _Breach(f"returned {problems!r} from parse; expected a list of problems")
    if not problems:
        raise ProblemError("the arguments ask for nothing to be run")
    for problem in problems:
        stem = _stem(operation, problem, dtype)
        if (earlier := found.get(stem)) is None:
            found[stem] = Labelled(stem, problem, float(operation.cost(problem)), _terms(operation, problem))
        elif earlier.problem != problem:
            raise _Breach(
                f"gives two problems the id {stem}; its label must tell {earlier.problem} from {problem}"
            )
        elif problem.validate:
            found[stem] = dataclasses.replace(earlier, problem=problem)


def _terms(operation: Operation[Any], problem: Problem) -> float:
    try:
        return float(operation.terms(problem))
    except (Exception, SystemExit):  # The case reports it when it runs, and the file's others still can.
        return 0


def _stem(operation: Operation[Any], problem: object, dtype: str | None) -> str:
    if not isinstance(problem, Problem):
        raise _Breach(f"returned {problem!r} from parse, which is not a kernward.Problem")
    if dtype is not None and problem.dtype != dtype:
        raise _Breach(f"was asked to parse a {dtype} problem, and returned a {problem.dtype} one")
    stem = f"{operation.label(problem)}-{problem.dtype}-{problem.direction}"
    if not _ID_PART.fullmatch(stem) or "::" in stem:
        raise _Breach(f"gives the id {stem!r}; a label or direction cannot hold a space, :: [ ] or @")
    return stem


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
    wanted = (solver for solver in solvers if registry.is_wanted(solver, draft.entry.requires.runtime))
    allowed = tuple(solver for solver in pinned or wanted if solver.name not in off)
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
            terms=item.terms,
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
