"""Timing the cases of `timed` entries, and holding them to a baseline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from kernward.child import service
from kernward.child.service import Call
from kernward.model.devices import Device
from kernward.model.entries import Case
from kernward.model.findings import Code, Finding, FindingError, errors, in_order, raise_first
from kernward.model.results import Observation, Reach, RunRecord, Timing, TimingVerdict
from kernward.reports.comparing import duration, percentages
from kernward.reports.timings import DEFAULT_THRESHOLD, ratio_of, timing_from, timing_verdict
from kernward.runner.calls import call_for
from kernward.runner.runner import Observe, Runner
from kernward.runner.supervisor import DEFAULT_TIMEOUT, Deadlines
from kernward.runner.verdict import NO_BASELINE

_GPU_DRIFT, _CPU_DRIFT = 0.0125, 0.2
"""Clocks and temperature move between runs. A CPU is shared with the rest of the machine besides."""
_SAMPLING_SECONDS, _RUNS_ALLOWED = 30, 15
"""An entry's `timeout` is for one run of its plan."""
_PROGRAM_RUNS = 5


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """What the gate needs of an older run."""

    timings: Mapping[tuple[str, str, str], Timing] = field(default_factory=dict)
    """By id, device and driver."""
    commit: str = ""
    threshold: float = DEFAULT_THRESHOLD

    @classmethod
    def of(cls, record: RunRecord, threshold: float) -> Self:
        timings = {(one.id, one.device, one.driver): one.timing for one in record.results if one.timing}
        return cls(timings=timings, commit=record.commit, threshold=threshold)

    def timing_of(self, id: str, device: Device) -> Timing | None:
        """An older run may not tell the device's board."""
        found = (self.timings.get((id, name, device.driver)) for name in (device.title, device.name))
        return next(filter(None, found), None)


@dataclass
class TimingGate:
    """A step that times a case once it has passed. `id` is that of the case in hand, set by the caller."""

    baseline: Baseline = field(default_factory=Baseline)
    id: str = ""

    def __call__(self, runner: Runner, case: Case, device: Device | None, observe: Observe) -> Observation:
        seen = observe(case, device)
        if not (case.entry.timed and device and seen.reach is Reach.RAN) or errors(seen.findings):
            return seen
        old = self.baseline.timing_of(self.id, device)
        printed = seen.printed_ms
        try:
            if printed is None:
                timing = measure(runner, case, device)
            else:
                timing = _as_printed(case, device, observe, [printed])
            if self._is_slower(old, timing):
                # Whatever was peculiar to that moment or that process should not fail a build.
                runner.child(case.entry, device).close()
                again = (
                    measure(runner, case, device)
                    if printed is None
                    else _as_printed(case, device, observe, [])
                )
                timing = min(timing, again, key=lambda one: one.ms)
        except NotTimed as reason:
            return _unjudged(case, replace(seen, notes=(*seen.notes, f"not timed: {reason}")))
        except FindingError as error:
            runner.child(case.entry, device).close()
            failure = replace(error.finding, message=f"while it was timed, {error.finding.message}")
            return replace(seen, findings=in_order([failure, *seen.findings]))
        if old is None:
            return _unjudged(case, replace(seen, timing=timing))
        slow = [self._slow(old, timing, seen)] if self._is_slower(old, timing) else []
        return replace(seen, timing=timing, findings=in_order([*slow, *seen.findings]))

    def _is_slower(self, old: Timing | None, new: Timing) -> bool:
        return old is not None and timing_verdict(old, new, self.baseline.threshold) is TimingVerdict.SLOWER

    def _slow(self, old: Timing, new: Timing, seen: Observation) -> Finding:
        commit = self.baseline.commit[:12]
        return Finding(
            code=Code.SLOW,
            message=f"slower than the baseline: {percentages(*ratio_of(old, new))}",
            kernel=", ".join(seen.sources),
            place=", ".join(dict.fromkeys(seen.sources.values())),
            expected=f"{duration(old.ms)}, and at most {self.baseline.threshold:g}% more",
            actual=duration(new.ms),
            hint=f"the baseline is of commit {commit}; " * bool(commit)
            + "if the change is meant, record a new baseline with --kw-results",
        )


def _unjudged(case: Case, seen: Observation) -> Observation:
    """With nothing to be slower than, the want of an expected `[slow]` proves nothing."""
    awaited = case.entry.find_budget is None and any(Code.SLOW in one.codes for one in case.entry.expect)
    return replace(seen, notes=(*seen.notes, NO_BASELINE)) if awaited else seen


class NotTimed(Exception):
    """The case passed, and has no time. The message says why."""


def measure(runner: Runner, case: Case, device: Device) -> Timing:
    return timing_from(samples(runner, case, device), _drift(device))


def _drift(device: Device) -> float:
    return _CPU_DRIFT if device.type == "cpu" else _GPU_DRIFT


def _as_printed(case: Case, device: Device, observe: Observe, times: list[float]) -> Timing:
    """For `time_from`. Each run of the program is a round, and `times` has those that are known."""
    if device.instrumented:
        raise NotTimed("a simulator's times mean nothing")
    while len(times) < _PROGRAM_RUNS:
        seen = observe(case, device)
        raise_first(seen.findings)
        if seen.printed_ms is None:
            raise NotTimed(seen.reason)
        times.append(seen.printed_ms)
    return timing_from([[ms] for ms in times], _drift(device))


def samples(runner: Runner, case: Case, device: Device) -> list[list[float]]:
    """Each round's. Raises NotTimed, or FindingError where the repeated launches fail."""
    if device.instrumented:
        raise NotTimed("a simulator's times mean nothing")
    job, child = runner.job(case, device), runner.child(case.entry, device)
    allowed = _SAMPLING_SECONDS + _RUNS_ALLOWED * (case.entry.timeout or DEFAULT_TIMEOUT)
    deadlines = Deadlines(run=allowed, build=job.settings.build_timeout)
    rounds = call_for(case.entry, child, deadlines, Call(service.sample_times, job))
    child.output()  # What hundreds of launches printed must not be taken for the next case's.
    if isinstance(rounds, str):
        raise NotTimed(rounds)
    return rounds
