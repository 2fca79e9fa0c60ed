"""All that a child can be asked. A caller names a function here in a `Call`, so that both ends are typed.

Supervisors import this module too. Each function therefore imports its work only when it is called.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

from kernward.child.protocol import Attempt, CannotRun, Fences, Job, Keep, Phase, PlanSummary
from kernward.child.session import Session
from kernward.model.devices import Device, Target
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Finding
from kernward.model.plans import Plan
from kernward.model.results import Condition, Observation
from kernward.model.settings import Settings
from kernward.model.signatures import Format, Module
from kernward.runtimes import load_runtime
from kernward.runtimes.base import DriverError, Unavailable, Unit

if TYPE_CHECKING:
    from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")


class Call(Generic[R]):
    """`function(session, *args)`, to be run in a child.

    Where the first of the arguments is a job, the session is that of the job's runtime.
    """

    def __init__(
        self, function: Callable[Concatenate[Session, P], R], *args: P.args, **keywords: P.kwargs
    ) -> None:
        self._function: Callable[..., R] = function
        self._args, self._keywords = args, keywords

    def __call__(self, session: Session) -> R:
        if self._args and isinstance(self._args[0], Job):
            from kernward.child.checking import session_for

            session = session_for(session, self._args[0])
        return self._function(session, *self._args, **self._keywords)


def list_devices(session: Session, runtime: str) -> list[Device] | CannotRun:
    try:
        return load_runtime(runtime).devices()
    except Unavailable as error:
        return CannotRun(str(error))
    except DriverError as error:
        raise KernwardError(str(error)) from None


def broken_opencl_drivers(session: Session) -> list[str]:
    from kernward.runtimes.opencl.registry import broken_drivers

    return broken_drivers()


def perform(session: Session, job: Job) -> Observation:
    """Plan a case, check its contract and, if both allow, run and verify it."""
    from kernward.child import pipeline

    return pipeline.perform(session, job)


def plant(session: Session, fault: int, settings: Settings, runtime: str) -> Observation | CannotRun:
    """Run the self-test's kernel with one of the faults of `planted.cl`."""
    from kernward.child import self_test

    try:
        return self_test.plant(session.under(runtime), fault, settings)
    except Unavailable as error:
        return CannotRun(str(error))


def run_only(session: Session, job: Job, fences: Fences | None) -> CannotRun | None:
    """Launch a case and judge nothing: between fences, or for Oclgrind to watch."""
    from kernward.child.stress import CaseUnderStress

    try:
        CaseUnderStress(session, job).run(fences)
    except CannotRun as reason:
        return reason
    return None


def buffers(session: Session, job: Job) -> list[str]:
    """Those that a case's launches are given."""
    from kernward.child.stress import CaseUnderStress

    return CaseUnderStress(session, job).buffers()


def disturb(session: Session, job: Job, condition: Condition, passed: bool) -> Finding | CannotRun | None:
    """Run a case with poison in local memory, or with delayed warps. `passed` is of its plain run."""
    from kernward.child.stress import CaseUnderStress

    try:
        case = CaseUnderStress(session, job)
        return case.with_poison(passed) if condition is Condition.POISON else case.with_delays(passed)
    except CannotRun as reason:
        return reason


def dump(
    session: Session, job: Job, folder: Path, launch: bool, condition: Condition | None
) -> str | CannotRun:
    """Save a case's arrays, and say what was left out. Without `launch`, only inputs and wanted values."""
    from kernward.child import debugging

    try:
        return debugging.dump(session, job, folder, launch, condition)
    except CannotRun as reason:
        return reason


def check(
    session: Session, job: Job, inputs: Mapping[str, NDArray[Any]] | None
) -> tuple[tuple[Finding, ...], dict[str, NDArray[Any]]] | CannotRun:
    """Verify a solver on the caller's arrays, or on seeded ones."""
    from kernward.child import debugging

    try:
        return debugging.check(session, job, inputs)
    except CannotRun as reason:
        return reason


def run_padded(session: Session, job: Job, bare: tuple[str, bool] | None) -> list[str]:
    """Launch a case with room round its buffers, and give their names. None is named if there is no room."""
    from kernward.child import strays

    try:
        return strays.run_padded(session, job, bare)
    except CannotRun:
        return []


def sample_times(session: Session, job: Job) -> list[list[float]] | str:
    """The milliseconds of each timed run in each round, or why the case cannot be timed."""
    from kernward.child import timing

    return timing.sample(session, job)


def modules_of(session: Session, file: Path, options: Sequence[str]) -> tuple[Module, ...]:
    """The kernels of a file. Raises FindingError with the compiler's log if it does not build."""
    from kernward.child import modules

    return modules.modules_of(session, file, options)


def modules_of_linked(session: Session, units: Sequence[Unit], options: str) -> tuple[Module, ...]:
    """The kernels of an OpenCL program that a traced host compiled in parts and linked."""
    from kernward.runtimes.opencl import compiler
    from kernward.runtimes.opencl.context import OpenCLContext

    context, file = session.context, units[0].file
    assert isinstance(context, OpenCLContext)
    with session.announce(Phase.BUILD, str(file)):
        try:
            kernels = compiler.linked_signatures(context.handle, units, options)
        except (DriverError, OSError) as error:
            raise KernwardError(f"it cannot be linked again: {error}") from None
    return (Module(file=file, format=Format.OPENCL, arch="", kernels=tuple(kernels)),)


def load_plugins(session: Session) -> None:
    """Note the solvers' files as they are now, since a later edit is not the code that runs."""
    from kernward.child import summaries

    summaries.note_code(session.registry)


def summarise(session: Session, jobs: Sequence[Job], checked: bool) -> list[PlanSummary]:
    """Without the driver. With `checked`, each plan is also held to its kernels' declarations."""
    from kernward.child import summaries
    from kernward.child.checking import session_for

    with session.announce(Phase.PLAN, ", ".join(job.case.solver for job in jobs)):
        return [summaries.summarise(session_for(session, job), job, checked) for job in jobs]


def open_device(session: Session) -> None:
    """Do now what would count against the first attempt of a Find."""
    from kernward.child import attempts  # noqa: F401

    for runtime in session.device.runtimes if session.device else ():
        session.under(runtime).reservations  # noqa: B018
    gc.freeze()  # A full collection that walks every imported module takes longer than an attempt.


def attempt(session: Session, job: Job, keep: Keep) -> Attempt:
    """Check, verify and time one solver."""
    from kernward.child import attempts

    return attempts.attempt(session, job, keep)


def without_binary(session: Session, job: Job) -> list[str]:
    """The plan's source kernels that the store has no binary for."""
    from kernward.child import attempts

    return attempts.without_binary(session, job)


def compute(session: Session, job: Job, inputs: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """A solver's outputs for the caller's arrays. Raises FindingError if anything is wrong."""
    from kernward.child import unverified

    return unverified.compute(session, job, inputs)


def scratch_written(session: Session, job: Job, page: int) -> dict[str, int]:
    """For each scratch buffer of a case that has passed, the bytes of the pages that a run changes."""
    from kernward.child import unverified

    return unverified.scratch_written(session, job, page)


def plans(
    session: Session, cases: Sequence[Case], target: Target, settings: Settings
) -> list[Plan | Finding]:
    from kernward.child.checking import plan_or_finding

    registry = session.registry
    with session.announce(Phase.PLAN, cases[0].solver):
        return [plan_or_finding(case, registry, target, settings) for case in cases]
