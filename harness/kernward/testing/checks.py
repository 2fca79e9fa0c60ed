"""The kit's checks. Each is one pytest item."""

import dataclasses
import functools
import itertools
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from kernward.child import service
from kernward.child.checking import plan_case
from kernward.child.service import Call
from kernward.model.devices import Target
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.operations import Param, Problem
from kernward.model.plans import Plan
from kernward.reports.text import render_finding
from kernward.runner.supervisor import ChildLost
from kernward.suite.op_cases import why_not
from kernward.testing.coverage import coverage_lines
from kernward.testing.problems import USUAL_COUNT, edge_problems, huge_problems, tile_sizes
from kernward.testing.solver import CheckResult, Probe, SolverUnderTest, run_probes

_PROBLEMS_A_VALUE = 4


def check_shapes(tested: SolverUnderTest) -> CheckResult:
    """The author's lines get every family of inputs, and the others one each."""
    own, families = _own_problems(tested), tested.options.families
    drawn = [problem for problem in _problems(tested) if problem not in own]
    probes = [*_in_families(map(Probe, drawn), families)]
    probes += [Probe(problem, family=family) for problem in own for family in families]
    probes.sort(key=lambda probe: tested.operation.cost(probe.problem))
    report = run_probes(tested, probes)
    return dataclasses.replace(report, coverage=tuple(coverage_lines(probes, report.results)))


def check_tunables(tested: SolverUnderTest) -> CheckResult:
    """Every value of every tunable, with the others left to the solver."""
    if not tested.solver.tunables:
        return CheckResult(summary=f"{tested.solver.name} declares no tunables")
    problems = _problems(tested)
    report = run_probes(tested, list(_in_families(_tuned_probes(tested, problems), tested.options.families)))
    if report.failures:
        return report
    ignored = (
        Finding(
            code=Code.SOLVER_ERROR,
            message=f"the tunable {name} has no effect: all its values give the same plans",
            hint=f'read request.params["{name}"] in plan, or drop it from tunables',
        )
        for name, values in tested.solver.tunables.items()
        if len(set(values)) > 1 and not _matters(tested, name, values)
    )
    shown = tuple(render_finding(finding, tested.solver.name) for finding in ignored)
    return dataclasses.replace(report, failures=shown)


def check_plans(tested: SolverUnderTest) -> CheckResult:
    """Two processes, whose sets are ordered differently, plan every problem twice, in opposite orders."""
    problems = _problems(tested)
    probes = [*map(Probe, problems), *_tuned_probes(tested, problems)]
    cases = [tested.case(probe) for probe in probes]
    rounds: list[list[Plan | Finding]] = []
    # Both start at once, and stay for the next solver.
    children = [tested.runner.pool.child(None, {"PYTHONHASHSEED": seed}) for seed in "12"]
    for child, step in zip(children, (1, -1), strict=True):
        call = Call(service.plans, cases[::step], tested.target, tested.settings)
        try:
            rounds += [child.call(call)[::step] for _ in range(2)]
        except ChildLost as lost:
            return CheckResult(failures=(render_finding(lost.finding, tested.solver.name),))
    for probe, *made in zip(probes, *rounds, strict=True):
        if finding := _instability(tested.solver.name, made):
            return CheckResult(failures=(tested.own_failure(probe, finding),))
    return CheckResult(tried=len(probes), summary=f"{tested.solver.name}: {len(probes)} plans are repeatable")


def check_indices(tested: SolverUnderTest) -> CheckResult:
    """A problem past 2^31 elements is declined, or passes its contract check. Nothing is allocated."""
    accepted, declined = huge_problems(
        tested.operation, tested.solver, _problems(tested), tested.options.fixed
    )
    if not accepted and not declined:
        return CheckResult(
            summary=f"no {tested.operation.name} problem with over 2^31 elements could be made"
        )
    # Where no device suits the solver, the contract is still checked, and that is all that is asked here.
    report = run_probes(tested, [Probe(problem, check_only=True) for problem in accepted])
    return dataclasses.replace(
        report, tried=declined + report.tried, summary=f"{report.summary}, {declined} declined"
    )


