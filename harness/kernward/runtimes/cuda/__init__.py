"""Internal: the CUDA runtime, through cuda-bindings and NVRTC."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from kernward.model.devices import Device
from kernward.runtimes.base import Compiler, Context, Unavailable


def devices() -> list[Device]:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    with _extra():
        from kernward.runtimes.cuda.driver import CudaDriver
        from kernward.runtimes.cuda.nvrtc import toolchain
        from kernward.runtimes.module_api.driver import list_devices

        toolchain()  # Even a cubin is verified by kernels that are built from source.
    return list_devices(CudaDriver())


def open(device: Device) -> Context:
    with _extra():
        from kernward.runtimes.cuda.fences import FencedContext

    return FencedContext(device)


def compiler_for(target: str) -> Compiler:
    with _extra():
        from kernward.runtimes.cuda.nvrtc import toolchain
        from kernward.runtimes.module_api.compiler import CxxCompiler

        return CxxCompiler(toolchain(), target)


@contextmanager
def _extra() -> Iterator[None]:
    """cuda-bindings raises a RuntimeError for a library that it cannot find, and an old one lacks names."""
    try:
        yield
    except (ImportError, RuntimeError, AttributeError):
        raise Unavailable("CUDA's bindings or NVRTC are missing: install Kernward's `cuda` extra") from None
