"""Sharing a device's memory among the processes that use it."""

import fcntl
import math
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from kernward.disk import lock_file, try_lock
from kernward.model.devices import Device

SHARES = 64
_USABLE = 0.75
"""Of a device's memory. The rest is left to the driver and to each child's context."""
_GATE = SHARES


class MemoryReservations:
    """A device's memory in equal shares, each a locked byte of one file. A process that dies frees its own.

    Shares are collected only while holding one more byte, the gate, so that two large cases can never
    wait for each other, and small ones cannot starve a large one.
    `waited` is the time spent behind other processes, and `_held` the shares that this one has.
    """

    def __init__(self, device: Device) -> None:
        self.capacity = int(device.memory * _USABLE)
        self.waited = 0.0
        self._held: set[int] = set()
        self._file = lock_file(re.sub(r"[^\w.-]", "_", f"{socket.gethostname()}-{device.slot}"))

    @contextmanager
    def hold(self, size: int, waiting: Callable[[], AbstractContextManager[None]]) -> Iterator[None]:
        """Wait until `size` bytes are free, and keep them for the block. `waiting` marks the wait.

        Within a hold of the whole device, a further one has nothing to ask for.
        """
        if len(self._held) == SHARES:
            yield
            return
        wanted = min(math.ceil(SHARES * size / self.capacity), SHARES)
        try:
            if not (try_lock(self._file, _GATE) and self._collect(wanted)):
                self._wait(wanted, waiting)
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, _GATE)
            yield
        finally:
            self._held.clear()
            fcntl.lockf(self._file, fcntl.LOCK_UN)

    def _wait(self, wanted: int, waiting: Callable[[], AbstractContextManager[None]]) -> None:
        started = time.perf_counter()
        with waiting():
            fcntl.lockf(self._file, fcntl.LOCK_EX, 1, _GATE)
            while not self._collect(wanted):
                time.sleep(0.005)
        self.waited += time.perf_counter() - started

    def _collect(self, wanted: int) -> bool:
        if wanted and not self._held and try_lock(self._file, 0, wanted):
            self._held.update(range(wanted))
        for share in range(SHARES):
            if len(self._held) >= wanted:
                break
            if share not in self._held and try_lock(self._file, share):
                self._held.add(share)
        return len(self._held) >= wanted
