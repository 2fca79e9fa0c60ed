"""Which devices this machine has, and which of them a run uses."""

import functools
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from kernward.child import service
from kernward.child.protocol import CannotRun
from kernward.child.service import Call
from kernward.formats.files import format_of
from kernward.model.devices import RUNTIMES, SIMULATOR, Device
from kernward.model.errors import KernwardError
from kernward.model.signatures import Format, Module
from kernward.runner.compute_sanitizer import sanitized
from kernward.runner.interpreters import thread_limits
from kernward.runner.sanitizer import sanitizer_env
from kernward.runner.supervisor import Child, ChildLost, Pool
from kernward.runner.visibility import allotted
from kernward.runtimes.base import Unavailable

_TITLES = {"opencl": "OpenCL", "cuda": "CUDA", "hip": "HIP"}
NO_OCLGRIND = "Oclgrind is not installed: add Kernward's `oclgrind` extra, or Debian's oclgrind"
_NO_DEVICE = (
    "no OpenCL device was found. Install the GPU's driver, or PoCL to run on the CPU "
    "(Kernward's `pocl` extra, or Debian's pocl-opencl-icd); then try `kernward doctor`"
)


def discover(env: Mapping[str, str] = {}, *, keep: bool = False) -> list[Device]:
    """GPUs first. The drivers themselves apply `CUDA_VISIBLE_DEVICES` and `ROCR_VISIBLE_DEVICES`."""
    return survey(env, keep=keep)[0]


def survey(
    env: Mapping[str, str] = {}, *, thorough: bool = False, keep: bool = False
) -> tuple[list[Device], dict[str, str]]:
    """The devices, and by runtime what is wrong with a driver that is there and cannot be used.

    Only a `thorough` survey looks for such drivers among OpenCL's. With `keep`, the child that has listed
    them is left as the spare, for a process that goes on to run cases.
    """
    troubles = {}
    with closing(Pool({**thread_limits(None if keep else 1), **env})) as pool:
        cards = [device for device in _listed(pool.child(None)) if device.type != SIMULATOR]
        cards = allotted(cards, {**os.environ, **env})
        if thorough and (broken := pool.child(None).call(Call(service.broken_opencl_drivers))):
            troubles["opencl"] = "\n".join(broken)
        for runtime in RUNTIMES[1:]:
            try:
                listed = _listed(pool.child(None), runtime)
                # AMD's OpenCL lists cards by address, and HIP as HIP_VISIBLE_DEVICES has them.
                for device in sorted(listed, key=lambda one: one.slot) if runtime == "hip" else listed:
                    _add(cards, device)
            except KernwardError as error:
                troubles[runtime] = str(error)
                keep &= isinstance(error, Unavailable)  # A driver that failed may have harmed the child.
        if keep:
            pool.leave_as_spare()
    # The loader lists the system's drivers before the embedded PoCL, and the sort keeps that order.
    cards.sort(key=lambda device: device.type != "gpu")
    return [replace(device, index=index) for index, device in enumerate(cards)], troubles


def _add(cards: list[Device], device: Device) -> None:
    """A card keeps the name and the driver that its first runtime gives, so its results and stores stay."""
    alike = [
        card
        for card in cards
        if card.vendor == device.vendor
        and device.runtime not in card.runtimes
        and card.may_be_at(device.slot)
    ]
    if card := min(alike, key=lambda card: card.slot != device.slot, default=None):
        cards[cards.index(card)] = replace(card.joined(device), slot=device.slot)
    else:
        cards.append(device)


@functools.cache
def sanitized_gpus() -> tuple[Device, ...]:
    """One at most: where CUDA cases and programs run when the run's device is Oclgrind."""
    return tuple(sanitized(discover))


def discover_oclgrind() -> Device | None:
    with Child(None, thread_limits(1) | sanitizer_env()) as child:
        return next((device for device in _listed(child) if device.type == SIMULATOR), None)


def discover_sanitizer() -> Device:
    if device := discover_oclgrind() or next(iter(sanitized_gpus()), None):
        return device
    raise KernwardError(NO_OCLGRIND)


def _listed(child: Child, runtime: str = "opencl") -> list[Device]:
    failed = f"listing the {_TITLES[runtime]} devices failed"
    try:
        listed = child.call(Call(service.list_devices, runtime))
    except ChildLost as lost:
        raise KernwardError(f"{failed}: {lost.finding.message}\n{lost.finding.output}") from None
    except RuntimeError as error:
        raise KernwardError(f"{failed}: {str(error).splitlines()[-1]}") from None
    if isinstance(listed, CannotRun):
        raise Unavailable(str(listed))
    return listed


def chosen_devices(
    specs: Sequence[str],
    *,
    sanitize: bool,
    check_only: bool,
    each_device: bool,
    runtime: str | None = None,
    keep: bool = True,
) -> list[Device]:
    """This machine's devices for a run with these options. Only one that launches nothing may have none."""
    if sanitize:
        return [discover_sanitizer()]
    present, troubles = survey(keep=keep)
    if not runtime:
        return select(present, specs, each_device) if present or specs or not check_only else []
    named = select(present, specs, each_device) if specs else present
    able = [device.under(runtime) for device in named if runtime in device.runtimes]
    if not able and not check_only:
        cause = troubles.get(runtime, "try `kernward doctor`")
        raise KernwardError(f"no {'chosen ' * bool(specs)}device has the runtime {runtime}: {cause}")
    return able if specs or not able else select(able)


def select(devices: Sequence[Device], specs: Sequence[str] = (), each_device: bool = False) -> list[Device]:
    """The devices that the specs name, or by default the GPUs, and the first CPU if they lack OpenCL."""
    if not devices:
        raise KernwardError(_NO_DEVICE)
    if not specs:
        gpus = [device for device in devices if device.type == "gpu"]
        lacking = not any("opencl" in device.runtimes for device in gpus)
        return gpus + [device for device in devices if device.type != "gpu"][: int(lacking)]
    for spec in specs:
        if not any(matches(device, spec) for device in devices):
            present = "; ".join(f"{device.index}: {device.model}, {device.type}" for device in devices)
            raise KernwardError(f"no device matches {spec!r}. This machine has {present}")
    return matching(devices, specs, each_device)


def matching(devices: Sequence[Device], specs: Sequence[str], each_device: bool) -> list[Device]:
    """`cpu` passes over a second PoCL, which adds no cores and may not work, unless each is to have a run."""
    narrower = [spec for spec in specs if spec.strip().lower() != "cpu"]
    seconds = [] if each_device else [one for one in devices if any(map(one.defers_to, devices))]
    return [
        device
        for device in devices
        if any(matches(device, spec) for spec in (narrower if device in seconds else specs))
    ]


def matches(device: Device, spec: str) -> bool:
    """`gpu`, `cpu`, `all`, an index, or part of the name of the device, its driver or its architecture."""
    wanted = spec.strip().lower()
    if wanted in ("all", "gpu", "cpu", "accelerator"):
        return wanted in ("all", device.type)
    if wanted.isdecimal() and len(wanted) <= 2:  # 4090 is a name.
        return int(wanted) == device.index
    return bool(wanted) and wanted in f"{device.model}\n{device.platform}\n{device.arch}".lower()


def compile_modules(path: Path, options: Sequence[str] = ()) -> tuple[Module, ...]:
    """Raises FindingError with the compiler's log. OpenCL C goes through the default device's."""
    present = select(discover(keep=True)) if format_of(path) is Format.OPENCL else []
    with Child(next((device for device in present if "opencl" in device.runtimes), None)) as child:
        return child.call(Call(service.modules_of, path.absolute(), options))
