"""Which runtime a case runs under, and which compilers its contract is checked with."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kernward.child.protocol import CannotRun, Job
from kernward.child.session import Session
from kernward.formats.cxx_names import names_kernel
from kernward.formats.files import FORMATS, format_of, read_modules
from kernward.model import architectures
from kernward.model.devices import RUNTIMES, allowed_runtimes
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.plans import Image, Launch, Local, Plan, Pointer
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
    for launch in {(id(one.kernel), one.shared, _has_local(one)): one for one in plan.launches}.values():
        own = _runtimes_of(launch, as_hip)
        if not any(name in own for name in possible):
            raise CannotRun(
                f"{launch.kernel.name} runs under {' or '.join(own)}, not {' or '.join(possible)}"
            )
        possible = [name for name in possible if name in own]
    return [name for name in possible if _suits(case, name)] or possible


def _runtimes_of(launch: Launch, as_hip: bool) -> list[str]:
    try:
        found = {name for file in launch.kernel.files for name in _runtimes_of_file(file, launch, as_hip)}
    except (KernwardError, FindingError):  # The contract check reports it.
        return list(RUNTIMES)
    return [name for name in RUNTIMES if name in found]


def _runtimes_of_file(file: Path, launch: Launch, as_hip: bool) -> tuple[str, ...]:
    format = format_of(file)
    runtimes = FORMATS[format].runtimes
    if format is Format.CUDA:
        return runtimes if as_hip else runtimes[:1]
    if len(runtimes) == 1 or _has_local(launch):  # Only OpenCL has local arguments.
        return runtimes[:1]
    if launch.shared or (format is Format.PTX and _has_plain_pointer(file, launch)):
        return runtimes[1:]
    return runtimes


def _has_plain_pointer(file: Path, launch: Launch) -> bool:
    """As in nvcc's PTX. Without `.ptr .global`, NVIDIA's OpenCL passes a buffer's handle for its address."""
    kernels = (one for module in read_modules(file, launch.kernel.flags) for one in module.kernels)
    return any(
        isinstance(value, Pointer) and not isinstance(value, Image) and param.space in ("", "generic")
        for kernel in kernels
        if names_kernel(launch.kernel.name, kernel.name)
        for value, param in zip(launch.args, kernel.params, strict=False)
    )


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
