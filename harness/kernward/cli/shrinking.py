"""Shrinking: ever simpler attempts at a failing case, for as long as one of them still fails."""

import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from kernward.cli.restating import Attempt, Restatement
from kernward.model.devices import SIMULATOR
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding
from kernward.model.operations import Problem
from kernward.model.results import Outcome, Result
from kernward.reports.text import headline
from kernward.runner.runner import Runner
from kernward.runner.supervisor import DEFAULT_TIMEOUT
from kernward.suite.plugins import raised
from kernward.suite.settings import own_name

HANG_SECONDS = 10.0
"""How long an attempt runs before it counts as a hang, until the entry's own timeout confirms it."""
_LEAST_PATIENCE = 30.0
_MOST_STEPS = 10_000
"""Of one problem's `smaller`, which may be endless."""
_OTHER_SEEDS = 16


class Trials:
    """Runs the original case once, to learn `finding` and the device that it shows on.

    `_check_only` says that the finding shows without a launch, so that no attempt needs one.
    """

    def __init__(self, case: Case, restatement: Restatement, runner: Runner) -> None:
        self._restatement, self._runner = restatement, runner
        self.runs = 1
        plain = replace(case, entry=replace(case.entry, expect=()))
        first = runner.run(plain)
        self.finding = _finding_of(first)
        self.device = next((one for one in runner.devices if _ran_on(first) == (one.name, one.driver)), None)
        self._patience = max(_LEAST_PATIENCE, 4 * first.seconds)
        self._check_only = False
        if self.finding.code.before_launch and not case.entry.command:
            self._check_only = self._shows(replace(plain, entry=replace(plain.entry, check_only=True)))

    def fails(self, attempt: Attempt, seconds_left: float) -> bool:
        """Quickly: an attempt that hangs is cut short."""
        case = self._restatement.case(attempt)
        # A short timeout would itself cause the finding, so the budget does not shorten a hang's.
        patience = HANG_SECONDS if self.finding.code is Code.TIMEOUT else min(self._patience, seconds_left)
        timeout = min(case.entry.timeout or DEFAULT_TIMEOUT, max(patience, 0.1))
        check_only = case.entry.check_only or self._check_only
        return self._shows(replace(case, entry=replace(case.entry, timeout=timeout, check_only=check_only)))

    def confirms(self, attempt: Attempt) -> bool:
        """As pytest will: in a fresh process, and with the entry's own timeout."""
        self._runner.pool.close()
        return self._shows(self._restatement.case(attempt))

    def _shows(self, case: Case) -> bool:
        self.runs += 1
        result = self._runner.run(case, device=self.device)
        if self.device in self._runner.faults:
            raise KernwardError(result.reason)
        return result.primary is not None and _identity(result.primary) == _identity(self.finding)


def _ran_on(result: Result) -> tuple[str, str]:
    return result.device, result.driver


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
    start: Attempt, smaller: Callable[[Problem], Iterable[Problem]], fails: Callable[[Attempt], bool]
) -> Iterator[Attempt]:
    """Each attempt that fails, simpler than the one before. No single step simplifies the last.

    After a success the search goes on from the same place in the list of steps. Starting over would try the
    bold steps again each time, and they have just been seen not to work.
    """
    current, position, tried = start, 0, {start}
    while True:
        steps = list(enumerate(_steps(current, smaller)))
        for index, attempt in steps[position:] + steps[:position]:
            if attempt not in tried:
                tried.add(attempt)
                if fails(attempt):
                    current, position = attempt, index
                    yield current
                    break
        else:
            return


def _steps(attempt: Attempt, smaller: Callable[[Problem], Iterable[Problem]]) -> Iterator[Attempt]:
    """The problem comes first, so that each variable, which may cost a process, is tried on a small one."""
    if attempt.problem is not None:
        for problem in itertools.islice(smaller(attempt.problem), _MOST_STEPS):
            yield replace(attempt, problem=problem)
    env = attempt.env
    if env:
        yield replace(attempt, env=())
    for position in range(len(env)):
        yield replace(attempt, env=env[:position] + env[position + 1 :])


_SEED = "KERNWARD_SEED"


class _OutOfTime(Exception):
    pass


