"""The way of a live suite's cases: in CTest's order, with their fixtures, and in batches where that pays."""

import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from kernward.commands.locks import turn_of_group
from kernward.commands.step import not_tried, observe_program, placed, why_not_started
from kernward.commands.suite_programs import Batch, SuiteProgram
from kernward.model.devices import SIMULATOR, Device
from kernward.model.entries import Bundle, Case
from kernward.model.errors import KernwardError
from kernward.model.findings import errors
from kernward.model.results import Observation, Reach
from kernward.runner.runner import Observe, Runner
from kernward.suite import ctest
from kernward.suite.bundles import alike, batch_key, rounds, suite_test, with_fixtures

_SLOW_START = 0.1
"""Seconds. A start that is quicker is not worth the tests' isolation."""
_PROBES = 2
"""One slow start may be a cold cache or a busy machine."""
_LONGEST_FILTER = 100_000
"""Bytes. Linux allows an argument 128 KiB."""

Seen = dict[str, Observation]
"""By case name."""


class Suites:
    """A step. The first case of a bundle that it is asked for may run the others too.

    `_ahead` keeps their observations until they are asked for, and `_begun` the names of all that have run,
    so that a rerun really runs. `_slow_starts` counts a program's slow starts in a row.
    """

    def __init__(self) -> None:
        self._ahead: dict[tuple[Bundle, Device | None], Seen] = defaultdict(dict)
        self._begun: dict[tuple[Bundle, Device | None], set[str]] = defaultdict(set)
        self._slow_starts: dict[Hashable, int] = defaultdict(int)

    def __call__(self, runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
        if case.test is None:
            return inner(case, device)
        if idle := _why_idle(runner, case, device):
            return placed(case, idle)
        if case.bundle is None:
            return self._alone(runner, case, device)
        ahead, begun = self._ahead[case.bundle, device], self._begun[case.bundle, device]
        if case.name not in ahead:
            others = [] if case.name in begun else [one for one in case.bundle.cases if one.name not in begun]
            if case.bundle.ordered:
                group = with_fixtures([case.name, *(one.name for one in others)], case.bundle.cases)
                with turn_of_group(case):
                    seen = self._in_order(runner, group, device)
            else:
                together = others if others and self._is_worth_batching(case, device) else [case]
                seen = self._together(runner, together, device)
            ahead |= {name: one for name, one in seen.items() if name == case.name or name not in begun}
            begun.update(seen)
        return ahead.pop(case.name)

    def _in_order(self, runner: Runner, group: Sequence[Case], device: Device | None) -> Seen:
        seen: Seen = {}
        for ready in rounds(group):
            setups = [one for one in group if suite_test(one).sets_up and one.name in seen]
            for case in ready:
                if idle := _why_idle(runner, case, device) or _lacks_fixture(case, setups, seen, device):
                    seen[case.name] = placed(case, idle)
            for cases in alike(case for case in ready if case.name not in seen):
                while cases and not self._is_worth_batching(cases[0], device):
                    case = cases.pop(0)
                    seen[case.name] = self._alone(runner, case, device)
                seen |= self._together(runner, cases, device)
        return seen

    def _is_worth_batching(self, case: Case, device: Device | None) -> bool:
        if device and (device.type == SIMULATOR or device.sanitizer):  # It judges a process as a whole.
            return False
        key, command = batch_key(case), case.entry.command
        return key is not None and (bool(command and command.batch) or self._slow_starts[key] >= _PROBES)

    def _alone(self, runner: Runner, case: Case, device: Device | None) -> Observation:
        started = time.perf_counter()
        try:
            program = SuiteProgram(_ready(case))
        except KernwardError as error:
            return placed(case, not_tried(str(error)))
        seen = observe_program(runner, program, device)
        if not seen.findings and (key := batch_key(case)):
            sections = program.sections
            slow = bool(sections.by_name) and sections.overhead > max(_SLOW_START, sections.in_tests)
            if self._slow_starts[key] < _PROBES:
                self._slow_starts[key] = self._slow_starts[key] + 1 if slow else 0
        return replace(seen, seconds=time.perf_counter() - started)

    def _together(self, runner: Runner, cases: Sequence[Case], device: Device | None) -> Seen:
        """A test is cleared only by a process that ended well, since a leak shows only at the very end.

        After a bad end the tests that are to blame run alone, and the others together again. Where none is to
        blame, the batch is halved.
        """
        seen: Seen = {}
        waiting = [list(cases)]
        while waiting:
            cases = waiting.pop()
            names = [suite_test(case).gtest for case in cases]
            halves = [list(cases[len(cases) // 2 :]), list(cases[: len(cases) // 2])]
            if len(":".join(names).encode()) > _LONGEST_FILTER and len(cases) > 1:
                waiting += halves
                continue
            batch, ended = _run_batch(runner, cases, device)
            if not batch or not ended.findings:
                for case, name in zip(cases, names, strict=True):
                    seen[case.name] = (batch and batch.cleared(name)) or self._alone(runner, case, device)
                continue
            passed, unreached = list[Case](), list[Case]()
            for case, name in zip(cases, names, strict=True):
                if warning := batch.suspicion(name):
                    again = self._alone(runner, case, device)
                    warned = placed(case, replace(again, findings=(*again.findings, warning)))
                    seen[case.name] = again if errors(again.findings) else warned
                else:
                    (passed if name in batch.sections.by_name else unreached).append(case)
            waiting += halves if len(passed) + len(unreached) == len(cases) else [unreached, passed]
        return seen


def _run_batch(
    runner: Runner, cases: Sequence[Case], device: Device | None
) -> tuple[Batch | None, Observation]:
    """None where the cases are better run one by one."""
    if len(cases) > 1:
        try:
            _ready(cases[0])
            batch = Batch(cases)
        except KernwardError as error:
            return None, not_tried(str(error))
        ended = observe_program(runner, batch, device)
        if ended.reach is Reach.RAN and batch.sections.by_name:
            return batch, ended
    return None, Observation(reach=Reach.NOTHING)


def _why_idle(runner: Runner, case: Case, device: Device | None) -> Observation | None:
    test = suite_test(case)
    if test.disabled:
        return Observation(reach=Reach.NOTHING, reason="it is disabled")
    if not test.words and not test.depends:
        return not_tried(_unbuilt(case))
    return why_not_started(runner.job(case, device))


def _lacks_fixture(
    case: Case, setups: Sequence[Case], seen: Seen, device: Device | None
) -> Observation | None:
    """As under CTest, a setup that is disabled or skips itself stops nothing."""
    for setup in setups:
        for fixture in sorted({*suite_test(case).requires} & {*suite_test(setup).sets_up}):
            name = suite_test(setup).name
            if errors(seen[setup.name].findings):
                return not_tried(f"it was not run: {name}, which sets up its fixture {fixture}, failed", name)
            if device and (reason := setup.unfit(device)):
                return Observation(reach=Reach.NOTHING, reason=f"{name}, which sets up {fixture}, {reason}")
    return None


def _ready(case: Case) -> Case:
    """With its program, which an earlier test may have just built. Raises KernwardError."""
    test, command = suite_test(case), case.entry.command
    if not test.words and test.build and command:
        # A build may have discovered tests, which moves the others. Only a name with a path goes by place.
        listed = ctest.ask(test.build, command.config)
        named = [one for one in listed if one.name == test.name and one.folder == test.folder]
        again = named if len(named) == 1 else [one for one in listed if one.number == test.number]
        test = replace(test, words=again[0].words if again else ())
    if not test.words:
        raise KernwardError(_unbuilt(case))
    if not test.folder.is_dir():
        raise KernwardError(f"its WORKING_DIRECTORY, {test.folder}, does not exist")
    for name in test.required_files:
        if not (test.folder / name).exists():
            raise KernwardError(f"{name}, one of its REQUIRED_FILES, does not exist")
    return replace(case, test=test)


def _unbuilt(case: Case) -> str:
    test, command = suite_test(case), case.entry.command
    assert test.build is not None
    assert command is not None
    return f"ctest does not find the program of {test.name}; {ctest.how_to_build(test.build, command.config)}"
