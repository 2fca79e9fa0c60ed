"""Which runtime a case runs under, and which compilers its contract is checked with."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from kernward.child.protocol import CannotRun, Job
from kernward.child.session import Session
from kernward.formats.files import FORMATS, format_of
from kernward.model import architectures
from kernward.model.devices import RUNTIMES, allowed_runtimes
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.plans import Launch, Local, Plan
from kernward.model.signatures import Format
from kernward.runtimes.base import Unavailable

if TYPE_CHECKING:
    from kernward.child.programs import Programs

_VENDORS = {"cuda": "nvidia", "hip": "amd"}


class Choice(NamedTuple):
    runtime: str
    formats: tuple[Format, ...]
    """Those of source that is built. Any other source is passed over."""
    targets: tuple[str, ...] = ()
    """The architectures that it is built for with no device. Empty where the device builds it."""
    compile: bool = True

    def compilers(self, session: Session) -> list[Programs]:
        """Raises Unavailable."""
        if not self.compile:
            return []
        return [session.compiler(self.runtime, target) for target in self.targets] or [session.programs]


def own_choice(session: Session, job: Job) -> Choice:
    """For the self-test and device references. Kernward's own OpenCL C builds under every runtime."""
    runtime = session.device.runtime if session.device else RUNTIMES[0]
    formats = (Format.OPENCL, *_source_formats(runtime))
    return Choice(runtime, formats, compile=job.compile and session.device is not None)


def choose_runtime(session: Session, job: Job, plan: Plan) -> Choice:
    """The session's own if it can be. Raises CannotRun where no runtime is left."""
    possible, device = possible_runtimes(job.case, plan), session.device
    if device and device.runtime in possible and (device.runtime == "opencl" or not job.unfit):
        return Choice(device.runtime, _source_formats(device.runtime), compile=job.compile)
    if possible[0] == "opencl":  # Only a device's own driver compiles OpenCL C.
        return Choice("opencl", _source_formats("opencl"), compile=False)
    choices = [
        Choice(name, _source_formats(name), _targets(session, job.case, name), job.compile)
        for name in possible
    ]
    for choice in choices if len(choices) > 1 else ():
        with suppress(Unavailable):
            choice.compilers(session)
            return choice
    return choices[0]


def possible_runtimes(case: Case, plan: Plan) -> list[str]:
    """The usual one first. Raises CannotRun if there is none."""
    possible = allowed_runtimes(case.requires)
    if not possible:
        named = dict.fromkeys(" or ".join(wanted.runtime) for wanted in case.requires if wanted.runtime)
        raise CannotRun(f"it cannot run both under {' and under '.join(named)}")
    # CUDA source is built as HIP only when that is asked for. A kernel entry's own formats ask for nothing.
    stated = [case.entry.requires] if case.entry.kernel else case.requires
    as_hip = "cuda" not in possible or any("hip" in wanted.runtime for wanted in stated)
    for launch in {(one.kernel, one.shared, _has_local(one)): one for one in plan.launches}.values():
        own = _runtimes_of(launch, as_hip)
        if not any(name in own for name in possible):
            raise CannotRun(
                f"{launch.kernel.name} runs under {' or '.join(own)}, not {' or '.join(possible)}"
            )
        possible = [name for name in possible if name in own]
    return [name for name in possible if _suits(case, name)] or possible


def _runtimes_of(launch: Launch, as_hip: bool) -> list[str]:
    found: set[str] = set()
    for file in launch.kernel.files:
        try:
            format = format_of(file)
        except KernwardError:  # The contract check reports it.
            return list(RUNTIMES)
        usual, *others = FORMATS[format].runtimes
        if format is Format.CUDA and not as_hip:
            others = []
        elif usual == "opencl" and others and launch.shared:  # OpenCL has only local arguments,
            usual = others[0]
        elif usual == "opencl" and _has_local(launch):  # and no other runtime has those.
            others = []
        found |= {usual, *others}
    return [name for name in RUNTIMES if name in found]


def _has_local(launch: Launch) -> bool:
    return any(isinstance(value, Local) for value in launch.args)


def _suits(case: Case, runtime: str) -> bool:
    """Whether the runtime's GPUs can be of the vendor and the architecture that the case requires."""
    return runtime not in _VENDORS or all(
        _VENDORS[runtime] in (wanted.vendor or _VENDORS.values())
        and runtime in (set(map(architectures.runtime_of, wanted.arch)) or RUNTIMES)
        for wanted in case.requires
    )


def _source_formats(runtime: str) -> tuple[Format, ...]:
    return tuple(format for format, row in FORMATS.items() if format.is_source and runtime in row.runtimes)


def _targets(session: Session, case: Case, runtime: str) -> tuple[str, ...]:
    wanted = next((one.arch for one in case.requires if one.arch), ())
    present = [session.device.arch] if session.device else []
    return tuple(architectures.to_build_for(runtime, wanted or present))
