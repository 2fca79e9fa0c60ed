"""`kernward db export | import | check`."""

import argparse
import sys
import textwrap
from dataclasses import asdict
from pathlib import Path

from kernward.cli.lines import add_device, open_session
from kernward.cli.main import Exit, add_json, print_json, print_table
from kernward.stores.database import stored_targets
from kernward.suite.plugins import load_registry
from kernward.tuning.archive import STORES, Contents, export_stores, import_stores
from kernward.tuning.audit import audit, prune


def configure_db(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    export = actions.add_parser("export", help="write the stores to one file")
    export.add_argument("--target", action="append", default=[], help="only this one; repeatable")
    for one in (export, actions.add_parser("import", help="add an exported file's records to the stores")):
        one.add_argument("file", type=Path, metavar="FILE")
        add_json(one)
    check = actions.add_parser("check", help="verify the tuned records, and report what a winner lacks")
    check.add_argument(
        "--strict", action="store_true", help="also fail for an untuned winner, or empty stores"
    )
    check.add_argument("--prune", action="store_true", help="delete the stale and the failed records")
    add_device(check)


def run_db(args: argparse.Namespace) -> Exit:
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
        print_json(targets=counts)
    else:
        print_table(("target", *STORES), [(target, *counted.values()) for target, counted in counts.items()])


def _check(args: argparse.Namespace) -> Exit:
    checks = []
    with open_session(load_registry(), args.device, strict=True) as session:
        for check in audit(session):
            checks.append(check)
            if args.prune:
                prune(session, check)
            if not args.json:
                summary, _, more = check.detail.partition("\n")
                subject = " ".join(filter(None, (f"{check.store}:", check.key, check.solver)))
                print(f"{check.status:<10}{subject}  {summary}\n{textwrap.indent(more, ' ' * 10)}".rstrip())
    statuses = [check.status for check in checks]
    if args.json:
        print_json(target=session.target, records=list(map(asdict, checks)))
    else:
        counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
        print(f"{session.target}: {counts or 'no records'}")
    if not statuses:
        if others := [target for target in stored_targets() if target != session.target]:
            print(f"kernward: the stores of {', '.join(others)} do not serve this device", file=sys.stderr)
        return Exit.FOUND if args.strict else Exit.OK
    return Exit.FOUND if set(statuses) - ({"ok"} if args.strict else {"ok", "untuned"}) else Exit.OK
