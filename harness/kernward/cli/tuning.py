"""`kernward find`, `tune` and `precompile`: the commands that time solvers and fill the stores."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernward.cli.lines import add_device, add_line, open_session, plain_line, queries_of, seconds, spelled
from kernward.cli.main import Exit, print_json, print_table
from kernward.importing.sources import read_text
from kernward.messages import counted
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.reports.log import Log
from kernward.reports.records import to_record
from kernward.suite.cases import cases_for_line, collect
from kernward.suite.plugins import Registry, load_registry
from kernward.tuning.candidates import none_applies
from kernward.tuning.find import find, precompile
from kernward.tuning.queries import Query, queries_for
from kernward.tuning.results import FindResult, Solution
from kernward.tuning.tune import Tuning, tune_all

TUNE_BUDGET = 60.0


def configure_find(parser: argparse.ArgumentParser) -> None:
    add_line(parser, _add_find_options)


def _add_find_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tune", action="store_true", help="request a search of the solvers' parameters first"
    )


def run_find(args: argparse.Namespace) -> Exit:
    registry = load_registry()
    queries = queries_of(args, registry)
    results = []
    with open_session(registry, args.device) as session:
        for query in queries:
            Log(query.settings).call("find", line=query.line, search=args.tune)
            results.append(find(session, query, search=args.tune))
            if not args.json:
                print("\n" * (len(results) > 1), end="")
                _print_ranking(results[-1])
    if args.json:
        first, *more = to_record(results)
        print_json(**first, more=more)
    return Exit.OK if all(map(_is_sound, results)) else Exit.FOUND


def _is_sound(found: FindResult) -> bool:
    return bool(found.solvers) and not found.failures


def _print_faults(found: FindResult) -> None:
    for failure in found.failures:
        print(f"\n{failure.report}")
        if failure.params:
            print(f"  its tuned parameters, {spelled(failure.params)}, were dropped")
    if not found.solvers and not found.failures:
        print(none_applies(found.skipped))


def _cells(one: Solution) -> tuple[object, ...]:
    time = "-" if one.source == "guess" else f"{one.time_ms or 0:.4g}"
    return one.name, time, one.workspace_bytes, one.source, spelled(one.params)


def _print_ranking(found: FindResult) -> None:
    print(f"{found.key} on {found.device}")
    if found.solvers:
        print_table(
            ("solver", "time (ms)", "workspace (bytes)", "source", "tuned"), map(_cells, found.solvers)
        )
    if found.solvers or found.failures:
        for name, reason in found.skipped.items():
            print(f"not tried: {name}: {reason}")
    _print_faults(found)
    print(f"\nFind took {1000 * found.seconds:.2f} ms, with {counted(found.compiles, 'compile')}")
    rows = [(one.stage, f"{1000 * one.seconds:.2f}", one.detail) for one in found.spent]
    rows += [(stage, f"{1000 * seconds:.2f}", "not counted") for stage, seconds in found.uncounted.items()]
    print_table(("stage", "ms", ""), rows)


def configure_tune(parser: argparse.ArgumentParser) -> None:
    add_line(parser, _add_tune_options)


def _add_tune_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=seconds,
        default=TUNE_BUDGET,
        metavar="SECONDS",
        help=f"for all the line's directions and solvers together (default: {TUNE_BUDGET:g})",
    )
    parser.add_argument("--force", action="store_true", help="search again where parameters are stored")


def run_tune(args: argparse.Namespace) -> Exit:
    registry = load_registry()
    queries = queries_of(args, registry)
    rows = []
    with open_session(registry, args.device, strict=True) as session:
        session.require_writable()
        for tuned in tune_all(session, queries, args.budget, args.force):
            rows.append(row := _row(*tuned))
            if not args.json:
                _print_tuning(row)
    if args.json:
        print_json(device=session.device.model, tunings=rows)
    return Exit.FOUND if any(row["status"] == "failed" for row in rows) else Exit.OK


def _row(query: Query, case: Case, status: str, tuning: Tuning) -> dict[str, Any]:
    return {
        "key": query.key,
        "solver": case.solver,
        "status": status,
        "params": dict(tuning.best.params) if tuning.best else None,
        "time_ms": tuning.best.time_ms if tuning.best else None,
        **{name: value for name, value in to_record(tuning).items() if name != "best"},
    }


def _print_tuning(row: dict[str, Any]) -> None:
    print(f"{row['key']} {row['solver']}: ", end="")
    if row["status"] == "failed":
        print(f"nothing is stored: {row['skipped'] or 'no parameters passed verification'}")
    else:
        print(f"{row['time_ms']:.4g} ms with {spelled(row['params']) or 'its own parameters'}")
    if row["status"] == "stored":
        print("  tuned before; --force searches again")
    elif row["status"] == "tuned":
        before = "" if row["default_ms"] is None else f"{row['default_ms']:.4g} ms untuned; "
        end = "every combination was tried" if row["complete"] else "the budget ran out"
        print(f"  {before}{counted(row['verified'], 'plan')} verified and timed; {end}")
    for one in row["rejected"]:
        print(
            f"  rejected {spelled(one['params']) or 'its own parameters'}: [{one['code']}] {one['message']}"
        )


def configure_precompile(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "configs",
        nargs="+",
        metavar="CONFIG",
        help="a command line in quotes, a file with one on each line, an entry file, or - for standard input",
    )
    add_device(parser)


def run_precompile(args: argparse.Namespace) -> Exit:
    registry = load_registry()
    queries = queries_for([case for config in args.configs for case in _cases(config, registry)], registry)
    if not queries:
        raise KernwardError(f"there is no problem to precompile in {', '.join(args.configs)}")
    results, unfit = [], {}
    with open_session(registry, args.device, strict=True) as session:
        session.require_writable()
        for query in queries:
            entry = query.entry
            if reason := entry.requires.unmet_by(session.device) or "it is check_only" * entry.check_only:
                unfit[query.key] = reason
                if not args.json:
                    print(f"{query.key}: left out: {reason}")
                continue
            results.append(found := precompile(session, query))
            if not args.json:
                _print_precompiled(found)
    if args.json:
        print_json(problems=to_record(results), left_out=unfit)
    return Exit.OK if results and all(map(_is_sound, results)) else Exit.FOUND


def _print_precompiled(found: FindResult) -> None:
    parts = [counted(len(found.solvers), "solver"), counted(found.compiles, "compile")]
    parts += [f"{best.name} wins with {best.time_ms:.4g} ms" for best in found.solvers[:1]]
    print(f"{found.key}: {', '.join(parts)}")
    _print_faults(found)


def _cases(config: str, registry: Registry) -> Iterator[Case]:
    if len(config.split()) > 1 and not os.access(config, os.F_OK):
        yield from cases_for_line(plain_line(config, registry), registry)
    elif config.lower().endswith(".toml"):
        yield from collect(Path(config), registry)
    else:
        for number, line in _lines(read_text(config)):
            try:
                yield from cases_for_line(plain_line(line, registry), registry)
            except KernwardError as error:
                raise KernwardError(f"{config}:{number}: {error}") from None


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Without blank lines and comments, and joined where one ends in a backslash."""
    pending = ""
    for number, line in enumerate([*text.splitlines(), ""], 1):
        pending += f" {line.strip()}"
        if line.rstrip().endswith("\\"):
            pending = pending[:-1]
            continue
        if pending.strip() and not pending.lstrip().startswith("#"):
            yield number, pending.strip()
        pending = ""
