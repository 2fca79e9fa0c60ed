"""NVIDIA's driver API."""

import ctypes
import re
from pathlib import Path
from typing import Any

from cuda.bindings import driver

from kernward.model.findings import Code
from kernward.runtimes.base import DriverError
from kernward.runtimes.module_api.driver import NO_DEVICE, failure

_LOG_BYTES = 1 << 14


class CudaDriver:
    runtime, vendor = "cuda", "nvidia"

    def __call__(self, name: str, *arguments: Any) -> Any:
        try:
            status, *results = getattr(driver, f"cu{name}")(*arguments)
        except (
            OverflowError,
            RuntimeError,
        ) as error:  # Too large a number; a function that the driver lacks.
            raise DriverError(f"cu{name} failed: {error}") from None
        if status:
            text = f"{status.name}, {(driver.cuGetErrorString(status)[1] or b'unknown').decode()}"
            raise failure(f"cu{name}", status, text, launching=name == "LaunchKernel")
        return results[0] if results else None

    def count(self) -> int:
        if driver.cuInit(0)[0] == NO_DEVICE:
            return 0
        self("Init", 0)
        return int(self("DeviceGetCount"))

    def version(self) -> str:
        """As NVIDIA's OpenCL gives it, so that a card has one name under both."""
        loaded = re.search(r"libcuda\.so\.(\d+\.[\d.]+)", Path("/proc/self/maps").read_text(errors="replace"))
        major, minor = divmod(self("DriverGetVersion"), 1000)
        return f"NVIDIA {loaded[1]}" if loaded else f"CUDA {major}.{minor // 10}"

    def attribute(self, ordinal: int, name: str) -> int:
        key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(self("DeviceGetAttribute", key, ordinal))

    def target(self, ordinal: int) -> str:
        major, minor = (self.attribute(ordinal, f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        return f"sm_{major}{minor}"

    def select(self, ordinal: int) -> None:
        self("CtxSetCurrent", self("DevicePrimaryCtxRetain", ordinal))

    def load(self, binary: bytes) -> Any:
        """PTX is assembled here, and only the log says what is wrong with it."""
        log, options = bytearray(_LOG_BYTES), driver.CUjit_option
        keys = [options.CU_JIT_ERROR_LOG_BUFFER, options.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        image = ctypes.create_string_buffer(binary)
        try:
            return self("ModuleLoadDataEx", ctypes.addressof(image), len(keys), keys, [log, _LOG_BYTES])
        except DriverError as error:
            printed = log.partition(b"\0")[0].decode(errors="replace")
            raise DriverError(f"{error}\n{printed}".strip()) from None

    def allow_shared(self, function: Any, size: int) -> None:
        key = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        try:
            self("FuncSetAttribute", function, key, size)
        except DriverError as error:
            raise DriverError(f"{size} bytes of dynamic shared memory: {error}", Code.LOCAL_MEMORY) from None
