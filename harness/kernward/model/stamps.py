"""Telling whether a file has changed without reading it."""

import os
import stat
from typing import NamedTuple


class Stamp(NamedTuple):
    device: int
    inode: int
    modified: int
    changed: int
    size: int


def stamp_of(path: str | os.PathLike[str]) -> Stamp | None:
    """None where there is no regular file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return Stamp(status.st_dev, status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
