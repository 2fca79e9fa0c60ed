"""A worker's way to run cases: it picks the device and the child, and survives what they do."""

import functools
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field, replace

from kernward.child import service
from kernward.child.protocol import Job, Phase
from kernward.child.service import Call
from kernward.model.devices import SIMULATOR, Device, Limits, Requires, first_runtime
from kernward.model.entries import Case, Entry
from kernward.model.findings import Code, Finding, FindingError, errors
from kernward.model.results import Observation, Outcome, Reach, Result
from kernward.runner.calls import NotPerformed, call_for, own_variables, with_output
from kernward.runner.compute_sanitizer import under_each_tool
from kernward.runner.discovery import sanitized_gpus
from kernward.runner.health import NoToolchain, self_test
from kernward.runner.interpreters import thread_limits
from kernward.runner.sanitizer import with_reports
from kernward.runner.strays import with_buffer
from kernward.runner.stress import Stress
from kernward.runner.supervisor import DEFAULT_TIMEOUT, Child, ChildLost, Deadlines, Pool
from kernward.runner.verdict import verdict
from kernward.suite.plugins import Registry
from kernward.suite.settings import case_settings, heeded, is_setting

_FATAL = {Code.CRASH, Code.TIMEOUT}
_REACH = {Phase.START: Reach.NOTHING, Phase.LAUNCH: Reach.RAN, Phase.VERIFY: Reach.RAN}
_SNAPSHOT = "it was held to a snapshot of its own output, not to a reference"


Observe = Callable[[Case, Device | None], Observation]
Step = Callable[["Runner", Case, Device | None, Observe], Observation]
"""Wraps the observing of a case: it may repeat it, add to it, or do without it."""


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    steps: tuple[Step, ...] = ()
    """The outermost first."""
    check_only: bool = False
    stress: bool = False
    """For the entries that do not say."""
    limits: Limits = field(default_factory=Limits)
    runtime: str | None = None
    """Holds every case to this one."""
    threads: int | None = None
    """For NumPy in each child, where several workers share the machine."""


