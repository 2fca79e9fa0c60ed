"""Compiling HIP C++ to a code object."""

import os
import re
import shutil
from collections.abc import Sequence

from kernward.formats.sources import Source
from kernward.model.signatures import Format
from kernward.runtimes.base import DriverError, Unavailable
from kernward.runtimes.module_api.command import compile_with, identity_of

_OPTIONS = (
    "--genco",
    "--no-gpu-bundle-output",
    "-std=c++17",
    "-O3",
    "-g",
    "-w",
    "-include",
    "hip/hip_runtime.h",
)
"""As under NVRTC, the runtime's header need not be included. `-g` does not change clang's code."""
_UNKNOWN_TARGET = re.compile(
    r"invalid target ID|unsupported HIP gpu architecture|cannot find ROCm device library"
)


class Hipcc:
    format, vendor, version = Format.HIP, "amd", "hipcc"

    def __init__(self) -> None:
        rocm = os.environ.get("ROCM_PATH", "/opt/rocm")
        program = shutil.which("hipcc") or shutil.which("hipcc", path=f"{rocm}/bin")
        if not program:
            raise Unavailable("hipcc is not on PATH: install ROCm (on Debian: sudo apt-get install hipcc)")
        self._program = program
        self.identity = identity_of(program, "HIPCC_", "HIP_CLANG_", "HIP_PATH", "ROCM_PATH")

    def build(self, text: str, source: Source, flags: Sequence[str], target: str) -> bytes:
        arch = (
            [] if any(flag.startswith("--offload-arch") for flag in flags) else [f"--offload-arch={target}"]
        )
        try:
            return compile_with([self._program, *_OPTIONS, *arch, *flags], ".hip", text, source)
        except DriverError as error:
            if arch and _UNKNOWN_TARGET.search(str(error)):
                raise Unavailable(f"this hipcc cannot build for {target}: install a later ROCm") from None
            raise

    def with_debug_info(
        self, binary: bytes, text: str, source: Source, flags: Sequence[str], target: str
    ) -> bytes:
        return binary