class Shrinker:
    """`settings` are the shell's. They join the entry's env, so that the result needs no shell."""

    def __init__(
        self, case: Case, runner: Runner, settings: Mapping[str, str], say: Callable[[str], None]
    ) -> None:
        own = set(map(own_name, case.entry.env))
        env = {name: value for name, value in settings.items() if own_name(name) not in own} | dict(
            case.entry.env
        )
        self._case, self._say = replace(case, entry=replace(case.entry, env=env)), say
        self._runner = runner
        self._operation = runner.registry.operation(case.entry.op) if case.entry.op else None
        self._start = Attempt(case.problem, tuple(env.items()))
        self._restatement = Restatement(case, runner.registry, runner.options.limits)

    def shrink(self, budget: float) -> str:
        """`budget` is in seconds, for the search. The first run and the confirmation come on top."""
        started = time.monotonic()
        self._say(f"running {self._case.name}{self._describe(self._start)}")
        trials = Trials(self._case, self._restatement, self._runner)
        self._say(headline(trials.finding))
        failing, stopped = self._search(trials, budget)
        best = self._confirmed(trials, failing)
        if stopped:
            self._say(stopped)
        elif not failing:
            self._say(f"nothing to shrink: {self._why_not_smaller()}")
        self._say(f"confirmed in a fresh process; {trials.runs} runs in {time.monotonic() - started:.1f} s")
        return self._restatement.text(best, [*self._comments(trials), *filter(None, [stopped])])

    def _search(self, trials: Trials, budget: float) -> tuple[list[Attempt], str]:
        """The attempts that failed, the simplest last, and what ended the search if it ended early."""
        deadline = time.monotonic() + budget

        def fails(attempt: Attempt) -> bool:
            left = deadline - time.monotonic()
            if left > 0 and trials.fails(attempt, left):
                return True
            if time.monotonic() >= deadline:
                raise _OutOfTime
            return False

        failing = []
        try:
            for attempt in descend(self._start, self._smaller, fails):
                failing.append(attempt)
                self._say(f"still fails{self._describe(attempt)}")
        except _OutOfTime:
            return failing, f"the budget of {budget:g} s ran out, so it may shrink further"
        except KeyboardInterrupt:
            return failing, "the search was interrupted, so it may shrink further"
        return failing, ""

    def _confirmed(self, trials: Trials, failing: list[Attempt]) -> Attempt:
        for attempt in (*reversed(failing), *self._as_it_was()):
            if trials.confirms(attempt):
                return attempt
            self._say(f"not confirmed{self._describe(attempt)}")
        raise KernwardError(
            f"the [{trials.finding.code}] did not come again: it is flaky, or needs the data that is seeded "
            "from the case's own id. Try --kw-reruns on the original"
        )

    def _as_it_was(self) -> Iterator[Attempt]:
        """Under another name a case has other data, so a rare fault may need another seed."""
        yield self._start
        if not self._case.entry.command:
            for seed in range(1, _OTHER_SEEDS + 1):
                yield replace(self._start, env=tuple((dict(self._start.env) | {_SEED: str(seed)}).items()))

    def _smaller(self, problem: Problem) -> Iterator[Problem]:
        assert self._operation
        try:
            yield from self._operation.smaller(problem)
        except Exception as error:
            raise KernwardError(f"{self._operation.name}.smaller raised {raised(error)}") from None

    def _why_not_smaller(self) -> str:
        env = "every variable of its env matters" if self._start.env else "it has no env"
        if self._start.problem is None:
            return (
                f"a {'kernel' if self._case.entry.kernel else 'command'} entry can only lose env, and {env}"
            )
        if next(self._smaller(self._start.problem), None) is None:
            return f"the operation offers no smaller problem, and {env}"
        return f"no smaller problem fails in the same way, and {env}"

    def _describe(self, attempt: Attempt) -> str:
        parts = []
        if self._operation and attempt.problem:
            elements = sum(tensor.size for tensor in self._operation.tensors(attempt.problem))
            parts.append(f"{self._operation.format(attempt.problem)} ({elements:,} elements)")
        if self._start.env:
            parts.append(f"env {' '.join(name for name, _ in attempt.env) or 'empty'}")
        return f": {', '.join(parts)}" if parts else ""

    def _comments(self, trials: Trials) -> Iterator[str]:
        entry, finding = self._case.entry, trials.finding
        kernel = f" in {finding.kernel}" * bool(finding.kernel)
        yield f"fails with [{finding.code}]{kernel}{f' on {trials.device}' * bool(trials.device)}"
        yield f"shrunk from {os.path.relpath(entry.file)}::{self._case.name}"
        if trials.device and trials.device.type == SIMULATOR:
            yield "run it with --kw-sanitize: it may pass without"
        if entry.op is None:
            yield "its paths start at that file's folder"
