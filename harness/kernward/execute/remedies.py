"""Known ways for an OpenCL set-up to be broken, and what mends each."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernward.model.devices import Device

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
