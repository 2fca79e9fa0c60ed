"""Byte-range locks, which the system frees when their process dies."""

import fcntl
from typing import IO


def try_lock(file: IO[bytes], first: int, count: int = 1) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, count, first)
    except (BlockingIOError, PermissionError):
        return False
    return True
