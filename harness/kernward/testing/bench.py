"""What every check works with: one solver on one device, and cases made as a pasted entry would be."""

import tomllib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kernward.model.devices import Device, Target, limits_for, target_for
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Finding
from kernward.model.operations import Operation, Param, Problem, Solver
from kernward.model.results import Result
from kernward.model.settings import Settings
from kernward.reports.text import render_finding, render_result
from kernward.runner.runner import Runner
from kernward.suite.entries import read_entry
from kernward.suite.nodes import Node, NodeError
from kernward.suite.op_cases import op_cases
from kernward.suite.writing import entry_text


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a check came to. One that tried nothing and failed nothing has its reason in `summary`."""

    tried: int = 0
    summary: str = ""
    failures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Probe:
    """A problem to try, and how."""

    problem: Problem
    params: Mapping[str, Param] = field(default_factory=dict)
    check_only: bool = False


@dataclass(frozen=True, kw_only=True)
class Bench:
    runner: Runner
    solver: Solver[Any]
    device: Device | None
    """None where no device of the run suits the solver."""
    settings: Settings
    tiles: tuple[int, ...]
    count: int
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
            cases = op_cases(draft, operation.name, registry)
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
