"""One shrinking, from a failing case to the text of its entry."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from kernward.entries.settings import own_name
from kernward.execute.runner import Runner
from kernward.model.cases import Case
from kernward.model.devices import SIMULATOR
from kernward.model.errors import KernwardError
from kernward.model.operations import Problem
from kernward.plugins.discovery import raised
from kernward.reports.text import headline
from kernward.shrinking.descent import descend
from kernward.shrinking.restating import Attempt, Restatement
from kernward.shrinking.trials import Trials

_SEED = "KERNWARD_SEED"
_OTHER_SEEDS = 16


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
