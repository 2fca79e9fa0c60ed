"""`kernward precompile`."""

import argparse
import json
import os
from collections.abc import Iterator
from pathlib import Path

from kernward.cli.find import is_sound, print_faults
from kernward.cli.lines import add_device, open_bench, plain_line
from kernward.cli.main import Exit
from kernward.importing.sources import read_text
from kernward.messages import counted
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.reports.records import to_record
from kernward.suite.cases import cases_for_line, collect
from kernward.suite.plugins import Registry, load_registry
from kernward.tuning.find import precompile
from kernward.tuning.queries import queries_for
from kernward.tuning.results import FindResult


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "configs",
        nargs="+",
        metavar="CONFIG",
        help="a command line in quotes, a file with one on each line, an entry file, or - for standard input",
    )
    add_device(parser)


def run(args: argparse.Namespace) -> Exit:
    registry = load_registry()
    queries = queries_for([case for config in args.configs for case in _cases(config, registry)], registry)
    if not queries:
        raise KernwardError(f"there is no problem to precompile in {', '.join(args.configs)}")
    results, unfit = [], {}
    with open_bench(registry, args.device, strict=True) as bench:
        bench.require_writable()
        for query in queries:
            if (
                reason := query.entry.requires.unmet_by(bench.device)
                or "it is check_only" * query.entry.check_only
            ):
                unfit[query.key] = reason
                if not args.json:
                    print(f"{query.key}: left out: {reason}")
                continue
            results.append(found := precompile(bench, query))
            if not args.json:
                _print(found)
    if args.json:
        print(json.dumps({"version": 1, "problems": to_record(results), "left_out": unfit}, indent=2))
    return Exit.OK if results and all(map(is_sound, results)) else Exit.FOUND


def _print(found: FindResult) -> None:
    parts = [counted(len(found.solvers), "solver"), counted(found.compiles, "compile")]
    parts += [f"{best.name} wins with {best.time_ms:.4g} ms" for best in found.solvers[:1]]
    print(f"{found.key}: {', '.join(parts)}")
    print_faults(found)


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
