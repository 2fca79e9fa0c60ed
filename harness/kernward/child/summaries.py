"""What a child can say of a solver's plan without the driver, and the fingerprint of all behind it."""

import functools
import hashlib
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kernward.child.checking import check, plan_case, target_of
from kernward.child.protocol import Job, PlanSummary
from kernward.child.session import Session
from kernward.disk import Stamp, stamp_of
from kernward.formats.sources import current_source
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError, errors
from kernward.model.operations import Tensor
from kernward.model.plans import Kernel, Launch, Plan
from kernward.stores.kernels import compiler_variables
from kernward.suite.plugins import Registry

_OURS = frozenset({"kernward", "__main__", *sys.stdlib_module_names})
_variables = functools.cache(compiler_variables)
_first_stamp = functools.cache(stamp_of)


def fingerprint(registry: Registry, case: Case, tensors: tuple[Tensor, ...], plan: Plan) -> str:
    """Empty if a kernel's file is unreadable, which the contract check reports."""
    try:
        kernels = {kernel: _kernel(kernel) for kernel in {launch.kernel for launch in plan.launches}}
    except KernwardError:
        return ""
    steps = [
        (kernels[step.kernel], _fields(step.args), step.global_size, step.local_size)
        + (step.shared,) * bool(step.shared)
        if isinstance(step, Launch)
        else step
        for step in plan.steps
    ]
    parts = code_digest(registry, case.solver), tensors, steps, plan.scratch, _variables()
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


def note_code(registry: Registry) -> None:
    for name in registry.solvers:
        code_files(registry, name)
        code_digest(registry, name)


def summary_of(session: Session, job: Job, tensors: tuple[Tensor, ...], plan: Plan) -> PlanSummary:
    return PlanSummary(
        fingerprint=fingerprint(session.registry, job.case, tensors, plan),
        workspace_bytes=int(sum(one.nbytes for one in plan.scratch)),
        steps=len(plan.steps),
    )


def summarise(session: Session, job: Job, checked: bool) -> PlanSummary:
    try:
        tensors, plan = plan_case(job.case, session.registry, target_of(session, job), job.settings)
    except FindingError as error:
        return PlanSummary(findings=(error.finding,))
    findings = errors(check(session, replace(job, compile=False), tensors, plan).findings) if checked else ()
    summary = summary_of(session, job, tensors, plan)
    files = files_behind(session.registry, job.case.solver, plan) if summary.fingerprint else {}
    return replace(summary, findings=findings, files=files)
