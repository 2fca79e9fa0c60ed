"""Stress: running a case again under conditions that a right kernel does not notice."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from kernward.child import service
from kernward.child.protocol import CannotRun, Fences, Phase
from kernward.child.service import Call
from kernward.model.devices import Device, Requires
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError, errors
from kernward.model.results import Condition, Observation, Outcome, Reach
from kernward.runner.calls import NotPerformed, call_for
from kernward.runner.discovery import NO_OCLGRIND, discover_oclgrind
from kernward.runner.health import self_test
from kernward.runner.sanitizer import explained_by, read_reports
from kernward.runner.supervisor import DEFAULT_TIMEOUT, ChildLost, Deadlines, R
from kernward.runner.verdict import verdict
from kernward.suite.cases import collect
from kernward.suite.smallest import simulated_seconds

if TYPE_CHECKING:
    from kernward.runner.runner import Runner

_WRONG = {Code.MISMATCH, Code.UNWRITTEN}
_DAMAGE = {Code.OUT_OF_BOUNDS, Code.INPUT_MODIFIED}
_EFFECTS = {*_WRONG, *_DAMAGE, Code.CRASH, Code.TIMEOUT}
"""Findings whose cause a condition may reveal. After a divergent barrier, a CPU driver may do anything."""
_WIDEST_LOAD = 16
"""Bytes, on a GPU. A stray load that stays inside an aligned one can never fault."""
_GAP = 1 << 20
_RUNS_ALLOWED = 30
"""An entry's `timeout` is for one run of its plan."""
_SIMULATOR_SECONDS, _DIAGNOSIS_SECONDS = 60.0, 4.0
_SIMULATOR_TERMS = 2048
_ATTEMPTS = 3

Subject = tuple[Device, Path, str, str]
"""A device, with an entry's file and name, and a solver."""


