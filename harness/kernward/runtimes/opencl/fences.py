"""Memory with unmapped addresses on both sides, which OpenCL itself does not offer."""

import ctypes
import mmap
from pathlib import Path

import pyopencl as cl

from kernward.runtimes.base import Allocation

_FENCE = 32 << 20
"""Bytes on each side, and the unit in which NVIDIA's driver takes addresses from the process."""
_IN_PLACE = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
_PROT_NONE = 0

_libc = ctypes.CDLL(None)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long)
_libc.munmap.argtypes = (ctypes.c_void_p, ctypes.c_size_t)
_libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


class HostBuffer(cl.Buffer):  # type: ignore[misc]
    """A CPU driver uses the host's memory in place, wherever it starts."""

    def __init__(self, context: cl.Context, memory: memoryview) -> None:
        super().__init__(context, _IN_PLACE, hostbuf=memory)
        self.memory = memory


def on_host(context: cl.Context, size: int) -> Allocation:
    size += -size % mmap.PAGESIZE
    mapping = mmap.mmap(-1, size + 2 * _FENCE, flags=mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
    for fence in (start, start + _FENCE + size):
        _libc.mprotect(fence, _FENCE, _PROT_NONE)
    return Allocation(HostBuffer(context, memoryview(mapping)[_FENCE:-_FENCE]), size)


class NvidiaFences:
    """NVIDIA's buffers share the process's addresses, so the driver cannot use those that are taken here.

    `_taken` holds the start of each fence. They cost no memory, and stay for the next buffer.
    """

    def __init__(self, context: cl.Context, queue: cl.CommandQueue) -> None:
        self._context, self._queue = context, queue
        source = Path(__file__).with_name("fences.cl").read_text()
        self._address_of = cl.Program(context, source).build().address_of
        self._answer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 8)
        self._taken: set[int] = set()

    def allocate(self, size: int) -> Allocation | None:
        size += -size % _FENCE
        # A buffer that has a neighbour is held until the end, or the next one would land there too.
        rejected: dict[int, cl.Buffer] = {}
        try:
            while (len(rejected) - 1) * size <= self._queue.device.global_mem_size // 8:
                buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
                start = self._address(buffer)
                below, above = self._take(start - _FENCE), self._take(start + size)
                if below and above:
                    return Allocation(buffer, size)
                rejected[start] = buffer
            return None
        finally:
            for start, buffer in rejected.items():
                buffer.release()
                self._take(start + size - _FENCE)

    def _address(self, buffer: cl.Buffer) -> int:
        answer = bytearray(8)
        self._address_of(self._queue, (1,), None, self._answer, buffer)
        cl.enqueue_copy(self._queue, answer, self._answer)
        return int.from_bytes(answer, "little")

    def _take(self, start: int) -> bool:
        if start not in self._taken:
            given = _libc.mmap(start, _FENCE, _PROT_NONE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
            if given != start:
                _libc.munmap(given, _FENCE)
                return False
            self._taken.add(start)
        return True
