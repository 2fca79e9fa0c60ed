"""What the commands that take a problem's command line share: its arguments, its reading and its device."""

import argparse
import math
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

from kernward.cli.main import add_json
from kernward.importing.entries import carry
from kernward.importing.found import DRIVER, Invocation
from kernward.importing.sources import find_cases
from kernward.model.errors import KernwardError
from kernward.model.operations import Param
from kernward.runner.discovery import discover, select
from kernward.runner.runner import Runner
from kernward.suite.cases import cases_for_line
from kernward.suite.plugins import Registry
from kernward.tuning.queries import Query, queries_for_line
from kernward.tuning.session import FindSession, lost_child_as_error

AddOptions = Callable[[argparse.ArgumentParser], None]


def seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", metavar="SPEC", help="as --kw-device; the first that matches is used")
    add_json(parser)


def add_words(parser: argparse.ArgumentParser, add_options: AddOptions) -> None:
    """LINE may be in quotes or not, and the command's own options may stand on either side of it."""
    trailing = argparse.ArgumentParser(prog=parser.prog, add_help=False, allow_abbrev=False)
    for one in (parser, trailing):
        add_options(one)
        one.add_argument("--op", help="the operation, where the line does not name it")
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="LINE", help="a command line, as pasted")
    parser.set_defaults(trailing=trailing)
    parser.usage = "%(prog)s [options] LINE"


def add_line(parser: argparse.ArgumentParser, add_options: AddOptions) -> None:
    """For the commands that run a line's solvers."""

    def add_all(one: argparse.ArgumentParser) -> None:
        add_options(one)
        one.add_argument(
            "--solver",
            action="extend",
            type=lambda listed: listed.split(","),
            default=[],
            metavar="NAME",
            help="only these; repeatable",
        )
        one.add_argument(
            "--timeout", type=seconds, metavar="SECONDS", help="for one solver's run (default: 300)"
        )
        add_device(one)

    add_words(parser, add_all)


def queries_of(args: argparse.Namespace, registry: Registry) -> list[Query]:
    queries = queries_for_line(line_of(args, registry), registry, args.op, args.solver)
    return [replace(query, entry=replace(query.entry, timeout=args.timeout)) for query in queries]


def line_of(args: argparse.Namespace, registry: Registry) -> str:
    """The plain line. The options that followed it go into `args`."""
    words = [word for word in args.trailing.parse_known_args(args.words, args)[1] if word != "--"]
    if not words:
        raise KernwardError(
            'no command line is given; try one such as "conv -n 2 -c 8 -H 14 -W 14 -k 8 -F 1"'
        )
    if len(words) > 1 and " " in words[0].strip():
        raise KernwardError(f"{words[1]!r} is no option, and stands outside the quoted line")
    return plain_line(words[0] if len(words) == 1 else shlex.join(words), registry, args.op)


def plain_line(text: str, registry: Registry, op: str | None = None) -> str:
    """Without the prompt, log prefix or quotes that it was pasted with. Raises KernwardError if it is bad."""
    try:
        cases_for_line(text, registry, op)
    except KernwardError:
        found = find_cases(text, "the line", registry.operations)
        run = found[0] if len(found) == 1 else None
        if not isinstance(run, Invocation) or not run.stem.startswith((DRIVER.lower(), "test_")):
            raise
        carried = carry(run, registry)
        # Only MIOpen's variables are expected to name what is not here. Any other is the user's own.
        if not all(note.startswith("MIOPEN_") for note in carried.dropped):
            raise
        for note in carried.dropped:
            print(f"kernward: left out {note}", file=sys.stderr)
        return " ".join([*(f"{name}={shlex.quote(value)}" for name, value in carried.env), carried.line])
    return text


def spelled(params: Mapping[str, Param]) -> str:
    return " ".join(f"{name}={value}" for name, value in params.items())


@contextmanager
def open_session(registry: Registry, spec: str | None, *, strict: bool = False) -> Iterator[FindSession]:
    device = select(discover(keep=True), [] if spec is None else [spec])[0]
    with Runner([device], registry) as runner, lost_child_as_error():
        yield FindSession(runner, device, strict=strict)
