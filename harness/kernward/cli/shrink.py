"""`kernward shrink`: ever simpler variants of a failing case, for as long as one of them still fails.

Progress goes to stderr, and the entry alone to stdout.
"""

import argparse
import itertools
import math
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from kernward.cli.main import Exit, print_toml
from kernward.cli.restating import Restatement, Variant, find_case
from kernward.commands.step import observe_command
from kernward.formats.errors import printable
from kernward.formats.options import split_words
from kernward.model.devices import SIMULATOR, Limits
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.findings import Code, Finding
from kernward.model.results import Outcome, Result
from kernward.reports.text import headline
from kernward.runner.discovery import chosen_devices
from kernward.runner.runner import Runner, RunOptions
from kernward.runner.supervisor import DEFAULT_TIMEOUT
from kernward.suite.families import read_families
from kernward.suite.limits import named_limits
from kernward.suite.nodes import Node, NodeError
from kernward.suite.plugins import Registry, load_registry, raised
from kernward.suite.settings import is_setting, own_name, parse_settings
from kernward.tuning.find import check_find_budget

DEFAULT_BUDGET = 300.0
HANG_SECONDS = 10.0
"""How long a variant runs before it counts as a hang, until the entry's own timeout confirms it."""
_LEAST_PATIENCE = 30.0
_MOST_STEPS = 10_000
"""Of one problem's `smaller`, which may be endless."""
_OTHER_SEEDS = 16
_SEED = "KERNWARD_SEED"


def configure_shrink(parser: argparse.ArgumentParser) -> None:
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
    add(
        "--stress",
        "--kw-stress",
        action="store_true",
        help="run under stress, unless the entry says otherwise",
    )
    add(
        "--inputs",
        "--kw-inputs",
        action="append",
        metavar="NAMES",
        help="the families that the case was among",
    )
    add("--kw-each-device", action="store_true", help=argparse.SUPPRESS)
    # These only select cases or judge whole runs, and a `reproduce` line may have them.
    add("--kw-stage", "--kw-reruns", "--kw-nodes", "--kw-baseline", "--kw-threshold", help=argparse.SUPPRESS)
    add("--kw-case", help=argparse.SUPPRESS)
    parser.set_defaults(parser=parser)


def run_shrink(args: argparse.Namespace) -> Exit:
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
    id = args.kw_case or id
    registry = load_registry()
    settings = _take_settings(registry)
    case = find_case(id, registry, read_families(Node(args.inputs, ("--inputs",))) if args.inputs else ())
    if args.stress and case.entry.stress is None and not case.entry.command:
        case = replace(case, entry=replace(case.entry, stress=True))
    options = RunOptions(
        steps=(check_find_budget, observe_command),
        check_only=args.check_only,
        limits=named_limits(args.limits) if args.limits else Limits(),
    )
    devices = chosen_devices(
        args.device or (), sanitize=args.sanitize, check_only=args.check_only, each_device=args.kw_each_device
    )
    with Runner(devices, registry, options) as runner:
        text = Shrinker(case, runner, settings).shrink(args.budget)
    print_toml(text)
    return Exit.OK


def _case_id(words: Sequence[str]) -> str:
    """The id among the words of a `reproduce` line, whose settings are applied."""
    ids = []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and (is_setting(name) or name == "KERNWARD_PLUGINS"):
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