class Stress:
    """The innermost step of every runner.

    `_unproven` holds what the self-test made of each condition on each device: why it cannot be given, or "".
    A fault ends a child, so two things are remembered that save one: `_aligned` holds the subjects whose
    kernels need their buffers aligned, and `_strayed` those that have touched a fence.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._unproven: dict[tuple[Device, Condition, str], str] = {}
        self._aligned: set[Subject] = set()
        self._strayed: set[Subject] = set()

    def __call__(self, case: Case, device: Device | None, seen: Observation) -> Observation:
        wanted = self._runner.options.stress if case.entry.stress is None else case.entry.stress
        if not (wanted and device and not device.instrumented and seen.reach is Reach.RAN):
            return seen
        plain = errors(seen.findings)
        if plain and (plain[0].code not in _EFFECTS or verdict(case, device, seen)[0] is Outcome.EXPECTED):
            return seen
        for condition in _due(case, device, plain):
            try:
                if reason := self.unproven(device, condition, seen.runtime):
                    raise CannotRun(reason)
                causes, notes = self._under(condition, case, device, seen)
            except CannotRun as error:
                seen = replace(seen, stress_missing={**seen.stress_missing, condition: str(error)})
                continue
            seen = replace(seen, stress=(*seen.stress, condition), notes=(*seen.notes, *notes))
            known = plain and plain[0].code in _DAMAGE and any(one.code in _DAMAGE for one in causes)
            if causes and not known:
                return explained_by(causes, seen, _EFFECTS)
        return seen

    def unproven(self, device: Device, condition: Condition, runtime: str) -> str:
        """Why the device cannot give the condition. Empty if its planted faults showed, and nothing else."""
        key = device, condition, runtime
        if key not in self._unproven:
            try:
                self._prove(*key)
                self._unproven[key] = ""
            except CannotRun as reason:
                self._unproven[key] = str(reason)
        return self._unproven[key]

    def _prove(self, device: Device, condition: Condition, runtime: str) -> None:
        if condition is Condition.OCLGRIND:
            if isinstance(self._simulator, str):
                raise CannotRun(self._simulator)
            if fault := self_test(self._runner.pool, self._simulator):
                raise CannotRun(f"it failed its self-test: {fault.splitlines()[0]}")
            return

        def finding(case: Case, at_end: bool) -> Finding | None:
            if condition is Condition.FENCES:
                return self._fault(case, device, self._fences(case, device, at_end))
            return self._disturbed(condition, case, device, True)

        right, *faulty = (
            replace(case, requires=(Requires(runtime=runtime),))
            for case in self._planted
            if case.entry.name == condition
        )
        if found := finding(right, True):
            raise CannotRun(f"in the self-test a right kernel failed: {found.message}")
        for case, at_end in zip(faulty, (True, False), strict=False):
            if not any(finding(case, at_end) for _ in range(_ATTEMPTS)):
                raise CannotRun("the self-test's planted fault went unseen")

    @cached_property
    def _planted(self) -> list[Case]:
        return collect(Path(__file__).with_name("conditions.toml"), self._runner.registry)

    @cached_property
    def _simulator(self) -> Device | str:
        try:
            return discover_oclgrind() or NO_OCLGRIND
        except KernwardError as error:
            return str(error)

    def _under(
        self, condition: Condition, case: Case, device: Device, seen: Observation
    ) -> tuple[Sequence[Finding], Sequence[str]]:
        """Findings and notes."""
        if condition is Condition.OCLGRIND:
            return self._simulated(case, seen)
        if condition is Condition.FENCES:
            found = self._stray(case, device, True) or self._stray(case, device, False)
        else:
            found = self._disturbed(condition, case, device, not errors(seen.findings))
            if found and device.type == "cpu":  # A wrong index may have overwritten the child's heap.
                self._runner.child(case.entry, device).close()
        if found is None:
            return (), ()
        return [replace(found, place=found.place or seen.sources.get(found.kernel, ""))], ()

    def _stray(self, case: Case, device: Device, at_end: bool) -> Finding | None:
        """A fault gives no address, so the buffer is found by fencing one at a time."""
        subject, fences = _subject(case, device), self._fences(case, device, at_end)
        together = None if subject in self._strayed else self._fault(case, device, fences)
        if subject not in self._strayed and not together:
            return None
        for name in self._call(case, device, Call(service.buffers, self._runner.job(case, device))):
            if fault := self._fault(case, device, replace(fences, only=name)):
                # With the fence far away, all that is left to fault is the buffer's odd address.
                loose = replace(fences, only=name, gap=_GAP)
                if at_end and subject not in self._aligned and self._fault(case, device, loose):
                    self._aligned.add(subject)
                    return self._stray(case, device, at_end)
                self._strayed.add(subject)
                return _out_of_bounds(fault, name, at_end)
        return together and _out_of_bounds(together, "", at_end)

    def _fences(self, case: Case, device: Device, at_end: bool) -> Fences:
        if _subject(case, device) in self._aligned:
            return Fences(at_end=at_end, alignment=device.alignment)
        return Fences(at_end=at_end, alignment=1 if device.type == "cpu" else _WIDEST_LOAD)

    def _fault(self, case: Case, device: Device, fences: Fences) -> Finding | None:
        try:
            self._call(case, device, Call(service.run_only, self._runner.job(case, device), fences))
        except FindingError as error:
            return error.finding
        return None

    def _disturbed(self, condition: Condition, case: Case, device: Device, passed: bool) -> Finding | None:
        job = self._runner.job(case, device)
        try:
            found = self._call(case, device, Call(service.disturb, job, condition, passed))
        except FindingError as error:
            poison = condition is Condition.POISON
            how = "with poison in local memory" if poison else "with its warps delayed"
            found = replace(
                error.finding,
                code=Code.UNINITIALISED if poison else Code.RACE,
                message=f"{how}, {error.finding.message}",
                hint="look for an index or a loop's bound that comes from local memory",
            )
        return found

    def _simulated(self, case: Case, seen: Observation) -> tuple[Sequence[Finding], Sequence[str]]:
        """Only Oclgrind's reports count. What it lacks of a real device is no fault of the case."""
        assert isinstance(self._simulator, Device)
        if reason := case.unfit(self._simulator):
            raise CannotRun(f"the case {reason}")
        if case.terms > _SIMULATOR_TERMS:
            raise CannotRun(
                f"too large for Oclgrind, which is given sums of up to {_SIMULATOR_TERMS:,} terms"
            )
        job, child = self._runner.job(case, self._simulator), self._runner.child(case.entry, self._simulator)
        seconds = min(case.entry.timeout or DEFAULT_TIMEOUT, _SIMULATOR_SECONDS)
        deadlines, failure = Deadlines(run=seconds, build=job.settings.build_timeout), ""
        try:
            if refusal := call_for(case.entry, child, deadlines, Call(service.run_only, job, None)):
                raise refusal
        except FindingError as error:
            failure, printed = error.finding.message, error.finding.output
        printed = printed if failure and not child.alive else child.whole_output()
        reports = read_reports(printed, seen.sources, case.entry.benign_races)
        if printed or failure:
            child.close()  # It gives only so many reports in its life.
        sure = [one for one in reports.findings if one.code is not Code.CRASH]
        if not sure and (
            reason := next((one.message for one in reports.findings), failure or reports.cut_short)
        ):
            raise CannotRun(reason)
        return sure, reports.notes

    def _call(self, case: Case, device: Device, call: Call[R | CannotRun]) -> R:
        """Raises FindingError for a fault in a launch, and CannotRun for any other failure."""
        child = self._runner.child(case.entry, device)
        allowed = _RUNS_ALLOWED * case.entry.timeout if case.entry.timeout else DEFAULT_TIMEOUT
        deadlines = Deadlines(run=allowed, build=self._runner.job(case, device).settings.build_timeout)
        try:
            value = call_for(case.entry, child, deadlines, call)
        except FindingError as error:
            child.close()
            elsewhere = isinstance(error, ChildLost) and error.phase not in (Phase.LAUNCH, Phase.VERIFY)
            if elsewhere or isinstance(error, NotPerformed) or not error.finding.kernel:
                raise CannotRun(error.finding.message) from None
            if error.finding.code not in (Code.CRASH, Code.TIMEOUT):
                raise CannotRun(error.finding.message) from None
            raise
        child.output()  # What the kernels printed again must not be taken for the next case's.
        if isinstance(value, CannotRun):
            raise value
        return value


