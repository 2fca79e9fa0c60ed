"""Sharing a device's memory among the processes that use it."""

import errno
import fcntl
import math
import os
import re
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

from kernward.disk import home_folder, try_lock
from kernward.model.devices import Device
from kernward.model.errors import KernwardError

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
        self._file = _lock_file(re.sub(r"[^\w.-]", "_", f"{socket.gethostname()}-{device.slot}"))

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


def _lock_file(name: str) -> IO[bytes]:
    """In the home folder or, where that cannot be written, in a temporary folder of this user's."""
    with suppress(KernwardError, OSError):
        return (home_folder("locks") / name).open("ab")
    folder = Path(tempfile.gettempdir(), f"kernward-locks-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():  # Its name is no secret, and its owner could plant links.
            raise PermissionError(errno.EPERM, "it belongs to another user")
        return (folder / name).open("ab")
    except OSError as error:
        raise KernwardError(
            f"cannot keep a lock in {folder}: {error.strerror}; set KERNWARD_HOME to a writable folder"
        ) from None
