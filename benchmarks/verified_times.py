"""Kernward's side of versus_cudnn.py: cases built and verified in parallel, then timed one at a time."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from kernward import Kernel, Plan, Settings
from kernward.child.checking import plan_and_check, plan_case
from kernward.child.protocol import Job
from kernward.child.service import Call
from kernward.child.session import Session
from kernward.model.devices import Device, limits_for, target_for
from kernward.model.entries import Case
from kernward.model.results import Outcome
from kernward.reports.text import render_result
from kernward.runner.runner import Runner
from kernward.suite.plugins import Registry


class Crew:
    """Runners on one device. `_owners` gives each kernel to one of them, so that it is built once."""

    def __init__(self, device: Device, registry: Registry, size: int) -> None:
        self._device, self._registry = device, registry
        self._runners = [Runner([device], registry) for _ in range(size)]
        self._owners: dict[Kernel, Runner] = {}
        self.failures: list[str] = []

    def plan(self, case: Case) -> Plan:
        target = target_for(self._device, limits_for(self._device, case.entry.limits))
        return plan_case(case, self._registry, target, Settings())[1]

    def verify(self, cases: Sequence[Case], deadline: float) -> list[Case]:
        """Those that ran and were right. Cases not begun by the deadline are left out."""
        owners, passed = [self._owner(case) for case in cases], set()

        def work(runner: Runner) -> None:
            for number, case in enumerate(cases):
                if owners[number] is runner and time.monotonic() < deadline:
                    result = runner.run(case)
                    if result.outcome is Outcome.PASSED and result.verified:
                        passed.add(number)
                    else:
                        self.failures.append(f"{case.name} with {case.params}\n{render_result(result)}")

        with ThreadPoolExecutor(len(self._runners)) as threads:
            list(threads.map(work, self._runners))
        return [cases[number] for number in sorted(passed)]

    def times(self, case: Case, runs: int) -> list[float]:
        runner = self._owner(case)
        call = Call(time_in_child, runner.job(case, self._device), runs)
        return list(runner.pool.child(self._device).call(call))

    def close(self) -> None:
        for runner in self._runners:
            runner.close()

    def _owner(self, case: Case) -> Runner:
        turn = self._runners[len(self._owners) % len(self._runners)]
        return self._owners.setdefault(self.plan(case).launches[0].kernel, turn)


def time_in_child(session: Session, job: Job, runs: int) -> list[float]:
    from kernward.child.launching import LoadedPlan
    from kernward.child.timing import device_times, filled

    loaded = LoadedPlan(session, plan_and_check(session, job))
    with filled(loaded) as memory:
        return device_times(loaded, memory, runs)
