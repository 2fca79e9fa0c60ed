"""`kernward db export | import | check`."""

import argparse
import json
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

from kernward.cli.lines import add_device, open_bench
from kernward.cli.main import Exit
from kernward.cli.tables import print_table
from kernward.stores.database import stored_targets
from kernward.suite.plugins import load_registry
from kernward.tuning.archive import STORES, Contents, export_stores, import_stores
from kernward.tuning.audit import Verdict, audit
from kernward.tuning.session import FindSession
from kernward.tuning.stores import FIND


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    export = actions.add_parser("export", help="write the stores to one file")
    export.add_argument("--target", action="append", default=[], help="only this one; repeatable")
    for one in (export, actions.add_parser("import", help="add an exported file's records to the stores")):
        one.add_argument("file", type=Path, metavar="FILE")
        one.add_argument("--json", action="store_true", help="print JSON")
    check = actions.add_parser("check", help="verify the tuned records, and report what a winner lacks")
    check.add_argument(
        "--strict", action="store_true", help="also fail for an untuned winner, or empty stores"
    )
    check.add_argument("--prune", action="store_true", help="delete the stale and the failed records")
    add_device(check)


def run(args: argparse.Namespace) -> Exit:
    if args.action == "check":
        return _check(args)
    contents = export_stores(args.file, args.target) if args.action == "export" else import_stores(args.file)
    _print_counts(contents, args.json)
    return Exit.OK


def _print_counts(contents: Contents, as_json: bool) -> None:
    counts = {
        target: {name: len(stores.get(name, ())) for name in STORES} for target, stores in contents.items()
    }
    if as_json:
        print(json.dumps({"version": 1, "targets": counts}, indent=2))
    else:
        print_table(("target", *STORES), [(target, *counted.values()) for target, counted in counts.items()])


def _check(args: argparse.Namespace) -> Exit:
    verdicts = []
    with open_bench(load_registry(), args.device, strict=True) as bench:
        for verdict in audit(bench):
            verdicts.append(verdict)
            if args.prune:
                _prune(bench, verdict)
            if not args.json:
                summary, _, more = verdict.detail.partition("\n")
                subject = " ".join(filter(None, (f"{verdict.store}:", verdict.key, verdict.solver)))
                print(f"{verdict.status:<10}{subject}  {summary}\n{textwrap.indent(more, ' ' * 10)}".rstrip())
    statuses = [verdict.status for verdict in verdicts]
    if args.json:
        print(
            json.dumps(
                {"version": 1, "target": bench.target, "records": list(map(asdict, verdicts))}, indent=2
            )
        )
    else:
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        print(f"{bench.target}: {counts or 'no records'}")
    if not statuses:
        if others := [target for target in stored_targets() if target != bench.target]:
            print(f"kernward: the stores of {', '.join(others)} do not serve this device", file=sys.stderr)
        return Exit.FOUND if args.strict else Exit.OK
    return Exit.FOUND if set(statuses) - ({"ok"} if args.strict else {"ok", "untuned"}) else Exit.OK


def _prune(bench: FindSession, verdict: Verdict) -> None:
    if verdict.status in ("stale", "failed"):
        (bench.find_db if verdict.store == FIND else bench.perf_db).delete(verdict.key, verdict.solver)
