"""Planning a case, and the contract check of its plan against the real kernels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from kernward.child import modules
from kernward.child.protocol import CannotRun, Job, Phase
from kernward.child.runtime_choice import Choice, choose_runtime, own_choice, possible_runtimes
from kernward.child.session import Session
from kernward.contract.check import check_plan, storage_of
from kernward.model.devices import (
    Device,
    Requires,
    Target,
    allowed_runtimes,
    first_runtime,
    limits_for,
    target_for,
)
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError, in_order
from kernward.model.operations import Request, Tensor
from kernward.model.plans import Kernel, Plan
from kernward.model.settings import Settings
from kernward.model.signatures import Format, Signature
from kernward.runtimes.base import Unavailable
from kernward.suite.blame import blame

if TYPE_CHECKING:
    from kernward.suite.plugins import Registry


def plan_case(
    case: Case, registry: Registry | None, target: Target, settings: Settings
) -> tuple[tuple[Tensor, ...], Plan]:
    """Raises FindingError if a plugin raises, or returns something that cannot be run."""
    if case.entry.kernel:
        return case.entry.kernel.tensors, Plan(steps=case.entry.kernel.launches)
    assert registry is not None
    assert case.problem is not None
    solver = registry.solver(case.solver)
    with blame(f"{solver.op}.tensors"):
        tensors = tuple(registry.operation(solver.op).tensors(case.problem))
        if all(tensor.access == "in" for tensor in tensors):
            raise KernwardError("the problem has no output")
    with blame(f"{solver.name}.plan"):
        plan = solver.plan(
            Request(problem=case.problem, target=target, params=case.params, settings=settings)
        )
        _require_usable(plan, tensors)
    return tensors, plan


def plan_or_finding(case: Case, registry: Registry, target: Target, settings: Settings) -> Plan | Finding:
    try:
        return plan_case(case, registry, target, settings)[1]
    except FindingError as error:
        return error.finding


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


@dataclass(frozen=True)
class CheckedPlan:
    """A plan with its tensors, and what the contract check made of it."""

    tensors: tuple[Tensor, ...]
    plan: Plan
    signatures: Mapping[Kernel, Sequence[Signature]]
    """Empty for a kernel that could not be loaded."""
    findings: tuple[Finding, ...]
    runtime: str = ""
    """The one that it needs. Empty if none can run it."""
    obstacle: str = ""
    """Why it was held to its declarations alone, and cannot run: a missing compiler, say."""

    @property
    def unloaded(self) -> list[Kernel]:
        return [kernel for kernel, versions in self.signatures.items() if not versions]

    def why_not_on(self, device: Device) -> str:
        """Why the device's runtime cannot launch it. Empty if it can."""
        if self.obstacle or self.runtime == device.runtime:
            return self.obstacle
        return Requires(runtime=self.runtime).unmet_by(device) or f"it needs the runtime {self.runtime}"


def with_types(session: Session, job: Job) -> Job:
    """The job with the types that its entry leaves to the kernels. Raises FindingError."""
    entry, spec = job.case.entry, job.case.entry.kernel
    if spec is None or spec.typed is None:
        return job
    signatures: list[Signature | None] = []
    for launch in spec.launches:
        try:
            choice = choose_runtime(session, job, Plan(steps=spec.launches))
            versions = modules.locate(session, launch.kernel, choice)
        except (FindingError, CannotRun, Unavailable):  # The contract check reports it.
            return job
        signatures.append(versions[0] if versions else None)
    try:
        typed = spec.typed(signatures)
    except KernwardError as error:
        message = f"with the kernel's own types, {error}"
        raise FindingError(Finding(code=Code.ARG_RANGE, message=message, place=str(entry.file))) from None
    return replace(job, case=replace(job.case, entry=replace(entry, spec=typed)))


def plan_and_check(session: Session, job: Job) -> CheckedPlan:
    registry = session.registry_for(job.case)
    with session.announce(Phase.PLAN, job.case.solver):
        tensors, plan = plan_case(job.case, registry, target_of(session, job), job.settings)
    try:
        choice = choose_runtime(session, job, plan)
    except CannotRun as reason:
        declared = check(session, job, tensors, plan, Choice("", (), compile=False))
        return replace(declared, obstacle=str(reason))
    return check(session, job, tensors, plan, choice)


def session_for(session: Session, job: Job) -> Session:
    """The session of the runtime that a case will run under."""
    device = session.device
    if device is None or job.unfit or len(device.runtimes) == 1:
        return session
    session = session.under(first_runtime(device, job.case.requires))
    if len([name for name in allowed_runtimes(job.case.requires) if name in device.runtimes]) == 1:
        return session
    registry = session.registry_for(job.case)
    try:
        with session.announce(Phase.PLAN, job.case.solver):
            _, plan = plan_case(job.case, registry, target_of(session, job), job.settings)
        usable = [name for name in possible_runtimes(job.case, plan) if name in device.runtimes]
    except (FindingError, CannotRun):  # The contract check reports it.
        return session
    return session.under(usable[0]) if usable else session


def check(
    session: Session, job: Job, tensors: tuple[Tensor, ...], plan: Plan, choice: Choice | None = None
) -> CheckedPlan:
    """Without a `choice`, the plan is one that runs beside the case's own, under the session's runtime."""
    choice = choice or own_choice(session, job)
    signatures: dict[Kernel, Sequence[Signature]] = {}
    failures, obstacle = [], ""
    for kernel in dict.fromkeys(launch.kernel for launch in plan.launches):
        try:
            signatures[kernel] = modules.locate(session, kernel, choice)
        except Unavailable as error:
            signatures[kernel], obstacle = (), str(error)
        except FindingError as error:
            signatures[kernel] = ()
            if not (job.foreign and not choice.targets and error.finding.code is Code.BUILD_FAILED):
                failures.append(replace(error.finding, kernel=kernel.name))
    # Code for another architecture is bound by that one's limits, not by this device's.
    here = not job.unfit and session.device is not None and session.device.runtime == choice.runtime
    runs_here = here and not any(
        isinstance(modules.choose(session, versions), str) for versions in signatures.values() if versions
    )
    limits = limits_for(session.device if runs_here else None, job.limits.under(choice.runtime))
    if not runs_here:
        from kernward.suite.limits import limits_of_architecture

        for versions in signatures.values():
            for arch in (one.arch for one in versions if one.format is not Format.OPENCL):
                limits = limits.tightened(limits_of_architecture(arch).under(choice.runtime))
    storage = storage_of(tensors, plan)
    findings = check_plan(plan, storage, signatures, limits, target_of(session, job).alignment)
    return CheckedPlan(tensors, plan, signatures, in_order([*findings, *failures]), choice.runtime, obstacle)


def target_of(session: Session, job: Job) -> Target:
    device = None if job.unfit else session.device
    return target_for(device, limits_for(device, job.limits))
