"""Sharing a device's memory among the processes that use it."""

import fcntl
import math
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from kernward.model.devices import Device
from kernward.model.home import home_folder

SHARES = 64
_USABLE = 0.75
"""Of a device's memory. The rest is left to the driver and to each child's context."""
_GATE = SHARES


class Ledger:
    """A device's memory in equal shares, each a locked byte of one file. A process that dies frees its own.

    Shares are collected only while holding one more byte, the gate, so that two large cases can never
    wait for each other, and small ones cannot starve a large one.
    """

    def __init__(self, device: Device) -> None:
        self.capacity = int(device.memory * _USABLE)
        name = re.sub(r"[^\w.-]", "_", f"{socket.gethostname()}-{device.slot}")
        self._file = (home_folder("locks") / name).open("ab")

    @contextmanager
    def hold(self, size: int, waiting: Callable[[], AbstractContextManager[None]]) -> Iterator[None]:
        """Wait until `size` bytes are free, and keep them for the block. `waiting` marks the wait."""
        wanted, held = min(math.ceil(SHARES * size / self.capacity), SHARES), set[int]()
        try:
            if not (self._try(_GATE) and self._collect(held, wanted)):
                with waiting():
                    fcntl.lockf(self._file, fcntl.LOCK_EX, 1, _GATE)
                    while not self._collect(held, wanted):
                        time.sleep(0.005)
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, _GATE)
            yield
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)

    def _collect(self, held: set[int], wanted: int) -> bool:
        for share in range(SHARES):
            if len(held) >= wanted:
                break
            if share not in held and self._try(share):
                held.add(share)
        return len(held) >= wanted

    def _try(self, byte: int) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except (BlockingIOError, PermissionError):
            return False
        return True
