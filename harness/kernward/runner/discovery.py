"""Which devices this machine has, and which of them a run uses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernward.child import service
from kernward.child.service import Call
from kernward.model.devices import SIMULATOR, Device
from kernward.model.errors import KernwardError
from kernward.model.signatures import Module
from kernward.runner.sanitizer import sanitizer_env
from kernward.runner.supervisor import Child, ChildLost

_NO_DEVICE = (
    "no OpenCL device was found. Install the GPU's driver, or PoCL to run on the CPU "
    "(Kernward's `pocl` extra, or Debian's pocl-opencl-icd); then try `kernward doctor`"
)


def discover(env: Mapping[str, str] = {}) -> list[Device]:
    """GPUs first. The drivers themselves apply `CUDA_VISIBLE_DEVICES` and `ROCR_VISIBLE_DEVICES`."""
    real = [device for device in _listed(env) if device.type != SIMULATOR]
    # The loader lists the system's drivers before the embedded PoCL, and the sort keeps that order.
    real.sort(key=lambda device: device.type != "gpu")
    return [replace(device, index=index) for index, device in enumerate(real)]


def discover_sanitizer() -> Device:
    for device in _listed(sanitizer_env()):
        if device.type == SIMULATOR:
            return device
    raise KernwardError("Oclgrind is not installed: add Kernward's `oclgrind` extra, or Debian's oclgrind")


def _listed(env: Mapping[str, str]) -> list[Device]:
    with Child(None, {"OPENBLAS_NUM_THREADS": "1", **env}) as child:
        try:
            return child.call(Call(service.list_devices))
        except ChildLost as lost:
            raise KernwardError(
                f"listing the OpenCL devices failed: {lost.finding.message}\n{lost.finding.output}"
            ) from None
        except RuntimeError as error:
            raise KernwardError(f"listing the OpenCL devices failed: {str(error).splitlines()[-1]}") from None


def chosen_devices(specs: Sequence[str], *, sanitize: bool, check_only: bool) -> list[Device]:
    """This machine's devices for a run with these options. Only one that launches nothing may have none."""
    if sanitize:
        return [discover_sanitizer()]
    present = discover()
    return select(present, specs) if present or specs or not check_only else []


def select(devices: Sequence[Device], specs: Sequence[str] = ()) -> list[Device]:
    """The devices that the specs name, or by default all GPUs, else the first CPU. No match is an error."""
    if not devices:
        raise KernwardError(_NO_DEVICE)
    if not specs:
        return [device for device in devices if device.type == "gpu"] or [devices[0]]
    for spec in specs:
        if not any(matches(device, spec) for device in devices):
            present = "; ".join(f"{device.index}: {device.model}, {device.type}" for device in devices)
            raise KernwardError(f"no device matches {spec!r}. This machine has {present}")
    return [device for device in devices if any(matches(device, spec) for spec in specs)]


def matches(device: Device, spec: str) -> bool:
    """`gpu`, `cpu`, `all`, an index, or part of the name of the device, its driver or its architecture."""
    wanted = spec.strip().lower()
    if wanted in ("all", "gpu", "cpu", "accelerator"):
        return wanted in ("all", device.type)
    if wanted.isdecimal() and len(wanted) <= 2:  # 4090 is a name.
        return int(wanted) == device.index
    return bool(wanted) and wanted in f"{device.model}\n{device.platform}\n{device.arch}".lower()


def compile_modules(path: Path, options: Sequence[str] = ()) -> tuple[Module, ...]:
    """Through the default device's compiler. Raises FindingError with its log if the file does not build."""
    with Child(select(discover())[0]) as child:
        return child.call(Call(service.modules_of, path.absolute(), options))
