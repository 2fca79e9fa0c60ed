"""What a child can say of a solver's plan without the driver, and the fingerprint of all behind it."""

import functools
import hashlib
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kernward.child.checking import Workload, check, plan_case
from kernward.child.protocol import Job, Phase, PlanSummary
from kernward.child.session import Session
from kernward.disk import Stamp, stamp_of
from kernward.formats.sources import current_source
from kernward.model.devices import limits_for, target_for
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError, errors
from kernward.model.plans import Kernel, Launch, Plan
from kernward.model.types import element_type
from kernward.stores.kernels import compiler_variables
from kernward.suite.plugins import Registry

_OURS = frozenset({"kernward", "__main__", *sys.stdlib_module_names})
_variables = functools.cache(compiler_variables)
_first_stamp = functools.cache(stamp_of)


def fingerprint(registry: Registry, case: Case, workload: Workload) -> str:
    """Empty if a kernel's file is unreadable, which the contract check reports."""
    plan = workload.plan
    try:
        kernels = {kernel: _kernel(kernel) for kernel in {launch.kernel for launch in plan.launches}}
    except KernwardError:
        return ""
    steps = [
        (kernels[step.kernel], _fields(step.args), step.global_size, step.local_size)
        if isinstance(step, Launch)
        else step
        for step in plan.steps
    ]
    parts = code_digest(registry, case.solver), workload.tensors, steps, plan.scratch, _variables()
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def files_behind(registry: Registry, solver: str, plan: Plan) -> dict[str, Stamp | None]:
    """Every file that a fingerprint may have come from. Raises KernwardError if a kernel is unreadable."""
    kernels = {launch.kernel for launch in plan.launches}
    sources = (current_source(file, kernel.flags) for kernel in kernels for file in kernel.files)
    return code_files(registry, solver) | {path: stamp for source in sources for path, stamp in source.stamps}


def code_files(registry: Registry, solver: str) -> dict[str, Stamp | None]:
    """The files of a solver's packages, and of any other module that it might use, as first seen."""
    files = {str(file) for package in _packages(registry, solver) for file in _files_of(package)}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        # An installed package is replaced whole, so its first file stands for the rest.
        if file and name.partition(".")[0] not in _OURS and not ("." in name and "-packages/" in file):
            files.add(file)
    return {file: _first_stamp(file) for file in files}


@functools.cache
def code_digest(registry: Registry, solver: str) -> str:
    """Of a solver's version, and the Python source of each package that it or its operation comes from.

    It is taken once, when the plugins have just been loaded: a later edit is not the code that runs.
    """
    return f"{registry.origin(solver)} {' '.join(map(_source_digest, _packages(registry, solver)))}"


def _packages(registry: Registry, name: str) -> list[str]:
    solver = registry.solver(name)
    classes = (*type(solver).__mro__, *type(registry.operation(solver.op)).__mro__)
    return sorted({one.__module__.partition(".")[0] for one in classes} - _OURS)


@functools.cache
def _files_of(package: str) -> list[Path]:
    module = sys.modules.get(package)
    files = [file for folder in getattr(module, "__path__", ()) for file in sorted(Path(folder).rglob("*"))]
    files = files or [Path(getattr(module, "__file__", None) or "")]
    return [file for file in files if file.parent.name != "__pycache__" and file.is_file()]


@functools.cache
def _source_digest(package: str) -> str:
    digests = (
        hashlib.sha256(file.read_bytes()).digest() for file in _files_of(package) if file.suffix == ".py"
    )
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _fields(values: Iterable[object]) -> list[tuple[object, ...]]:
    """These have a far quicker repr than their dataclasses."""
    return [tuple(vars(value).values()) for value in values]


def _kernel(kernel: Kernel) -> str:
    digests = " ".join(current_source(file, kernel.flags).digest for file in kernel.files)
    return f"{kernel.name} {_fields(kernel.args or ())} {kernel.index_type} {digests}"


def start(session: Session) -> None:
    for name in session.registry.solvers:
        code_files(session.registry, name)
        code_digest(session.registry, name)


def outlines(session: Session, jobs: Sequence[Job], checked: bool) -> list[PlanSummary]:
    """With `checked`, each plan is also held to its kernels' declarations."""
    with session.announce(Phase.PLAN, ", ".join(job.case.solver for job in jobs)):
        return [_outline(session, job, checked) for job in jobs]


def outline_of(session: Session, job: Job, workload: Workload) -> PlanSummary:
    plan = workload.plan
    return PlanSummary(
        fingerprint=fingerprint(session.registry, job.case, workload),
        workspace_bytes=int(sum(one.size * element_type(one.dtype).size for one in plan.scratch)),
        steps=len(plan.steps),
    )


def _outline(session: Session, job: Job, checked: bool) -> PlanSummary:
    target = target_for(session.device, limits_for(session.device, job.limits))
    try:
        workload = plan_case(job.case, session.registry, target, job.settings)
    except FindingError as error:
        return PlanSummary(findings=(error.finding,))
    findings = errors(check(session, replace(job, compile=False), workload).findings) if checked else ()
    outline = outline_of(session, job, workload)
    files = files_behind(session.registry, job.case.solver, workload.plan) if outline.fingerprint else {}
    return replace(outline, findings=findings, files=files)
