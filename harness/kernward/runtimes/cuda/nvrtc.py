"""Compiling CUDA C++ to a cubin: with NVRTC, or with nvcc where a file holds more than device code."""

import functools
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from cuda import pathfinder
from cuda.bindings import nvrtc

from kernward.formats.files import SUFFIXES
from kernward.formats.sources import Source
from kernward.model.findings import Code
from kernward.model.signatures import Format
from kernward.runtimes.base import DriverError, Unavailable
from kernward.runtimes.module_api.command import compile_with, identity_of

_STANDARD = Path(__file__).with_name("standard.h")
_STANDARD_NAMES = [
    name
    for stem in ("assert", "float", "limits", "math", "stddef", "stdint", "stdio", "stdlib")
    for name in (f"{stem}.h", f"c{stem}")
]
_ARCH = re.compile(r"--?(arch|gpu-architecture)(=|$)")
_HOST_ONLY = re.compile(r"-O\d?|-g|--expt-relaxed-constexpr")
"""Options of nvcc's that say nothing to NVRTC."""
_DEBUG = ("-G", "-D__restrict__=volatile")
_NEEDS_NVCC = re.compile(
    r"(?:could not|cannot) open source file|host (?:function|variable)|<<<"
    r"|identifier \"cuda[A-Z]|\"std\"|std::|unrecognized option"
)


class Nvrtc:
    format, vendor = Format.CUDA, "nvidia"

    def __init__(self) -> None:
        _, major, minor = nvrtc.nvrtcVersion()
        self._headers = pathfinder.find_nvidia_header_directory("cudart")
        toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin")
        self._nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=toolkit)
        self.version = f"NVRTC {major}.{minor}"
        self.identity = f"{self.version} {identity_of(self._nvcc, 'NVCC_') if self._nvcc else ''}"

    def build(self, text: str, source: Source, flags: Sequence[str], target: str) -> bytes:
        options = [*flags] if any(map(_ARCH.match, flags)) else [f"-arch={target}", *flags]
        try:
            return self._in_process(text, source, options)
        except DriverError as error:
            if "invalid value for --gpu-architecture" in str(error) and len(options) > len(flags):
                raise Unavailable(
                    f"{self.version} cannot build for {target}: install another release"
                ) from None
            if "failed to open libnvrtc-builtins" in str(error):
                raise Unavailable("NVRTC lacks libnvrtc-builtins: install Kernward's `cuda` extra") from None
            is_opencl = SUFFIXES.get(source.file.suffix.lower()) is Format.OPENCL
            if is_opencl or not _NEEDS_NVCC.search(str(error)):
                raise
            if not self._nvcc:
                hint = "NVRTC builds no host code: put nvcc on PATH, or guard it with #ifndef __CUDACC_RTC__"
                raise DriverError(str(error), Code.BUILD_FAILED, hint) from None
        return compile_with([self._nvcc, "-cubin", "-w", *options], ".cu", text, source)

    def with_debug_info(
        self, binary: bytes, text: str, source: Source, flags: Sequence[str], target: str
    ) -> bytes:
        """A build of its own, since -G changes the code. See debug_info.py for the `volatile`."""
        for debug in (_DEBUG, _DEBUG[:1]):
            try:
                return self.build(text, source, [*flags, *debug], target)
            except DriverError:
                continue
        return binary

    def _in_process(self, text: str, source: Source, options: Sequence[str]) -> bytes:
        folders = (*source.folders, *filter(None, [self._headers]))
        words = ["-default-device", "-w", *(f"-I{folder}" for folder in folders)]
        encoded = [os.fsencode(word) for word in (*words, *options) if not _HOST_ONLY.fullmatch(word)]
        names = [
            name.encode()
            for name in _STANDARD_NAMES
            if not any((one / name).exists() for one in source.folders)
        ]
        headers = [_STANDARD.read_bytes()] * len(names)
        _, program = nvrtc.nvrtcCreateProgram(
            text.encode(errors="replace"), os.fsencode(source.file), len(headers), headers, names
        )
        try:
            if nvrtc.nvrtcCompileProgram(program, len(encoded), encoded)[0]:
                log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
                nvrtc.nvrtcGetProgramLog(program, log)
                raise DriverError(log.rstrip(b"\0").decode(errors="replace").strip(), Code.BUILD_FAILED)
            cubin = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
            if not cubin:
                raise DriverError(
                    "the options ask for no machine code: name an sm_ architecture", Code.BUILD_FAILED
                )
            nvrtc.nvrtcGetCUBIN(program, cubin)
            return bytes(cubin)
        finally:
            nvrtc.nvrtcDestroyProgram(program)


toolchain = functools.cache(Nvrtc)
