"""`kernward tune`."""

import argparse
import json
import time
from collections.abc import Iterator, Sequence
from typing import Any

from kernward.cli.find import spelled
from kernward.cli.lines import add_line, open_bench, queries_of, seconds
from kernward.cli.main import Exit
from kernward.messages import counted
from kernward.model.errors import KernwardError
from kernward.reports.records import to_record
from kernward.suite.plugins import load_registry
from kernward.tuning.candidates import Candidate, candidates, failure_of, left_out
from kernward.tuning.queries import Query
from kernward.tuning.session import FindSession
from kernward.tuning.tune import Tuning, tune

DEFAULT_BUDGET = 60.0


def configure(parser: argparse.ArgumentParser) -> None:
    add_line(parser, _add_options)


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--budget",
        type=seconds,
        default=DEFAULT_BUDGET,
        metavar="SECONDS",
        help=f"for all the line's directions and solvers together (default: {DEFAULT_BUDGET:g})",
    )
    parser.add_argument("--force", action="store_true", help="search again where parameters are stored")


def run(args: argparse.Namespace) -> Exit:
    registry = load_registry()
    queries = queries_of(args, registry)
    rows = []
    with open_bench(registry, args.device, strict=True) as bench:
        bench.require_writable()
        for row in _tunings(bench, queries, args.budget, args.force):
            rows.append(row)
            if not args.json:
                _print(row)
    if args.json:
        print(json.dumps({"version": 1, "device": bench.device.model, "tunings": rows}, indent=2))
    return Exit.FOUND if any(row["status"] == "failed" for row in rows) else Exit.OK


def _tunings(
    bench: FindSession, queries: Sequence[Query], budget: float, force: bool
) -> Iterator[dict[str, Any]]:
    level = queries[0].settings.find_enforce
    if level == "db_clean":
        raise KernwardError("the enforce level is db_clean, which drops parameters; unset it to tune")
    force = force or level.endswith("db_update")
    work = [
        (query, one)
        for query in queries
        for one in candidates(bench, query)
        if bench.registry.solver(one.case.solver).tunables
    ]
    if not work:
        reasons = {case.solver: "it declares no parameters" for case in queries[0].cases} | left_out(
            bench, queries[0]
        )
        raise KernwardError(
            "there is nothing to tune" + "".join(f"\n  {name}: {why}" for name, why in reasons.items())
        )
    left = sum(force or not one.tuning for _, one in work)
    if left:
        bench.start(queries[0])
    deadline = time.monotonic() + budget
    for query, one in work:
        if one.case.finding:
            rejected = (failure_of(one.case, [one.case.finding]),)
            yield _row(query, one, "failed", Tuning(best=None, rejected=rejected))
        elif one.tuning and not force:
            yield _row(query, one, "stored", Tuning(best=one.tuning))
        else:
            # What one solver leaves of its share goes to the others.
            tuning = tune(bench, query, one.case, (deadline - time.monotonic()) / left)
            left -= 1
            yield _row(query, one, "tuned" if tuning.best else "failed", tuning)


def _row(query: Query, candidate: Candidate, status: str, tuning: Tuning) -> dict[str, Any]:
    return {
        "key": query.key,
        "solver": candidate.case.solver,
        "status": status,
        "params": dict(tuning.best.params) if tuning.best else None,
        "time_ms": tuning.best.time_ms if tuning.best else None,
        **{name: value for name, value in to_record(tuning).items() if name != "best"},
    }


def _print(row: dict[str, Any]) -> None:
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
