"""The self-test: proof that a device can show each kind of fault, and the remedies where it cannot."""

import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernward.child import service
from kernward.child.protocol import CannotRun
from kernward.child.service import Call
from kernward.model.devices import SIMULATOR, Device
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, FindingError, errors
from kernward.model.settings import Settings
from kernward.runner.calls import with_output
from kernward.runner.supervisor import Pool


@dataclass(frozen=True)
class Planted:
    number: int
    """As in `child/planted.cl`."""
    what: str
    code: Code | None


FAULTS = (
    Planted(0, "a correct kernel", None),
    Planted(1, "an overrun", Code.OUT_OF_BOUNDS),
    Planted(2, "an underrun", Code.OUT_OF_BOUNDS),
    Planted(3, "an unwritten output", Code.UNWRITTEN),
    Planted(4, "a wrong value", Code.MISMATCH),
    Planted(5, "a modified input", Code.INPUT_MODIFIED),
)
_RACE = Planted(6, "a race", Code.RACE)


class NoToolchain(str):
    """The remedy for a runtime whose library or compiler is missing. Nothing is wrong with the device."""


def self_test(pool: Pool, device: Device, runtime: str | None = None) -> str | None:
    """What is wrong with the device, or None if every planted fault was seen and nothing else."""
    child = pool.child(device)
    for planted, settings in _trials(device):
        try:
            seen = child.call(Call(service.plant, planted.number, settings, runtime or device.runtime))
        except FindingError as error:
            return f"{error}\n{error.finding.output}".rstrip()
        except (KernwardError, RuntimeError) as error:
            return f"{error}\n{child.output()}".rstrip()
        if isinstance(seen, CannotRun):
            return NoToolchain(seen)
        found = errors(with_output(seen, child, device).findings)
        if planted.code is None and found:
            return f"{planted.what} failed: [{found[0].code}] {found[0].message}"
        if planted.code and planted.code not in (finding.code for finding in found):
            return f"{planted.what} went unseen with verification on the {settings.verify_on}"
    if device.type == SIMULATOR:
        child.close()  # Oclgrind stops reporting after so many errors.
    return None


def taken_out(device: Device, complaint: str) -> str:
    """One line for a run's summary."""
    summary, _, detail = complaint.partition("\n")
    return f"device {device.index} was taken out: {summary} ({detail.splitlines()[0]})"


def _trials(device: Device) -> Iterator[tuple[Planted, Settings]]:
    for planted in FAULTS:
        yield planted, Settings(verify_on="host")
        if device.type == "gpu":
            yield planted, Settings(verify_on="device")
    if device.type == SIMULATOR:
        yield _RACE, Settings(verify_on="host")


SPARE_POCL = (
    "another PoCL works, and is preferred to this one. If this is the `pocl` extra's, it can go: "
    "pip uninstall pocl-binary-distribution"
)
_SYSTEM_POCL = "install the system's PoCL (on Debian: sudo apt-get install pocl-opencl-icd)"
_GPU_SIGNS = {
    "nvidia": (
        Path("/dev/nvidiactl"),
        "CUDA_VISIBLE_DEVICES",
        "echo libnvidia-opencl.so.1 | sudo tee /etc/OpenCL/vendors/nvidia.icd",
    ),
    "amd": (
        Path("/dev/kfd"),
        "ROCR_VISIBLE_DEVICES",
        "install ROCm's OpenCL runtime, and join the group that owns /dev/kfd",
    ),
}


def remedy_for(device: Device, fault: str) -> str:
    """For a device that failed its self-test."""
    if "went unseen" in fault:
        return "this driver can hide real faults: update it, or use another device"
    if device.vendor != "pocl":
        return "check the driver's installation, and that no other program holds the device"
    if "unknown target CPU" in fault:
        return f"this PoCL is older than the processor: {_SYSTEM_POCL}"
    if not shutil.which("ld") or "cannot find" in fault:
        return "PoCL links each kernel with ld and gcc's libraries (on Debian: sudo apt-get install gcc)"
    return f"check that PoCL's cache (POCL_CACHE_DIR) is writable and not mounted noexec, or {_SYSTEM_POCL}"


def missing_gpu_remedies(devices: Sequence[Device]) -> Iterator[tuple[str, str]]:
    """For each vendor whose kernel driver is loaded and whose GPUs OpenCL does not list."""
    for vendor, (node, variable, remedy) in _GPU_SIGNS.items():
        if node.exists() and not any(device.vendor == vendor for device in devices):
            hidden = f"{variable} is {os.environ[variable]!r}: unset it" if variable in os.environ else ""
            yield f"{node} exists, and OpenCL lists no {vendor} GPU", hidden or remedy
