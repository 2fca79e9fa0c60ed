"""`kernward shrink`: progress on stderr, and the entry alone on stdout."""

import argparse
import math
import os
import sys
from collections.abc import Sequence

from kernward.cli.main import Exit
from kernward.cli.restating import find_case
from kernward.cli.shrinking import Shrinker
from kernward.commands.step import observe_command
from kernward.formats.errors import printable
from kernward.formats.options import split_words
from kernward.model.devices import Limits
from kernward.model.errors import KernwardError
from kernward.runner.discovery import chosen_devices
from kernward.runner.runner import Runner, RunOptions
from kernward.suite.limits import named_limits
from kernward.suite.plugins import Registry, load_registry
from kernward.suite.settings import is_setting, parse_settings
from kernward.tuning.budget import check_find_budget

DEFAULT_BUDGET = 300.0


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "case",
        nargs="+",
        metavar="CASE_ID",
        help="FILE::CASE, a case's name, or a failure's `reproduce` line",
    )
    add(
        "--budget",
        type=float,
        default=DEFAULT_BUDGET,
        metavar="SECONDS",
        help="for the search (default: 300)",
    )
    add(
        "--device",
        "--kw-device",
        action="append",
        metavar="SPEC",
        help="gpu, cpu, an index or part of a name",
    )
    add("--check-only", "--kw-check-only", action="store_true", help="check contracts, and launch nothing")
    add("--limits", "--kw-limits", metavar="NAME", help="hold launches to a real GPU's limits")
    add("--sanitize", "--kw-sanitize", action="store_true", help="run under Oclgrind")
    # These only select cases or judge whole runs, and a `reproduce` line may have them.
    add("--kw-stage", "--kw-reruns", "--kw-nodes", "--kw-baseline", "--kw-threshold", help=argparse.SUPPRESS)
    add("--kw-each-device", action="store_true", help=argparse.SUPPRESS)
    parser.set_defaults(parser=parser)


def run(args: argparse.Namespace) -> Exit:
    if len(args.case) == 1 and "pytest " in args.case[0]:
        try:
            args = args.parser.parse_args(split_words(args.case[0]), args)
        except KernwardError as error:
            raise KernwardError(f"the pasted line has {error}") from None
    elif args.case[0].startswith("FAILED "):  # A line of pytest's short summary.
        args.case = [args.case[0].removeprefix("FAILED ").partition(" - ")[0]]
    if not 0 < args.budget < math.inf:
        raise KernwardError(f"--budget: {args.budget:g} is not a number of seconds above 0")
    if args.sanitize and args.device:
        raise KernwardError("--sanitize runs on Oclgrind, so it cannot be given with --device")
    id = _case_id(args.case)
    registry = load_registry()
    settings = _take_settings(registry)
    case = find_case(id, registry)
    options = RunOptions(
        steps=(check_find_budget, observe_command),
        check_only=args.check_only,
        limits=named_limits(args.limits) if args.limits else Limits(),
    )
    devices = chosen_devices(args.device or (), sanitize=args.sanitize, check_only=args.check_only)
    with Runner(devices, registry, options) as runner:
        text = Shrinker(case, runner, settings, _say).shrink(args.budget)
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()
    return Exit.OK


def _case_id(words: Sequence[str]) -> str:
    """The id among the words of a `reproduce` line, whose settings are applied."""
    ids = []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and is_setting(name):
            os.environ[name] = value
        elif word not in ("reproduce:", "pytest", "FAILED"):
            ids.append(word.strip("'\" "))
    if len(ids) != 1:
        raise KernwardError(f"expected one case id, in quotes if it has spaces, and found {len(ids)}")
    return ids[0]


def _take_settings(registry: Registry) -> dict[str, str]:
    """Move the shell's settings out of the environment, where they would hide the loss of an entry's."""
    parse_settings(os.environ, registry)
    taken = {}
    for name in [name for name in os.environ if is_setting(name)]:
        value = os.environ.pop(name)
        parsed = parse_settings({name: value}, registry)
        # In a shell these only deselect cases.
        if value and not parsed.only_solvers and not parsed.disabled_families:
            taken[name] = value
    return taken


def _say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)
