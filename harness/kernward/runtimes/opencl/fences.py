"""Memory with unmapped addresses on both sides, which OpenCL itself does not offer."""

import ctypes
import mmap

import pyopencl as cl

from kernward.runtimes.base import Allocation

_HOST_FENCE = 1 << 26
"""Bytes on each side. They take addresses, and no memory."""
_IN_PLACE = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
_PROT_NONE = 0


class HostBuffer(cl.Buffer):  # type: ignore[misc]
    """A CPU driver uses the host's memory in place, wherever it starts."""

    def __init__(self, context: cl.Context, memory: memoryview) -> None:
        super().__init__(context, _IN_PLACE, hostbuf=memory)
        self.memory = memory


def on_host(context: cl.Context, size: int) -> Allocation:
    size += -size % mmap.PAGESIZE
    mapping = mmap.mmap(-1, size + 2 * _HOST_FENCE, flags=mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
    for fence in (start, start + _HOST_FENCE + size):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), ctypes.c_size_t(_HOST_FENCE), _PROT_NONE)
    return Allocation(HostBuffer(context, memoryview(mapping)[_HOST_FENCE:-_HOST_FENCE]), size)
