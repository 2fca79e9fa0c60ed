"""The solver under test on one device, and its probes, which run as pasted entries would.

A plan must also use the scratch memory that it asks for: the contract and the guards catch only too little.
"""

import tomllib
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kernward.child import service
from kernward.child.checking import plan_case
from kernward.child.service import Call
from kernward.contract.pointers import integer_arguments
from kernward.model.devices import Device, Target, limits_for, target_for
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.operations import Operation, Param, Problem, Solver
from kernward.model.plans import Launch, Plan, Pointer
from kernward.model.results import Outcome, Result
from kernward.model.settings import Settings
from kernward.model.types import parse_type
from kernward.reports.text import render_finding, render_result
from kernward.runner.runner import Runner
from kernward.suite.entries import read_entry
from kernward.suite.expressions import evaluate
from kernward.suite.families import in_each_family
from kernward.suite.nodes import Node, NodeError
from kernward.suite.op_cases import op_cases
from kernward.suite.smallest import mark_smallest
from kernward.suite.writing import entry_text

_MOST_FAILURES = 3
"""One bug fails many shapes, and a crash or a hang is slow, so a check ends after so many."""
_PAGE = 4096
"""Use is counted in whole pages, so that rows padded to a tile are no waste."""
_SLACK = 2 * _PAGE
"""Room for aligning views."""


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """What a check came to. One that tried nothing and failed nothing has its reason in `summary`."""

    tried: int = 0
    summary: str = ""
    failures: tuple[str, ...] = ()
    results: tuple[Result, ...] = ()
    coverage: tuple[str, ...] = ()


@dataclass(frozen=True)
class Probe:
    """A problem to try, and how."""

    problem: Problem
    params: Mapping[str, Param] = field(default_factory=dict)
    check_only: bool = False
    family: Family = Family.PLAIN


@dataclass(frozen=True, kw_only=True)
class KitOptions:
    """The arguments of `conformance`."""

    tiles: tuple[int, ...]
    count: int
    fixed: tuple[str, ...]
    lines: tuple[tuple[str, ...], ...]
    families: tuple[Family, ...]
    """Empty leaves them to the run."""
    stress: bool


@dataclass(frozen=True, kw_only=True)
class SolverUnderTest:
    runner: Runner
    solver: Solver[Any]
    device: Device | None
    """None where no device of the run suits the solver."""
    settings: Settings
    options: KitOptions
    require_all: bool = False

    @property
    def operation(self) -> Operation[Any]:
        return self.runner.registry.operation(self.solver.op)

    @property
    def target(self) -> Target:
        return target_for(self.device, limits_for(self.device, self.runner.options.limits))

    def entry(self, probe: Probe) -> str:
        """The probe as TOML. Its name seeds its inputs, so a pasted copy gets the same ones."""
        keys = {
            "op": self.operation.name,
            "solvers": [self.solver.name],
            "args": self.operation.format(probe.problem),
            "params": probe.params or None,
            "check_only": probe.check_only or None,
            "inputs": probe.family.value if probe.family is not Family.PLAIN else None,
            "stress": self.options.stress if not probe.check_only else None,
            "env": {"KERNWARD_SEED": str(self.settings.seed)} if self.settings.seed else None,
        }
        return entry_text({"name": f"edge-{zlib.crc32(entry_text(keys).encode()):08x}", **keys}).rstrip()

    def case(self, probe: Probe) -> Case:
        """Read from the entry's text, which also holds the operation's `parse` against its `format`."""
        registry, operation = self.runner.registry, self.operation
        table = tomllib.loads(self.entry(probe))["entry"][0]
        lead = f"{operation.name}.format gives {table['args']!r} for {probe.problem}"
        try:
            draft = read_entry(Node(table), {}, Path("conformance").absolute(), 1, registry)
            cases = in_each_family(op_cases(draft, operation.name, registry))
        except* NodeError as group:
            refusal = str(group.exceptions[0])
        else:
            if (parsed := [case.problem for case in cases]) != [probe.problem]:
                raise KernwardError(f"{lead}, and parse reads that as {', '.join(map(str, parsed))}")
            return cases[0]
        raise KernwardError(f"{lead}, and that is refused: {refusal}")

    def failure(self, probe: Probe, cause: Result) -> str:
        return (
            f"{render_result(cause)}\nTo keep this case, paste it into regressions/:\n\n{self.entry(probe)}"
        )

    def own_failure(self, probe: Probe, cause: Finding) -> str:
        """For what the kit checks and an entry does not."""
        shown = render_finding(cause, self.solver.name)
        return f"{shown}\nOnly the kit checks this. The case, as an entry:\n\n{self.entry(probe)}"


