"""`kernward import`: entries on stdout, and what could not be carried over on stderr."""

import argparse
import sys
from dataclasses import replace

from kernward.cli.main import Exit, print_toml
from kernward.formats.errors import printable
from kernward.importing.entries import Conversion, command_entries, file_text, op_entries
from kernward.importing.found import Found, Invocation, LeftOut
from kernward.importing.sources import STDIN, find_cases, read_text
from kernward.messages import counted
from kernward.model.errors import KernwardError
from kernward.suite.plugins import load_registry


def configure_import(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a text file, or - for the standard input")
    parser.add_argument(
        "--as-command", action="store_true", help="keep the original programs and their whole env"
    )
    parser.add_argument(
        "--programs",
        metavar="FOLDER",
        help="with --as-command: where the programs are; a relative path starts at the entry file",
    )


def run_import(args: argparse.Namespace) -> Exit:
    if args.programs and not args.as_command:
        raise KernwardError("--programs goes with --as-command")
    registry = load_registry()
    paths = {STDIN if path == "-" else path: path for path in args.files}
    by_file = {
        name: find_cases(read_text(path), name, registry.operations, on_disk=path != "-")
        for name, path in paths.items()
    }
    found: list[Found] = [one for listed in by_file.values() for one in listed]
    runs = [one for one in found if isinstance(one, Invocation)]
    conversion = (
        command_entries(runs, registry, args.programs) if args.as_command else op_entries(runs, registry)
    )
    left_out = [*(one for one in found if isinstance(one, LeftOut)), *conversion.left_out]
    files = list(dict.fromkeys(one.place.file for one in found))
    left_out.sort(key=lambda one: (files.index(one.place.file), one.place.line))
    for one in left_out:
        kind = "not carried over" if one.partly else "not imported" if one.lost else "note"
        _say(f"{one.place}: {kind}: {' '.join(one.reason.split())}")
    comments = [f"not carried over from {one.place}: {one.reason}" for one in left_out if one.commented]
    conversion = replace(conversion, comments=[*conversion.comments, *comments])
    lost = len({(one.place, one.commented and one.reason) for one in left_out if one.lost and not one.partly})
    gaps = sum(one.partly for one in left_out)
    empty = [name for name, listed in by_file.items() if not listed]
    if not conversion.entries and not lost:
        raise KernwardError(
            printable(f"no case in {', '.join(paths)}: expected add_test or add_custom_test blocks, ")
            + "test_conv2d or MIOpenDriver lines, MIOPEN_ENABLE_LOGGING output, or database keys"
        )
    for name in empty:
        _say(f"{name}: note: it has no case")
    if conversion.entries:
        print_toml(file_text(conversion))
    _say(_summary(conversion, lost, gaps))
    return Exit.FOUND if lost or gaps else Exit.OK


def _summary(conversion: Conversion, lost: int, gaps: int) -> str:
    entries, lines = len(conversion.entries), sum(len(entry.cases) or 1 for entry in conversion.entries)
    parts = [f"{counted(lines, 'line')} in {entries} {'entry' if entries == 1 else 'entries'}"]
    parts += [f"{counted(conversion.folded, 'duplicate')} folded"] * bool(conversion.folded)
    parts += [f"{counted(lost, 'line')} not imported"] * bool(lost)
    parts += [f"{counted(gaps, 'detail')} not carried over"] * bool(gaps)
    return f"kernward: {', '.join(parts)}"


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr)
