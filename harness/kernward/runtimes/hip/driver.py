"""HIP's module API, under CUDA's names. AMD's Python bindings are tied to one ROCm release; these are not."""

import ctypes
import os
import re
from ctypes import c_char_p, c_float, c_int, c_size_t, c_ubyte, c_uint, c_ushort, c_void_p
from pathlib import Path
from typing import Any

from kernward.runtimes.base import DriverError, Unavailable
from kernward.runtimes.module_api.driver import NO_DEVICE, failure

_COPY = (c_void_p, c_void_p, c_size_t, c_void_p)
_FUNCTIONS: dict[str, tuple[str, Any, tuple[Any, ...]]] = {
    # HIP's name, the type of what it writes through its first argument, and the types of the others.
    "DeviceGetCount": ("hipGetDeviceCount", c_int, ()),
    "DeviceGetAttribute": ("hipDeviceGetAttribute", c_int, (c_int, c_int)),
    "DeviceGetName": ("hipDeviceGetName", ctypes.c_char * 256, (c_int, c_int)),
    "DeviceGetPCIBusId": ("hipDeviceGetPCIBusId", ctypes.c_char * 256, (c_int, c_int)),
    "DeviceTotalMem": ("hipDeviceTotalMem", c_size_t, (c_int,)),
    "DriverGetVersion": ("hipRuntimeGetVersion", c_int, ()),
    "SetDevice": ("hipSetDevice", None, (c_int,)),
    "ModuleLoadData": ("hipModuleLoadData", c_void_p, (c_char_p,)),
    "ModuleUnload": ("hipModuleUnload", None, (c_void_p,)),
    "ModuleGetFunction": ("hipModuleGetFunction", c_void_p, (c_void_p, c_char_p)),
    "LaunchKernel": ("hipModuleLaunchKernel", None, (c_void_p, *[c_uint] * 7, *[c_void_p] * 3)),
    "MemAlloc": ("hipMalloc", c_void_p, (c_size_t,)),
    "MemHostAlloc": ("hipHostMalloc", c_void_p, (c_size_t, c_uint)),
    "MemFree": ("hipFree", None, (c_void_p,)),
    "MemcpyHtoDAsync": ("hipMemcpyHtoDAsync", None, _COPY),
    "MemcpyDtoHAsync": ("hipMemcpyDtoHAsync", None, _COPY),
    "MemcpyDtoDAsync": ("hipMemcpyDtoDAsync", None, _COPY),
    "MemsetD8Async": ("hipMemsetD8Async", None, (c_void_p, c_ubyte, c_size_t, c_void_p)),
    "MemsetD16Async": ("hipMemsetD16Async", None, (c_void_p, c_ushort, c_size_t, c_void_p)),
    "MemsetD32Async": ("hipMemsetD32Async", None, (c_void_p, c_uint, c_size_t, c_void_p)),
    "StreamSynchronize": ("hipStreamSynchronize", None, (c_void_p,)),
    "EventCreate": ("hipEventCreateWithFlags", c_void_p, (c_uint,)),
    "EventRecord": ("hipEventRecord", None, (c_void_p, c_void_p)),
    "EventElapsedTime": ("hipEventElapsedTime", c_float, (c_void_p, c_void_p)),
}
_ATTRIBUTES = {
    **{f"MAX_BLOCK_DIM_{axis}": 26 + number for number, axis in enumerate("XYZ")},
    **{f"MAX_GRID_DIM_{axis}": 29 + number for number, axis in enumerate("XYZ")},
    "MAX_THREADS_PER_BLOCK": 56,
    "MULTIPROCESSOR_COUNT": 63,
    "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": 74,  # AMD's GPUs allow all of it without being asked.
}
_NAME_BYTES = 256


def find_library() -> str | None:
    """The system's is left alone where no AMD GPU can be behind it: it takes long to load."""
    folders = [*filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))]
    has_gpu = Path("/dev/kfd").exists()
    if has_gpu:
        folders += [
            f"{os.environ.get('ROCM_PATH', '/opt/rocm')}/lib",
            "/usr/lib64",
            *map(str, Path("/usr/lib").glob("*-gnu")),
        ]
    return next(
        (str(file) for folder in folders for file in sorted(Path(folder).glob("libamdhip64.so*"))), None
    )


class HipDriver:
    runtime, vendor = "hip", "amd"

    def __init__(self) -> None:
        if (file := find_library()) is None:
            raise Unavailable("HIP's library, libamdhip64, is not installed: install ROCm")
        try:
            self._library = ctypes.CDLL(file)
        except OSError as error:
            raise Unavailable(f"HIP's library does not load: {error}") from None
        self._library.hipGetErrorName.restype = c_char_p

    def __call__(self, name: str, *arguments: Any) -> Any:
        symbol, written, types = _FUNCTIONS[name]
        result = [written()] if written else []
        values = (kind(value) for kind, value in zip(types, arguments, strict=True))
        if not hasattr(self._library, symbol):
            raise DriverError(f"HIP's library lacks {symbol}")
        if status := getattr(self._library, symbol)(*map(ctypes.byref, result), *values):
            text = self._library.hipGetErrorName(status).decode()
            raise failure(symbol, status, text, launching=name == "LaunchKernel")
        return result[0].value if result else None

    def count(self) -> int:
        none = self._library.hipGetDeviceCount(ctypes.byref(c_int())) == NO_DEVICE
        return 0 if none else int(self("DeviceGetCount"))

    def version(self) -> str:
        number = self("DriverGetVersion")
        return f"HIP {number // 10_000_000}.{number // 100_000 % 100}.{number % 100_000}"

    def attribute(self, ordinal: int, name: str) -> int:
        return int(self("DeviceGetAttribute", _ATTRIBUTES[name], ordinal))

    def target(self, ordinal: int) -> str:
        """The structure differs between releases. In each, the target is the one text after the name."""
        properties = ctypes.create_string_buffer(1 << 14)
        call = (
            getattr(self._library, "hipGetDevicePropertiesR0600", None)
            or self._library.hipGetDeviceProperties
        )
        call(properties, ordinal)
        if found := re.search(rb"gfx[0-9a-f]{3,}[-+:\w]*", properties.raw[_NAME_BYTES:]):
            return found[0].decode()
        raise DriverError(f"HIP does not say which architecture device {ordinal} has")

    def select(self, ordinal: int) -> None:
        self("SetDevice", ordinal)

    def load(self, binary: bytes) -> Any:
        return self("ModuleLoadData", binary)

    def allow_shared(self, function: Any, size: int) -> None:
        """No leave is needed."""
