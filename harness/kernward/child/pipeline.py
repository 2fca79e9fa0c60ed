"""The way of one case through a child: plan, contract check, and then, if both allow, the run."""

from collections.abc import Sequence
from dataclasses import replace

from kernward.child.checking import CheckedPlan, plan_and_check, with_types
from kernward.child.logs import log_job
from kernward.child.protocol import CannotRun, Job
from kernward.child.session import Session
from kernward.model.entries import Entry
from kernward.model.findings import FindingError, errors, in_order
from kernward.model.results import Observation, Reach


def perform(session: Session, job: Job) -> Observation:
    job = with_types(session, job)
    checked = plan_and_check(session, job)
    log_job(session, job, checked.plan)
    return replace(_observed(session, job, checked), runtime=checked.runtime)


def _observed(session: Session, job: Job, checked: CheckedPlan) -> Observation:
    if errors(checked.findings):
        return Observation(reach=Reach.CHECKED, findings=checked.findings)
    if checked.obstacle:
        return Observation(reach=Reach.NOTHING, reason=checked.obstacle)
    if job.check_only or job.unfit:
        return _only_checked(session, job, checked)

    from kernward.child.running import run

    try:
        judgement = run(session, job, checked)
    except CannotRun as reason:
        return Observation(reach=Reach.SKIPPED, findings=checked.findings, reason=str(reason))
    except FindingError as error:
        return Observation(reach=Reach.RAN, findings=in_order([error.finding, *checked.findings]))
    gap = _why_unverified(job.case.entry, checked, judgement.uncompared)
    return Observation(
        reach=Reach.RAN,
        findings=in_order([*judgement.findings, *checked.findings]),
        notes=(gap,) if gap else judgement.notes,
        verified=not gap,
        error_share=judgement.share,
        launches=len(checked.plan.launches),
        sources={kernel.name: str(versions[0].file) for kernel, versions in checked.signatures.items()},
    )


def _why_unverified(entry: Entry, checked: CheckedPlan, uncompared: Sequence[str]) -> str | None:
    intermediates = entry.kernel.intermediates if entry.kernel else ()
    final = [one.name for one in checked.tensors if one.access != "in" and one.name not in intermediates]
    if uncompared := [name for name in uncompared if name in final or not final]:
        cause = "it has no `want` or `reference`" if entry.kernel else "validation is off"
        return f"{', '.join(uncompared)} was not compared with a reference: {cause}"
    if all(tensor.access == "in" for tensor in checked.tensors):
        return "nothing was compared with a reference: no buffer is an output"
    if (relative := entry.tolerance.relative or 0) >= 1:
        return f"a `tolerance` of {relative:g} passes an output of zeros: it is a share, not a count of ulps"
    return None


def _only_checked(session: Session, job: Job, checked: CheckedPlan) -> Observation:
    device = session.device if session.device and session.device.runtime == checked.runtime else None
    cause = f"it does not build on {device.model}" if device else "there is no OpenCL device"
    if undeclared := [kernel.name for kernel in checked.unloaded if kernel.args is None]:
        return Observation(reach=Reach.NOTHING, reason=f"{undeclared[0]} could not be checked: {cause}")
    return Observation(
        reach=Reach.CHECKED if job.check_only else Reach.SKIPPED,
        findings=checked.findings,
        reason="" if job.check_only else job.unfit,
        notes=tuple(
            f"{kernel.name} was checked against its declaration alone: {cause}" for kernel in checked.unloaded
        ),
    )
