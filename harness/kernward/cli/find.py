"""`kernward find`."""

import argparse
import json
from collections.abc import Mapping

from kernward.cli.lines import add_line, open_bench, queries_of
from kernward.cli.main import Exit
from kernward.cli.tables import print_table
from kernward.messages import counted
from kernward.model.operations import Param
from kernward.reports.log import Log
from kernward.reports.records import to_record
from kernward.suite.plugins import load_registry
from kernward.tuning.candidates import none_applies
from kernward.tuning.find import find
from kernward.tuning.results import FindResult


def configure(parser: argparse.ArgumentParser) -> None:
    add_line(parser, _add_options)


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tune", action="store_true", help="request a search of the solvers' parameters first"
    )


def run(args: argparse.Namespace) -> Exit:
    registry = load_registry()
    queries = queries_of(args, registry)
    results = []
    with open_bench(registry, args.device) as bench:
        for query in queries:
            Log(query.settings).call("find", line=query.line, search=args.tune)
            results.append(find(bench, query, search=args.tune))
            if not args.json:
                print("\n" * (len(results) > 1), end="")
                _print(results[-1])
    if args.json:
        first, *more = to_record(results)
        print(json.dumps({"version": 1, **first, "more": more}, indent=2))
    return Exit.OK if all(map(is_sound, results)) else Exit.FOUND


def is_sound(found: FindResult) -> bool:
    return bool(found.solvers) and not found.failures


def print_faults(found: FindResult) -> None:
    for failure in found.failures:
        print(f"\n{failure.report}")
        if failure.params:
            print(f"  its tuned parameters, {spelled(failure.params)}, were dropped")
    if not found.solvers and not found.failures:
        print(none_applies(found.skipped))


def spelled(params: Mapping[str, Param]) -> str:
    return " ".join(f"{name}={value}" for name, value in params.items())


def _print(found: FindResult) -> None:
    print(f"{found.key} on {found.device}")
    if found.solvers:
        print_table(
            ("solver", "time (ms)", "workspace (bytes)", "source", "tuned"),
            [
                (
                    one.name,
                    f"{one.time_ms or 0:.4g}" if one.source != "guess" else "-",
                    one.workspace_bytes,
                    one.source,
                    spelled(one.params),
                )
                for one in found.solvers
            ],
        )
    if found.solvers or found.failures:
        for name, reason in found.skipped.items():
            print(f"not tried: {name}: {reason}")
    print_faults(found)
    print(f"\nFind took {1000 * found.seconds:.2f} ms, with {counted(found.compiles, 'compile')}")
    rows = [(one.stage, f"{1000 * one.seconds:.2f}", one.detail) for one in found.spent]
    rows += [(stage, f"{1000 * seconds:.2f}", "not counted") for stage, seconds in found.uncounted.items()]
    print_table(("stage", "ms", ""), rows)
