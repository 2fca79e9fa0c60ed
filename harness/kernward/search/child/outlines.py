"""What a child can say of solvers without the driver."""

from collections.abc import Sequence
from dataclasses import replace

from kernward.execute.child.checking import check
from kernward.execute.child.session import Session
from kernward.execute.protocol import Job
from kernward.model.findings import FindingError, errors
from kernward.model.phases import Phase
from kernward.model.types import element_type
from kernward.planning.targets import limits_for, target_for
from kernward.planning.workloads import Workload, plan_case
from kernward.search.child.fingerprints import code_digest, code_files, files_behind, fingerprint
from kernward.search.protocol import Outline


def start(session: Session) -> None:
    for name in session.registry.solvers:
        code_files(session.registry, name)
        code_digest(session.registry, name)


def outlines(session: Session, jobs: Sequence[Job], checked: bool) -> list[Outline]:
    """With `checked`, each plan is also held to its kernels' declarations."""
    with session.announce(Phase.PLAN, ", ".join(job.case.solver for job in jobs)):
        return [_outline(session, job, checked) for job in jobs]


def outline_of(session: Session, job: Job, workload: Workload) -> Outline:
    plan = workload.plan
    return Outline(
        fingerprint=fingerprint(session.registry, job.case, workload),
        workspace_bytes=int(sum(one.size * element_type(one.dtype).size for one in plan.scratch)),
        steps=len(plan.steps),
    )


def _outline(session: Session, job: Job, checked: bool) -> Outline:
    target = target_for(session.device, limits_for(session.device, job.limits))
    try:
        workload = plan_case(job.case, session.registry, target, job.settings)
    except FindingError as error:
        return Outline(findings=(error.finding,))
    findings = errors(check(session, replace(job, compile=False), workload).findings) if checked else ()
    outline = outline_of(session, job, workload)
    files = files_behind(session.registry, job.case.solver, workload.plan) if outline.fingerprint else {}
    return replace(outline, findings=findings, files=files)