class Reproducer:
    """Runs the original case once, to learn `finding` and the device that it shows on.

    `_check_only` says that the finding shows without a launch, so that no variant needs one.
    """

    def __init__(self, case: Case, restatement: Restatement, runner: Runner) -> None:
        self._restatement, self._runner = restatement, runner
        self.runs = 1
        plain = replace(case, entry=replace(case.entry, expect=()))
        first = runner.run(plain)
        self.finding = _finding_of(first)
        ran_on = first.device, first.driver
        self.device = next((one for one in runner.devices if (one.title, one.driver) == ran_on), None)
        self._patience = max(_LEAST_PATIENCE, 4 * first.seconds)
        self._check_only = False
        if self.finding.code.before_launch and not case.entry.command:
            self._check_only = self._shows(replace(plain, entry=replace(plain.entry, check_only=True)))

    def fails(self, variant: Variant, seconds_left: float) -> bool:
        """Quickly: a variant that hangs is cut short."""
        try:
            case = self._restatement.case(variant)
        except NodeError:  # Swept values that were never sampled may leave a buffer empty.
            return False
        # A short timeout would itself cause the finding, so the budget does not shorten a hang's.
        patience = HANG_SECONDS if self.finding.code is Code.TIMEOUT else min(self._patience, seconds_left)
        timeout = min(case.entry.timeout or DEFAULT_TIMEOUT, max(patience, 0.1))
        check_only = case.entry.check_only or self._check_only
        return self._shows(replace(case, entry=replace(case.entry, timeout=timeout, check_only=check_only)))

    def confirms(self, variant: Variant) -> bool:
        """As pytest will: in a fresh process, and with the entry's own timeout."""
        self._runner.pool.close()
        return self._shows(self._restatement.case(variant))

    def _shows(self, case: Case) -> bool:
        self.runs += 1
        result = self._runner.run(case, device=self.device)
        if self.device in self._runner.faults:
            raise KernwardError(result.reason)
        return result.primary is not None and _identity(result.primary) == _identity(self.finding)


def _finding_of(result: Result) -> Finding:
    if result.primary:
        return result.primary
    where = f" on {result.device}" * bool(result.device)
    if result.outcome is Outcome.PASSED:
        raise KernwardError(f"{result.id} passes{where}, so there is nothing to shrink")
    if result.outcome is Outcome.CHECKED:
        raise KernwardError(f"{result.id} passes its contract checks, so there is nothing to shrink")
    raise KernwardError(f"{result.id} did not run: {result.reason}")


def _identity(finding: Finding) -> tuple[Code, str]:
    """A program has many ways to fail, and one without its library path has found another."""
    return finding.code, finding.message if finding.code is Code.COMMAND_FAILED else finding.kernel


def descend(
    start: Variant, smaller: Callable[[Variant], Iterable[Variant]], fails: Callable[[Variant], bool]
) -> Iterator[Variant]:
    """Each variant that fails, simpler than the one before. No single step simplifies the last.

    After a success the search goes on from the same place in the list of steps. Starting over would try the
    bold steps again each time, and they have just been seen not to work.
    """
    current, position, tried = start, 0, {start}
    while True:
        steps = list(enumerate(_steps(current, smaller)))
        for index, variant in steps[position:] + steps[:position]:
            if variant not in tried:
                tried.add(variant)
                if fails(variant):
                    current, position = variant, index
                    yield current
                    break
        else:
            return


def _steps(variant: Variant, smaller: Callable[[Variant], Iterable[Variant]]) -> Iterator[Variant]:
    """Variables come last: each may cost a process, and is then tried on a small problem."""
    if variant.family is not Family.PLAIN:
        yield replace(variant, family=Family.PLAIN)
    yield from itertools.islice(smaller(variant), _MOST_STEPS)
    env = variant.env
    if env:
        yield replace(variant, env=())
    for position in range(len(env)):
        yield replace(variant, env=env[:position] + env[position + 1 :])


class _OutOfTime(Exception):
    pass


