"""Planning a case, and the contract check of its plan against the real kernels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kernward.child import modules
from kernward.child.protocol import Job, Phase
from kernward.child.session import Session
from kernward.contract.check import check_plan, storage_of
from kernward.model.devices import Target, limits_for, target_for
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError, in_order
from kernward.model.operations import Request, Tensor
from kernward.model.plans import Kernel, Plan
from kernward.model.settings import Settings
from kernward.model.signatures import Format, Signature
from kernward.suite.blame import blame
from kernward.suite.limits import limits_of_architecture
from kernward.suite.plugins import Registry

if TYPE_CHECKING:
    from kernward.child.launching import Executable, Trial


@dataclass(frozen=True)
class Workload:
    tensors: tuple[Tensor, ...]
    plan: Plan


def plan_case(case: Case, registry: Registry, target: Target, settings: Settings) -> Workload:
    """Raises FindingError if a plugin raises, or returns something that cannot be run."""
    if case.entry.kernel:
        return Workload(case.entry.kernel.tensors, Plan(steps=[case.entry.kernel.launch]))
    solver = registry.solver(case.solver)
    assert case.problem is not None
    with blame(f"{solver.op}.tensors"):
        tensors = tuple(registry.operation(solver.op).tensors(case.problem))
        if all(tensor.access == "in" for tensor in tensors):
            raise KernwardError("the problem has no output")
    with blame(f"{solver.name}.plan"):
        plan = solver.plan(
            Request(problem=case.problem, target=target, params=case.params, settings=settings)
        )
        _require_usable(plan, tensors)
    return Workload(tensors, plan)


def _require_usable(plan: object, tensors: tuple[Tensor, ...]) -> None:
    if not isinstance(plan, Plan):
        raise KernwardError(f"it returned {plan!r:.100}, not a Plan")
    if not plan.steps:
        raise KernwardError("the plan has no steps")
    for buffer in plan.scratch:
        if buffer.size < 1 or buffer.size % 1:
            raise KernwardError(f"the size of {buffer.name} is {buffer.size}")
    names = Counter([*(tensor.name for tensor in tensors), *(buffer.name for buffer in plan.scratch)])
    if repeated := [name for name, count in names.items() if count > 1]:
        raise KernwardError(f"two buffers are named {repeated[0]}")


class CannotRun(Exception):
    """Nothing is wrong with the case, but this device cannot run it. The message says why."""


@dataclass(frozen=True)
class Checked:
    workload: Workload
    signatures: Mapping[Kernel, Sequence[Signature]]
    """Empty for a kernel that could not be loaded."""
    findings: tuple[Finding, ...]

    @property
    def unloaded(self) -> list[Kernel]:
        return [kernel for kernel, versions in self.signatures.items() if not versions]

    def load(self, session: Session) -> "Executable":
        from kernward.child.launching import Executable

        chosen = {}
        for kernel, versions in self.signatures.items():
            signature = modules.choose(session, versions)
            if isinstance(signature, str):
                raise CannotRun(signature)
            chosen[kernel] = modules.load(session, kernel, signature)
        storage = storage_of(self.workload.tensors, self.workload.plan)
        return Executable(self.workload.plan, chosen, {name: one.element for name, one in storage.items()})

    def trial(self, session: Session, seed: int = 0) -> "Trial":
        from kernward.child.launching import Trial

        return Trial(tensors=self.workload.tensors, executable=self.load(session), seed=seed)


def plan_and_check(session: Session, job: Job) -> Checked:
    registry = session.registry
    with session.announce(Phase.PLAN, job.case.solver):
        workload = plan_case(job.case, registry, _target(session, job), job.settings)
    return check(session, job, workload)


def check(session: Session, job: Job, workload: Workload) -> Checked:
    signatures: dict[Kernel, Sequence[Signature]] = {}
    failures = []
    for kernel in dict.fromkeys(launch.kernel for launch in workload.plan.launches):
        try:
            signatures[kernel] = modules.locate(session, kernel, job.compile and session.device is not None)
        except FindingError as error:
            signatures[kernel] = ()
            if not (job.foreign and error.finding.code is Code.BUILD_FAILED):
                failures.append(replace(error.finding, kernel=kernel.name))
    # Code for another architecture is bound by that one's limits, not by this device's.
    runs_here = not job.unfit and not any(
        isinstance(modules.choose(session, versions), str) for versions in signatures.values() if versions
    )
    limits = limits_for(session.device if runs_here else None, job.limits)
    for versions in () if runs_here else signatures.values():
        for arch in (one.arch for one in versions if one.format is not Format.OPENCL):
            limits = limits.tightened(limits_of_architecture(arch))
    storage = storage_of(workload.tensors, workload.plan)
    findings = check_plan(workload.plan, storage, signatures, limits, _target(session, job).alignment)
    return Checked(workload, signatures, in_order([*findings, *failures]))


def _target(session: Session, job: Job) -> Target:
    device = None if job.unfit else session.device
    return target_for(device, limits_for(device, job.limits))