class Runner(AbstractContextManager["Runner"]):
    """Runs cases on a list of devices, which may be empty.

    `faults` holds what is wrong with each device that failed its self-test; it runs no more cases.
    `_runtime_faults` stop only one runtime's cases: it lacks its toolchain, or is not the device's first.
    `_proven` holds the runtimes under which each has passed it since its last crash or timeout.
    """

    def __init__(
        self, devices: Sequence[Device], registry: Registry, options: RunOptions | None = None
    ) -> None:
        self.devices, self.registry, self.options = list(devices), registry, options or RunOptions()
        self.pool = Pool(thread_limits(self.options.threads))
        self.stress = Stress(self)
        self.faults: dict[Device, str] = {}
        self._runtime_faults: dict[tuple[Device, str], str] = {}
        self._proven: defaultdict[Device, set[str]] = defaultdict(set)
        self._shell = {name: value for name, value in os.environ.items() if is_setting(name)}

    def run(self, case: Case, id: str = "", device: Device | None = None) -> Result:
        """On `device`, or else on the first that fits. A case that fits none is checked all the same."""
        if self.options.runtime:
            case = replace(case, requires=(*case.requires, Requires(runtime=self.options.runtime)))
        candidates = [device] if device else self.devices
        fitting = [one for one in candidates if not case.unfit(one)]
        if any(one.type == SIMULATOR for one in candidates) and (case.entry.command or not fitting):
            fitting += [one for one in sanitized_gpus() if not case.unfit(one)]
        result, unusable = None, []
        for one in fitting:
            runtime = first_runtime(one, case.requires)
            if not self.launches(case) or self.healthy(one, runtime):
                tried = self._judged(case, id, one, one)
                # Only the plan may tell that a solver needs another runtime, which must be proven too.
                unproven = tried.launches and tried.runtime not in ("", runtime)
                if not unproven or self.healthy(one, runtime := tried.runtime):
                    if tried.outcome is not Outcome.NOT_RUN:
                        return tried
                    result = tried
                    continue
            unusable.append((one, runtime))
        for one, runtime in unusable:
            complaint, nothing = self.complaint(one, runtime), Observation(reach=Reach.NOTHING)
            if not isinstance(complaint, NoToolchain):
                return self.result(case, id, one, Outcome.FAILED, complaint, nothing)
            result = result or self.result(case, id, one, Outcome.NOT_RUN, str(complaint), nothing)
        return result or self._judged(case, id, candidates[0] if candidates else None, None)

    def _judged(self, case: Case, id: str, host: Device | None, fitting: Device | None) -> Result:
        """`host` is the device whose child takes the case, even if only to check it."""
        started = time.perf_counter()
        seen = self.observe(case, host)
        if host and seen.reach is Reach.RAN and any(one.code in _FATAL for one in seen.findings):
            self._proven.pop(host, None)
        outcome, reason = verdict(case, fitting, seen)
        if outcome is Outcome.CHECKED and not (fitting or reason):
            reason = f"checked with no device: {self.job(case, host).unfit}"
        result = self.result(case, id, fitting, outcome, reason, seen)
        return replace(result, seconds=seen.seconds or time.perf_counter() - started)

    def healthy(self, device: Device, runtime: str | None = None) -> bool:
        """Run the self-test under a runtime, unless the device has passed that since its last fault."""
        runtime = runtime or device.runtime
        if runtime not in self._proven[device] and not self._fault(device, runtime):
            fault = self_test(self.pool, replace(device, sanitizer=""), runtime)
            if not fault:
                self._proven[device].add(runtime)
            elif isinstance(fault, NoToolchain):
                self._runtime_faults[device, runtime] = fault
            elif runtime != device.runtime:
                self._runtime_faults[device, runtime] = f"under {runtime}, {fault}"
            else:
                self.faults[device] = f"under {runtime}, " * bool(device.views) + fault
        return not self._fault(device, runtime)

    def _fault(self, device: Device, runtime: str) -> str:
        return self.faults.get(device) or self._runtime_faults.get((device, runtime), "")

    def complaint(self, device: Device, runtime: str | None = None) -> str:
        """Why the device is not `healthy`."""
        fault = self._fault(device, runtime or device.runtime)
        if isinstance(fault, NoToolchain):
            return fault
        return f"{device} failed its self-test; try `kernward doctor`\n{fault}"

    def observe(self, case: Case, device: Device | None, first_step: int = 0) -> Observation:
        if first_step == len(self.options.steps):
            return self.stress(case, device, self._observe_in_child(case, device))
        inner = functools.partial(self.observe, first_step=first_step + 1)
        return self.options.steps[first_step](self, case, device, inner)

    def _observe_in_child(self, case: Case, device: Device | None) -> Observation:
        if case.finding:
            return Observation(reach=Reach.CHECKED, findings=(case.finding,))
        job = self.job(case, device)
        try:
            seen = self._perform(job, device)
        except ChildLost as lost:
            if job.foreign and lost.phase is Phase.BUILD:  # Another vendor's source can abort a compiler.
                return self._perform(replace(job, compile=False), device)
            seen = Observation(reach=_REACH.get(lost.phase, Reach.CHECKED), findings=(lost.finding,))
            if device and device.type == SIMULATOR:
                seen = with_reports(seen, lost.finding.output, case.entry.benign_races)
        if device and seen.reach is Reach.RAN:
            self.discard_if_harmed(case.entry, device, seen.findings)
            seen = self._located(job, device, seen)
        return seen

    def _located(self, job: Job, device: Device, seen: Observation) -> Observation:
        """With the runtime of a child that was lost, and the buffer behind a fault under CUDA or HIP."""
        seen = replace(seen, runtime=seen.runtime or first_runtime(device, job.case.requires))
        fault, entry = next(iter(errors(seen.findings)), None), job.case.entry
        if not (fault and fault.code is Code.CRASH and fault.kernel) or seen.runtime == "opencl":
            return seen
        deadlines = Deadlines(run=entry.timeout or DEFAULT_TIMEOUT, build=job.settings.build_timeout)
        with closing(child := self.child(entry, device)):
            found = with_buffer(fault, job, lambda call: call_for(entry, child, deadlines, call))
        self._proven.pop(device, None)
        return replace(seen, findings=tuple(found if one is fault else one for one in seen.findings))

    def child(self, entry: Entry, device: Device | None) -> Child:
        """Closing it gives the next call a new one."""
        return self.pool.child(device, own_variables(entry))

    def discard_if_harmed(self, entry: Entry, device: Device, findings: Sequence[Finding]) -> None:
        """Its context may be dead, its heap overwritten, or Oclgrind out of reports."""
        codes = {finding.code for finding in errors(findings)}
        overwritten = device.type == "cpu" and Code.OUT_OF_BOUNDS in codes
        if codes & _FATAL or overwritten or (codes and device.type == SIMULATOR):
            self.child(entry, device).close()

    def job(self, case: Case, device: Device | None) -> Job:
        unfit = (case.unfit(device) or "") if device else "there is no OpenCL device"
        # Memory and labels say nothing about whether the source suits this device's compiler.
        dialects = (replace(wanted, type=None, memory=0, labels=()) for wanted in case.requires)
        return Job(
            case=case,
            settings=case_settings(
                self._shell, heeded(case.entry.env, is_command=bool(case.entry.command)), self.registry
            ),
            limits=case.entry.limits.tightened(self.options.limits),
            check_only=not self.launches(case),
            unfit=unfit,
            foreign=bool(device and unfit and any(wanted.unmet_by(device) for wanted in dialects)),
        )

    def result(
        self, case: Case, id: str, device: Device | None, outcome: Outcome, reason: str, seen: Observation
    ) -> Result:
        entry, problem = case.entry, case.problem
        name, driver = seen.ran_on or ((device.title, device.driver) if device else ("", ""))
        return Result(
            id=id or case.name,
            outcome=outcome,
            entry=entry.name,
            device=name,
            driver=driver,
            runtime=seen.runtime,
            node=device.node if device else "",
            solver=case.solver,
            dtype=problem.dtype if problem else "",
            direction=problem.direction if problem else "",
            family="" if entry.command else case.family.value,
            swept={name: _storable(value) for name, value in entry.kernel.swept.items()}
            if entry.kernel
            else {},
            problem=self.registry.operation(entry.op).format(problem) if entry.op and problem else "",
            issue=entry.issue,
            env=dict(entry.env),
            check_only=entry.check_only,
            findings=seen.findings,
            reason=reason,
            notes=(*seen.notes, *[_SNAPSHOT] * (entry.snapshot and seen.reach is Reach.RAN)),
            verified=seen.verified and not entry.snapshot,
            error_share=seen.error_share,
            stress=seen.stress,
            stress_missing=seen.stress_missing,
            launches=seen.launches,
            timing=seen.timing,
            output=seen.output,
        )

    def close(self) -> None:
        self.pool.close()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def launches(self, case: Case) -> bool:
        """Whether the case needs a healthy device."""
        return not (self.options.check_only or case.entry.check_only or case.finding)

    def _perform(self, job: Job, device: Device | None) -> Observation:
        if device and device.sanitizer and not (job.check_only or job.unfit):
            return under_each_tool(device, functools.partial(self._perform_behind, job, device))
        return self._perform_in(self.child(job.case.entry, device), job, device)

    def _perform_behind(self, job: Job, device: Device, wrapper: Sequence[str]) -> Observation:
        with Child(device, own_variables(job.case.entry), wrapper) as child:
            try:
                return self._perform_in(child, job, device)
            except ChildLost as lost:
                return Observation(reach=_REACH.get(lost.phase, Reach.CHECKED), findings=(lost.finding,))
            finally:
                child.finish()

    def _perform_in(self, child: Child, job: Job, device: Device | None) -> Observation:
        entry = job.case.entry
        deadlines = Deadlines(run=entry.timeout or DEFAULT_TIMEOUT, build=job.settings.build_timeout)
        try:
            seen = call_for(entry, child, deadlines, Call(service.perform, job))
        except ChildLost:
            raise
        except FindingError as error:
            reach = Reach.NOTHING if isinstance(error, NotPerformed) else Reach.CHECKED
            seen = Observation(reach=reach, findings=(error.finding,))
        return with_output(seen, child, device, entry.benign_races)


def _storable(value: float | str) -> float | str:
    """JSON has no infinity and no NaN."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