CHECKS: Mapping[str, Callable[[SolverUnderTest], CheckResult]] = {
    "shapes": check_shapes,
    "tunables": check_tunables,
    "plans": check_plans,
    "indices": check_indices,
}


# The search takes seconds for a narrow solver, and each check asks for it.
_edge_problems = functools.lru_cache(maxsize=8)(edge_problems)


def _problems(tested: SolverUnderTest) -> list[Problem]:
    options, own = tested.options, tuple(_own_problems(tested))
    tiles = tuple(tile_sizes(tested.solver, options.tiles))
    drawn = _edge_problems(
        tested.operation, tested.solver, tiles, tested.settings.seed, options.count, options.fixed, own
    )
    return sorted(dict.fromkeys([*drawn, *own]), key=tested.operation.cost)


def _own_problems(tested: SolverUnderTest) -> list[Problem]:
    """Those of the author's lines that the solver accepts. A line with none would test nothing."""
    own = []
    for line in tested.options.lines:
        lead = f"conformance: the line {shlex.join(line)!r}"
        try:
            problems = tested.operation.parse([*tested.options.fixed, *line], None)
        except KernwardError as error:
            raise KernwardError(f"{lead} is refused: {error}") from None
        answers = {problem: why_not(tested.solver, problem) for problem in problems}
        if not (accepted := [one for one, answer in answers.items() if not isinstance(answer, str)]):
            raise KernwardError(
                f"{lead} is declined by {tested.solver.name}: {next(iter(answers.values()), '')}"
            )
        own += accepted
    return list(dict.fromkeys(own))


def _in_families(probes: Iterable[Probe], families: Sequence[Family]) -> Iterator[Probe]:
    """Each type and direction goes through the families by turns."""
    turns: defaultdict[tuple[str, str], Iterator[Family]] = defaultdict(lambda: itertools.cycle(families))
    for probe in probes:
        yield dataclasses.replace(probe, family=next(turns[probe.problem.dtype, probe.problem.direction]))


def _tuned_probes(tested: SolverUnderTest, problems: Sequence[Problem]) -> Iterator[Probe]:
    """For each value, problems from the smallest to the largest. Each value gets others than the last."""
    settings = [{name: value} for name, values in tested.solver.tunables.items() for value in values]
    step = -(-len(problems) // _PROBLEMS_A_VALUE)
    for number, params in enumerate(settings):
        spread = problems[::-1][number % step :: step]
        yield from (Probe(problem, params) for problem in reversed(spread))


def _matters(tested: SolverUnderTest, name: str, values: Sequence[Param]) -> bool:
    """On any shape, however few are run, and on the nominal GPU too: a CPU may well ignore a parameter."""
    options = dataclasses.replace(tested.options, count=max(tested.options.count, USUAL_COUNT))
    problems = _problems(dataclasses.replace(tested, options=options))
    for problem, target in itertools.product(reversed(problems), (tested.target, Target())):
        cases = (tested.case(Probe(problem, {name: value})) for value in values)
        try:
            plans = {repr(plan_case(case, tested.runner.registry, target, tested.settings)) for case in cases}
        except FindingError:
            continue
        if len(plans) > 1:
            return True
    return False


def _instability(solver: str, made: Sequence[Plan | Finding]) -> Finding | None:
    if faults := [one for one in made if isinstance(one, Finding)]:
        return faults[0]
    for other in made[1:]:
        for place, first, second in _differences(made[0], other, "plan"):
            return Finding(
                code=Code.SOLVER_ERROR,
                message=f"{solver}.plan is not repeatable: {place} was {first}, and then {second}",
                hint="use the request alone: not earlier calls, a clock, chance or the order of a set",
            )
    return None


def _differences(one: object, other: object, place: str) -> Iterator[tuple[str, str, str]]:
    if one == other or repr(one) == repr(other):  # A NaN equals nothing.
        return
    if dataclasses.is_dataclass(one) and type(one) is type(other):
        for name in (field.name for field in dataclasses.fields(one)):
            yield from _differences(getattr(one, name), getattr(other, name), f"{place}.{name}")
    elif isinstance(one, tuple) and isinstance(other, tuple) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from _differences(*pair, f"{place}[{index}]")
    else:
        yield place, f"{one!r:.200}", f"{other!r:.200}"
