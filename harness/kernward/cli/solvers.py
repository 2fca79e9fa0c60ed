"""`kernward solvers`."""

import argparse
import itertools
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any

from kernward.cli.lines import add_words, line_of
from kernward.cli.main import Exit, add_json, print_json, print_table
from kernward.messages import in_units
from kernward.model.devices import Requires
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Finding, FindingError
from kernward.model.operations import Problem, Request, Solver
from kernward.model.settings import Settings
from kernward.reports.text import headline
from kernward.suite.blame import blame
from kernward.suite.cases import cases_for_line
from kernward.suite.op_cases import why_not
from kernward.suite.plugins import Registry, load_registry
from kernward.suite.settings import case_settings, parse_settings, switched_off

_SAMPLE_SIZES = ((1, 2, 3), (16, 64), (32, 256))

Row = dict[str, Any]


def configure_solvers(parser: argparse.ArgumentParser) -> None:
    add_words(parser, add_json)
    parser.usage = "%(prog)s [options] [LINE]"


def run_solvers(args: argparse.Namespace) -> Exit:
    registry = load_registry()
    if args.words:
        rows = list(_verdicts(cases_for_line(line_of(args, registry), registry, args.op), registry))
    else:
        rows = list(_installed(registry))
    if args.json:
        print_json(solvers=rows)
    elif args.words:
        _print_verdicts(rows, registry)
    else:
        _print_installed(rows, registry)
    return Exit.FOUND if any(row["error"] for row in rows) else Exit.OK


def _installed(registry: Registry) -> Iterator[Row]:
    """A solver does not list its kernels, so they are those of its plans for the operation's edge cases."""
    settings = parse_settings(os.environ, registry)
    for name, operation in registry.operations.items():
        try:
            with blame(f"{name}.edge_cases"):
                samples = [one for sizes in _SAMPLE_SIZES for one in operation.edge_cases(0, sizes)]
        except FindingError as error:
            raise KernwardError(f"{registry.operation_plugins[name]}: {error.finding.message}") from None
        for solver in registry.solvers_for(name):
            yield _identity(solver, registry) | _survey(solver, samples, settings)


def _verdicts(cases: Sequence[Case], registry: Registry) -> Iterator[Row]:
    entry = cases[0].entry
    assert entry.op
    settings = case_settings(os.environ, entry.env, registry)
    for problem in dict.fromkeys(case.problem for case in cases if case.problem):
        line = registry.operation(entry.op).format(problem)
        about = {"problem": line, "dtype": problem.dtype, "direction": problem.direction}
        for solver in registry.solvers_for(entry.op):
            reason = switched_off(settings, solver)
            found = _survey(solver, [] if reason else [problem], settings)
            if not reason and not found["error"]:
                reason = solver.why_not(problem)
            verdict = {"applies": not reason and not found["error"], "reason": reason}
            yield _identity(solver, registry) | about | verdict | found


def _identity(solver: Solver[Any], registry: Registry) -> Row:
    return {
        "name": solver.name,
        "op": solver.op,
        "family": solver.family,
        **asdict(registry.origin(solver.name)),
        "requires": {key: value for key, value in asdict(solver.requires).items() if value},
        "tunables": {name: list(values) for name, values in solver.tunables.items()},
    }


def _survey(solver: Solver[Any], problems: Iterable[Problem], settings: Settings) -> Row:
    """The kernels of its plans for a nominal GPU, and the first fault."""
    kernels: dict[str, list[str]] = {}
    fault = None
    try:
        for problem in problems:
            if _applies(solver, problem):
                with blame(f"{solver.name}.plan"):
                    for launch in solver.plan(Request(problem=problem, settings=settings)).launches:
                        kernels.setdefault(launch.kernel.name, list(map(str, launch.kernel.files)))
    except FindingError as error:
        fault = headline(error.finding) + f" ({error.finding.place})" * bool(error.finding.place)
    return {"kernels": [{"name": name, "files": kernels[name]} for name in sorted(kernels)], "error": fault}


def _applies(solver: Solver[Any], problem: Problem) -> bool:
    answer = why_not(solver, problem)
    if isinstance(answer, Finding):
        raise FindingError(answer)
    return answer is None


def _print_installed(rows: Sequence[Row], registry: Registry) -> None:
    plain = ("name", "op", "family", "package", "version")
    print_table(
        (*plain, "needs", "kernels"),
        [
            (
                *(row[key] or "-" for key in plain),
                _needs(registry.solver(row["name"]).requires) or "-",
                row["error"] or _kernel_names(row) or "unknown; give a LINE",
            )
            for row in rows
        ],
    )


def _print_verdicts(rows: Sequence[Row], registry: Registry) -> None:
    if not rows:
        print("no solver is installed for this line's operation")
    for number, (line, own) in enumerate(itertools.groupby(rows, lambda row: row["problem"])):
        listed = list(own)
        print("\n" * bool(number) + f"{listed[0]['direction']}, {listed[0]['dtype']}: {shlex.quote(line)}")
        print_table(
            ("name", "package", "version", "applies", "why"),
            [
                (
                    *(row["name"], row["package"], row["version"] or "-"),
                    *_verdict(row, _needs(registry.solver(row["name"]).requires)),
                )
                for row in listed
            ],
        )


def _verdict(row: Row, needs: str) -> tuple[str, str]:
    if not row["applies"]:
        return ("broken", row["error"]) if row["error"] else ("no", row["reason"])
    return "yes", f"it launches {_kernel_names(row) or 'no kernel'}" + f"; needs {needs}" * bool(needs)


def _kernel_names(row: Row) -> str:
    return ", ".join(kernel["name"] for kernel in row["kernels"])


def _needs(requires: Requires) -> str:
    either = (" or ".join(names) for names in (requires.vendor, requires.arch, requires.runtime))
    memory = in_units(requires.memory) if requires.memory else ""
    return ", ".join(filter(None, (requires.type, *either, *requires.extensions, memory, *requires.labels)))