def conditions_of(device: Device) -> tuple[Condition, ...]:
    for_races = Condition.OCLGRIND if device.type == "cpu" else Condition.DELAYS
    return Condition.FENCES, Condition.POISON, for_races


def _due(case: Case, device: Device, plain: Sequence[Finding]) -> Iterator[Condition]:
    """A case that has failed already gets the conditions that may tell why."""
    repeatable = all(one.code in _WRONG for one in plain)
    for condition in conditions_of(device):
        if condition is Condition.OCLGRIND:
            awaited = any(Code.RACE in one.codes for one in case.entry.expect)
            due = case.smallest or bool(plain and (awaited or simulated_seconds(case) <= _DIAGNOSIS_SECONDS))
        else:
            due = not plain or (repeatable and condition is not Condition.FENCES)
        if due:
            yield condition


def _subject(case: Case, device: Device) -> Subject:
    return device, case.entry.file, case.entry.name, case.solver


def _out_of_bounds(fault: Finding, name: str, at_end: bool) -> Finding:
    side = "past the end" if at_end else "before the start"
    return Finding(
        code=Code.OUT_OF_BOUNDS,
        message=f"{fault.kernel} reaches {side} of {name or 'a buffer'}",
        kernel=fault.kernel,
        subject=name,
        actual=f"with unmapped memory there, {fault.message}",
        hint="check each load's bounds, even if its value is discarded, and every lane of a vector load",
    )
