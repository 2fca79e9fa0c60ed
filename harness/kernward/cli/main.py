"""Dispatch to a subcommand, importing only its module, and the forms of output that all of them share."""

import argparse
import errno
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from importlib import import_module

from kernward.messages import unknown
from kernward.model.errors import KernwardError

COMMANDS = {
    "init": "set up this project: pytest's configuration, a first entry, and a CI pipeline",
    "doctor": "launch a kernel on each device and explain what is wrong",
    "devices": "list the devices and their runtimes",
    "solvers": "list the installed solvers, or say which apply to a command line",
    "inspect": "print and lint kernels' signatures, or compare two versions",
    "run": "run and verify one command line",
    "import": "make entries from MIOpen's CMake blocks, command lines, logs and keys",
    "trace": "check the launches and memory of an unmodified program",
    "find": "time the solvers of a problem and rank them",
    "tune": "search a solver's parameters for the fastest",
    "precompile": "fill the stores for a list of problems",
    "db": "export, import or check the stores",
    "new-solver": "write a solver package that passes at once",
    "shrink": "reduce a failing case to a small entry",
    "merge": "join the results of shards and devices",
    "compare": "compare two runs' results and timings",
}
_MODULES = {
    "doctor": "devices",
    "import": "import_",
    "find": "tuning",
    "tune": "tuning",
    "precompile": "tuning",
    "merge": "results",
    "compare": "results",
}
"""Of the commands whose module has another name."""


class Exit(IntEnum):
    OK = 0
    FOUND = 1
    """The command worked, and found something wrong."""
    USAGE = 2
    """Bad input or a broken set-up."""
    INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        try:
            return _dispatch(words)
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except KernwardError as error:
        print(f"kernward: {error}", file=sys.stderr)
        return Exit.USAGE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        # Keep Python from failing again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno == errno.EPIPE:  # The reader, such as `head`, has gone.
            return Exit.FOUND
        print(f"kernward: cannot write {error.filename or 'the output'}: {error.strerror}", file=sys.stderr)
        return Exit.USAGE


def _dispatch(words: list[str]) -> int:
    if not words or words[0] in ("-h", "--help"):
        listed = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
        print(
            f"usage: kernward COMMAND [--help] ...\n\nA regression test harness for GPU kernels.\n\n{listed}"
        )
        return Exit.OK if words else Exit.USAGE
    name = words[0]
    if name == "--version":
        from importlib.metadata import version

        print(f"kernward {version('kernward')}")
        return Exit.OK
    if name not in COMMANDS:
        raise KernwardError(unknown("command", name, COMMANDS))
    parser, run = load_command(name)
    return int(run(parser.parse_args(words[1:])))


def load_command(name: str) -> tuple[argparse.ArgumentParser, Callable[[argparse.Namespace], int]]:
    stem = name.replace("-", "_")
    module = import_module(f"kernward.cli.{_MODULES.get(name, stem)}")
    parser = argparse.ArgumentParser(prog=f"kernward {name}", description=COMMANDS[name])
    getattr(module, f"configure_{stem}")(parser)
    return parser, getattr(module, f"run_{stem}")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def print_json(**fields: object) -> None:
    """A set is printed as a sorted list."""
    import json

    print(json.dumps({"version": 1, **fields}, indent=2, default=sorted))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that stay one line a row, whatever the terminal's width."""
    lines = [list(map(str, row)) for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def print_toml(text: str) -> None:
    """In UTF-8, as TOML must be, whatever the terminal's encoding."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