class Shrinker:
    """`settings` are the shell's. They join the entry's env, so that the result needs no shell."""

    def __init__(self, case: Case, runner: Runner, settings: Mapping[str, str]) -> None:
        own = set(map(own_name, case.entry.env))
        env = {name: value for name, value in settings.items() if own_name(name) not in own}
        env |= case.entry.env
        self._case, self._runner = replace(case, entry=replace(case.entry, env=env)), runner
        self._operation = runner.registry.operation(case.entry.op) if case.entry.op else None
        swept = tuple(case.entry.kernel.swept.values()) if case.entry.kernel else ()
        self._start = Variant(case.problem, tuple(env.items()), swept, case.family)
        self._restatement = Restatement(case, runner.registry, runner.options.limits)

    def shrink(self, budget: float) -> str:
        """`budget` is in seconds, for the search. The first run and the confirmation come on top."""
        started = time.monotonic()
        _say(f"running {self._case.name}{self._describe(self._start)}")
        reproducer = Reproducer(self._case, self._restatement, self._runner)
        _say(headline(reproducer.finding))
        failing, stopped = self._search(reproducer, budget)
        best = self._confirmed(reproducer, failing)
        if stopped:
            _say(stopped)
        elif not failing:
            _say(f"nothing to shrink: {self._why_not_smaller()}")
        took = time.monotonic() - started
        _say(f"confirmed in a fresh process; {reproducer.runs} runs in {took:.1f} s")
        return self._restatement.text(best, [*self._comments(reproducer), *filter(None, [stopped])])

    def _search(self, reproducer: Reproducer, budget: float) -> tuple[list[Variant], str]:
        """The variants that failed, the simplest last, and what ended the search if it ended early."""
        deadline = time.monotonic() + budget

        def fails(variant: Variant) -> bool:
            left = deadline - time.monotonic()
            if left > 0 and reproducer.fails(variant, left):
                return True
            if time.monotonic() >= deadline:
                raise _OutOfTime
            return False

        failing = []
        try:
            for variant in descend(self._start, self._smaller, fails):
                failing.append(variant)
                _say(f"still fails{self._describe(variant)}")
        except _OutOfTime:
            return failing, f"the budget of {budget:g} s ran out, so it may shrink further"
        except KeyboardInterrupt:
            return failing, "the search was interrupted, so it may shrink further"
        return failing, ""

    def _confirmed(self, reproducer: Reproducer, failing: list[Variant]) -> Variant:
        for variant in (*reversed(failing), *self._as_it_was()):
            if reproducer.confirms(variant):
                return variant
            _say(f"not confirmed{self._describe(variant)}")
        raise KernwardError(
            f"the [{reproducer.finding.code}] did not come again: it is flaky, or needs the data that is "
            "seeded from the case's own id. Try --kw-reruns on the original"
        )

    def _as_it_was(self) -> Iterator[Variant]:
        """Under another name a case has other data, so a rare fault may need another seed."""
        yield self._start
        if not self._case.entry.command:
            for seed in range(1, _OTHER_SEEDS + 1):
                yield replace(self._start, env=tuple((dict(self._start.env) | {_SEED: str(seed)}).items()))

    def _smaller(self, variant: Variant) -> Iterator[Variant]:
        if sweep := self._restatement.sweep:
            yield from (replace(variant, swept=point) for point in sweep.smaller(variant.swept))
        if self._operation is None:
            return
        try:
            yield from (replace(variant, problem=one) for one in self._operation.smaller(variant.problem))
        except Exception as error:
            raise KernwardError(f"{self._operation.name}.smaller raised {raised(error)}") from None

    def _why_not_smaller(self) -> str:
        env = "every variable of its env matters" if self._start.env else "it has no env"
        if self._start.swept:
            return f"no smaller values of the sweep fail in the same way, and {env}"
        if self._start.problem is None:
            return (
                f"a {'kernel' if self._case.entry.kernel else 'command'} entry can only lose env, and {env}"
            )
        if next(self._smaller(self._start), None) is None:
            return f"the operation offers no smaller problem, and {env}"
        return f"no smaller problem fails in the same way, and {env}"

    def _describe(self, variant: Variant) -> str:
        parts = []
        if self._operation and variant.problem:
            elements = sum(tensor.size for tensor in self._operation.tensors(variant.problem))
            parts.append(f"{self._operation.format(variant.problem)} ({elements:,} elements)")
        if sweep := self._restatement.sweep:
            parts += (f"{name} = {value}" for name, value in sweep.values(variant.swept).items())
        if self._start.family is not Family.PLAIN:
            parts.append(f"{variant.family} inputs")
        if self._start.env:
            parts.append(f"env {' '.join(name for name, _ in variant.env) or 'empty'}")
        return f": {', '.join(parts)}" if parts else ""

    def _comments(self, reproducer: Reproducer) -> Iterator[str]:
        entry, finding = self._case.entry, reproducer.finding
        kernel = f" in {finding.kernel}" * bool(finding.kernel)
        yield f"fails with [{finding.code}]{kernel}{f' on {reproducer.device}' * bool(reproducer.device)}"
        yield f"shrunk from {os.path.relpath(entry.file)}::{self._case.name}"
        if reproducer.device and reproducer.device.type == SIMULATOR:
            yield "run it with --kw-sanitize: it may pass without"
        if entry.op is None:
            yield "its paths start at that file's folder"
