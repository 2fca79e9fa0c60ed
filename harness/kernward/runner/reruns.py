"""Telling a flaky failure from a steady one."""

from dataclasses import dataclass, replace

from kernward.messages import counted
from kernward.model.devices import Device
from kernward.model.entries import Case
from kernward.model.findings import Code, Finding, errors, in_order
from kernward.model.results import Observation, Outcome
from kernward.reports.text import headline, render_finding
from kernward.runner.runner import Observe, Runner
from kernward.runner.verdict import verdict


@dataclass(frozen=True)
class Reruns:
    """A step that repeats a failure up to `most` times, each in a new child. The seed is the case's own."""

    most: int

    def __call__(self, runner: Runner, case: Case, device: Device | None, observe: Observe) -> Observation:
        first = observe(case, device)
        failure = _unexpected(case, device, first)
        if failure is None or failure.code.before_launch:
            return first
        repeated: list[Code] = []
        for attempt in range(1, self.most + 1):
            # A device that the failure has wrecked would only fail again, each time after a timeout.
            if device and failure.code in (Code.CRASH, Code.TIMEOUT) and not runner.healthy(device):
                return _noted(first, "reruns stopped: the device failed its self-test")
            runner.child(case.entry, device).close()
            again = observe(case, device)
            if other := _unexpected(case, device, again):
                repeated.append(other.code)
            elif verdict(case, device, again)[0] is Outcome.NOT_RUN:
                return _noted(first, f"it could not be rerun: {again.reason}")
            else:
                warnings = [finding for finding in again.findings if finding.warning]
                flaky = self._flaky(failure, first, attempt, again)
                return replace(again, findings=in_order([flaky, *warnings]), output=first.output)
        codes = ", ".join(dict.fromkeys(repeated))
        return _noted(first, f"it failed again in {counted(self.most, 'rerun')} ({codes})")

    def _flaky(self, failure: Finding, first: Observation, attempt: int, again: Observation) -> Finding:
        """The first failure goes inside the finding: beside it, it would be the primary one."""
        ended = "failed only as expected" if errors(again.findings) else "passed"
        return Finding(
            code=Code.FLAKY,
            message=f"rerun {attempt} of {self.most} {ended}, after {headline(failure)}",
            kernel=failure.kernel,
            subject=failure.subject,
            place=failure.place,
            heat_map=failure.heat_map,
            output="\n".join(map(render_finding, errors(first.findings))),
            hint="the inputs were the same: look for a race, unset memory or a failing device",
        )


def _unexpected(case: Case, device: Device | None, seen: Observation) -> Finding | None:
    found = errors(seen.findings)
    return found[0] if found and verdict(case, device, seen)[0] is Outcome.FAILED else None


def _noted(seen: Observation, note: str) -> Observation:
    return replace(seen, notes=(*seen.notes, note))
