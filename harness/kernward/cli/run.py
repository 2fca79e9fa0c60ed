"""`kernward run`: one line goes the way of an entry, through each solver that applies."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernward.cli.lines import add_line, line_of, open_session, spelled
from kernward.cli.main import Exit, print_json
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.results import Outcome, Result
from kernward.reports.records import to_record
from kernward.reports.text import render_result
from kernward.suite.cases import cases_for_line
from kernward.suite.nodes import Node, NodeError
from kernward.suite.op_cases import read_params
from kernward.suite.plugins import Registry, load_registry
from kernward.suite.settings import case_settings, switched_off
from kernward.tuning.candidates import candidates
from kernward.tuning.queries import query_for
from kernward.tuning.session import FindSession


def configure_run(parser: argparse.ArgumentParser) -> None:
    add_line(parser, _add_options)


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--param",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a tuning parameter; implies --untuned",
    )
    parser.add_argument("--untuned", action="store_true", help="ignore the perf-db, as an entry does")


def run_run(args: argparse.Namespace) -> Exit:
    registry = load_registry()
    cases = cases_for_line(line_of(args, registry), registry, args.op)
    cases = [replace(case, entry=replace(case.entry, timeout=args.timeout)) for case in cases]
    cases = _with_params(_chosen(cases, args.solver, registry), args.param, registry)
    results, records = [], []
    with open_session(registry, args.device) as session:
        session.prove()
        for case in cases if args.untuned or args.param else _tuned(session, cases):
            result = session.runner.run(case)
            results.append(result)
            records.append(to_record(result) | {"params": dict(case.params)})
            if result.output:
                print(result.output, file=sys.stderr)
            if not args.json:
                _print(result, case)
    outcomes = [result.outcome for result in results]
    # A direction that no solver ran is no success, though a solver for another device may stay out.
    unrun = {one.direction for one in results} - {
        one.direction for one in results if one.outcome is not Outcome.NOT_RUN
    }
    if args.json:
        print_json(results=records)
    else:
        counts = ", ".join(f"{outcomes.count(one)} {one}" for one in Outcome if one in outcomes)
        print(f"{session.device}: {counts}" + f"; nothing ran for {', '.join(sorted(unrun))}" * bool(unrun))
    return Exit.FOUND if Outcome.FAILED in outcomes or unrun else Exit.OK


def _chosen(cases: Sequence[Case], solvers: Sequence[str], registry: Registry) -> list[Case]:
    """Those that `--solver`, or else the shell's pin, and the family switches leave."""
    settings = case_settings(os.environ, cases[0].entry.env, registry)
    pins = tuple(registry.solver(name).name for name in solvers or settings.only_solvers)
    settings = replace(settings, only_solvers=pins)
    kept = [
        case for case in cases if not (case.solver and switched_off(settings, registry.solver(case.solver)))
    ]
    for case in cases:
        if all(one.problem != case.problem for one in kept):
            reasons = query_for(case, registry, pins).passed_over
            named = "".join(
                f"\n  {name}: {why}" for name, why in reasons.items() if name in (pins or reasons)
            )
            directions = ", ".join(dict.fromkeys(one.problem.direction for one in kept if one.problem))
            hint = f"\nThere is one for {directions}: ask for that alone, as with -F" * bool(directions)
            line = query_for(case, registry).line
            raise KernwardError(f"[no-solver] no solver is left for {line}{named}{hint}")
    return kept


def _with_params(cases: Sequence[Case], written: Sequence[str], registry: Registry) -> list[Case]:
    if stray := [text for text in written if "=" not in text]:
        raise KernwardError(f"--param takes NAME=VALUE, not {stray[0]!r}")
    solvers = [registry.solver(name) for name in dict.fromkeys(case.solver for case in cases) if name]
    try:
        params = read_params(Node(dict(text.split("=", 1) for text in written), ("--param",)), solvers)
    except NodeError as error:
        raise KernwardError(str(error)) from None
    return [replace(case, params=params.get(case.solver, {})) for case in cases]


def _tuned(session: FindSession, cases: Sequence[Case]) -> Iterator[Case]:
    for case in cases:
        if case.solver:
            query = query_for(case, session.registry, [case.solver])
            if case.solver in session.perf_db.get(query.key) and (listed := candidates(session, query)):
                case = replace(case, params=listed[0].case.params)
        yield case


def _print(result: Result, case: Case) -> None:
    failed = result.outcome is Outcome.FAILED
    remarks = [spelled(case.params), *(() if failed else (result.reason, *result.notes))]
    remarks += ["verified"] * (result.verified and not failed)
    print(
        f"{result.outcome:<8} {result.direction} {result.solver}  {'; '.join(filter(None, remarks))}".rstrip()
    )
    if failed or result.findings:
        print(render_result(result))
