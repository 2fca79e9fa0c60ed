"""`device_args`: telling a program its worker's device, by the numbers under which the program sees it."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from kernward import runtimes
from kernward.model.devices import Device
from kernward.model.errors import KernwardError

_ASKER = Path(runtimes.__file__).with_name("opencl") / "numbering.py"
_OF_ONE_RUN = ("TMPDIR", "TMP", "TEMP", "PWD", "PYTEST_CURRENT_TEST")
_PATIENCE = 120


def device_words(template: Sequence[str], device: Device | None, env: Mapping[str, str]) -> list[str]:
    """A worker's GPU is the only one that its program sees, so that is device 0 of any runtime."""
    platform, number = 0, device.ordinal if device and device.type != "gpu" else 0
    if device and device.runtime == "opencl" and any("{platform}" in word for word in template):
        lasting = frozenset(item for item in env.items() if item[0] not in _OF_ONE_RUN)
        platform, number = _opencl_numbers(device, lasting)
    return [word.replace("{platform}", str(platform)).replace("{device}", str(number)) for word in template]


@cache
def _opencl_numbers(device: Device, env: frozenset[tuple[str, str]]) -> tuple[int, int]:
    """Hiding GPUs renumbers the platforms, so the question is put in the program's own environment."""
    words = [sys.executable, "-P", str(_ASKER), device.platform, device.name]
    try:
        done = subprocess.run(words, env=dict(env), capture_output=True, text=True, timeout=_PATIENCE)
        platform, number = map(int, done.stdout.split()[-2:])
    except (ValueError, subprocess.TimeoutExpired):
        raise KernwardError(
            f"device_args: in the program's environment, no OpenCL platform has {device.name}; "
            "look for a variable in `env` that hides it"
        ) from None
    return platform, number
