"""Dispatch to a subcommand, importing only the one that runs."""

import argparse
import keyword
import os
import sys
from collections.abc import Sequence
from enum import IntEnum
from importlib import import_module

from kernward.messages import unknown
from kernward.model.errors import KernwardError

COMMANDS = {
    "doctor": "launch a kernel on each device and explain what is wrong",
    "devices": "list the OpenCL devices",
    "solvers": "list the installed solvers, or say which apply to a command line",
    "inspect": "print and lint kernels' signatures, or compare two versions",
    "run": "run and verify one command line",
    "import": "make entries from MIOpen's CMake blocks, command lines, logs and keys",
    "trace": "check the OpenCL calls of an unmodified program",
    "find": "time the solvers of a problem and rank them",
    "tune": "search a solver's parameters for the fastest",
    "precompile": "fill the stores for a list of problems",
    "db": "export, import or check the stores",
    "new-solver": "write a solver package that passes at once",
    "shrink": "reduce a failing case to a small entry",
    "merge": "join the results of shards and devices",
    "compare": "compare two runs' results and timings",
}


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
        return _dispatch(words)
    except KernwardError as error:
        print(f"kernward: {error}", file=sys.stderr)
        return Exit.USAGE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has gone. Keep Python from failing again as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.FOUND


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
    module = name.replace("-", "_")
    command = import_module(f"kernward.cli.{module}{'_' * keyword.iskeyword(module)}")
    parser = argparse.ArgumentParser(prog=f"kernward {name}", description=COMMANDS[name])
    command.configure(parser)
    return int(command.run(parser.parse_args(words[1:])))
