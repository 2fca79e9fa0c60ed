"""Planning a case, and the contract check of its plan against the real kernels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from kernward.child import modules
from kernward.child.protocol import CannotRun as CannotRun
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
from kernward.model.signatures import Signature
from kernward.suite.blame import blame
from kernward.suite.limits import limits_of_architecture
from kernward.suite.plugins import Registry


def plan_case(
    case: Case, registry: Registry, target: Target, settings: Settings
) -> tuple[tuple[Tensor, ...], Plan]:
    """Raises FindingError if a plugin raises, or returns something that cannot be run."""
    if case.entry.kernel:
        return case.entry.kernel.tensors, Plan(steps=case.entry.kernel.launches)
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

    @property
    def unloaded(self) -> list[Kernel]:
        return [kernel for kernel, versions in self.signatures.items() if not versions]


def with_types(session: Session, job: Job) -> Job:
    """The job with the types that its entry leaves to the kernels. Raises FindingError."""
    entry, spec = job.case.entry, job.case.entry.kernel
    if spec is None or spec.typed is None:
        return job
    signatures: list[Signature | None] = []
    for launch in spec.launches:
        try:
            versions = modules.locate(session, launch.kernel, job.compile and session.device is not None)
        except FindingError:  # The contract check reports it.
            return job
        signatures.append(versions[0] if versions else None)
    try:
        typed = spec.typed(signatures)
    except KernwardError as error:
        message = f"with the kernel's own types, {error}"
        raise FindingError(Finding(code=Code.ARG_RANGE, message=message, place=str(entry.file))) from None
    return replace(job, case=replace(job.case, entry=replace(entry, spec=typed)))


def plan_and_check(session: Session, job: Job) -> CheckedPlan:
    registry = session.registry
    with session.announce(Phase.PLAN, job.case.solver):
        tensors, plan = plan_case(job.case, registry, target_of(session, job), job.settings)
    return check(session, job, tensors, plan)


def check(session: Session, job: Job, tensors: tuple[Tensor, ...], plan: Plan) -> CheckedPlan:
    signatures: dict[Kernel, Sequence[Signature]] = {}
    failures = []
    for kernel in dict.fromkeys(launch.kernel for launch in plan.launches):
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
        for arch in (one.arch for one in versions if not one.format.is_source):
            limits = limits.tightened(limits_of_architecture(arch))
    storage = storage_of(tensors, plan)
    findings = check_plan(plan, storage, signatures, limits, target_of(session, job).alignment)
    return CheckedPlan(tensors, plan, signatures, in_order([*findings, *failures]))


def target_of(session: Session, job: Job) -> Target:
    device = None if job.unfit else session.device
    return target_for(device, limits_for(device, job.limits))