def run_probes(tested: SolverUnderTest, probes: Sequence[Probe]) -> CheckResult:
    """Each cause is shown once, on the first probe that has it."""
    failures: dict[object, str] = {}
    outcomes, skips = Counter[Outcome](), Counter[str]()
    results = []
    for probe, case in zip(probes, mark_smallest([tested.case(one) for one in probes]), strict=True):
        result = tested.runner.run(case, device=tested.device)
        if result.outcome is Outcome.FAILED:
            failures.setdefault(_cause(result.primary), tested.failure(probe, result))
        elif result.outcome is Outcome.NOT_RUN:
            skips[result.reason] += 1
        elif waste := _waste(tested, case, result):
            result = replace(result, outcome=Outcome.FAILED, findings=(waste, *result.findings))
            failures.setdefault(_cause(waste), tested.own_failure(probe, waste))
        results.append(result)
        outcomes[result.outcome] += 1
        if outcomes[Outcome.FAILED] == _MOST_FAILURES:
            break
    left_out = "".join(f"\n  {count} not run: {reason}" for reason, count in skips.most_common())
    if skips and not failures and (skips.total() == len(probes) or tested.require_all):
        lead = "nothing ran" if skips.total() == len(probes) else "--kw-require-all: some cases did not run"
        hint = "choose another device with --kw-device, or check contracts alone with --kw-check-only"
        return CheckResult(
            failures=(f"{lead} for {tested.solver.name}{left_out}\n  hint: {hint}",), results=tuple(results)
        )
    tally = f"{outcomes[Outcome.PASSED]} passed, {outcomes[Outcome.CHECKED]} checked only"
    return CheckResult(
        tried=outcomes.total() - skips.total(),
        summary=f"{tested.solver.name} on {tested.device or 'no device'}: {tally}{left_out}",
        failures=tuple(failures.values()),
        results=tuple(results),
    )


def _cause(finding: Finding | None) -> object:
    return finding and (finding.code, finding.kernel, finding.subject)


def _waste(tested: SolverUnderTest, case: Case, result: Result) -> Finding | None:
    runner, written = tested.runner, {}
    try:
        _, plan = plan_case(case, runner.registry, tested.target, tested.settings)
        if plan.scratch and result.outcome is Outcome.PASSED:
            call = Call(service.scratch_written, runner.job(case, tested.device), _PAGE)
            written = runner.pool.child(tested.device).call(call)
    except FindingError as error:
        return error.finding
    return next(_check_workspace(plan, written), None)


def _check_workspace(plan: Plan, written: Mapping[str, int]) -> Iterator[Finding]:
    """`written` has the bytes of each buffer that a run changed, in whole pages. Empty without a run."""
    for buffer in plan.scratch:
        asked = buffer.nbytes
        reach = max((end for launch in plan.launches for end in _ends(launch, buffer.name, asked)), default=0)
        changed = written.get(buffer.name, asked)
        if not reach:
            cause = "no launch is given it"
        elif not changed:
            cause = "nothing writes to it"
        elif asked > 2 * reach + _SLACK:
            cause = f"the launches' declared extents end at byte {reach:,}"
        elif asked > 2 * changed + _SLACK:
            cause = f"at most {changed:,} are written"
        else:
            continue
        yield Finding(
            code=Code.BUFFER_SIZE,
            message=f"the plan asks for {asked:,} bytes of {buffer.name}, and {cause}",
            subject=buffer.name,
            hint="ask for what this problem needs: every caller has to allocate it",
        )


def _ends(launch: Launch, buffer: str, size: int) -> Iterator[int]:
    """How far into the buffer each argument may reach. The launch has passed its contract check."""
    declared = launch.kernel.args or ()
    integers = integer_arguments(launch)
    for index, value in enumerate(launch.args):
        if not isinstance(value, Pointer) or value.buffer != buffer:
            continue
        if declared and (extent := declared[index].extent) is not None:
            yield value.offset + evaluate(extent, integers) * parse_type(declared[index].type).element_size
        else:
            yield size if value.bytes is None else value.offset + value.bytes
