"""A script that prints a device's platform number and device number, given the two names.

A C program uses the system's loader, which lists other platforms than the one in pyopencl's wheel.
"""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

_PLATFORM_NAME, _DEVICE_NAME, _ALL_TYPES = 0x0902, 0x102B, ctypes.c_uint64(0xFFFFFFFF)
_MOST = 64

Platforms = Iterator[tuple[str, list[str]]]
"""Each one's name, and its devices' names."""


def _of_the_system() -> Platforms:
    with suppress(OSError):
        loader = ctypes.CDLL("libOpenCL.so.1")
        for platform in _handles(loader.clGetPlatformIDs):
            devices = _handles(loader.clGetDeviceIDs, platform, _ALL_TYPES)
            names = [_name(loader.clGetDeviceInfo, device, _DEVICE_NAME) for device in devices]
            yield _name(loader.clGetPlatformInfo, platform, _PLATFORM_NAME), names


def _handles(query: Callable[..., int], *leading: Any) -> list[ctypes.c_void_p]:
    handles, count = (ctypes.c_void_p * _MOST)(), ctypes.c_uint()
    failed = query(*leading, _MOST, handles, ctypes.byref(count))
    return [] if failed else [ctypes.c_void_p(handle) for handle in handles[: count.value]]


def _name(query: Callable[..., int], handle: ctypes.c_void_p, key: int) -> str:
    text = ctypes.create_string_buffer(1024)
    query(handle, key, ctypes.c_size_t(len(text)), text, None)
    return text.value.decode(errors="replace").strip()


def _of_pyopencl() -> Platforms:
    import pyopencl as cl

    for platform in cl.get_platforms():
        names = []
        with suppress(cl.Error):
            names = [device.name.strip() for device in platform.get_devices()]
        yield platform.name.strip(), names


def numbers(platform: str, device: str) -> tuple[int, int] | None:
    """Two versions of a driver may name one device differently, so a platform's first will do."""
    for listing in (_of_the_system, _of_pyopencl):
        for number, (name, devices) in enumerate(listing()):
            if name == platform and devices:
                return number, devices.index(device) if device in devices else 0
    return None


if __name__ == "__main__":
    print(*numbers(*sys.argv[1:]) or ())
