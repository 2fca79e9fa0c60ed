"""Kernward's state on disk: its folder, and how processes share and notice changes to files."""

import fcntl
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import platformdirs

from kernward.model.errors import KernwardError


def home_folder(*parts: str) -> Path:
    """A folder in `KERNWARD_HOME`, or else in the user's cache. It is made if it is missing."""
    home = os.environ.get("KERNWARD_HOME") or platformdirs.user_cache_path("kernward")
    folder = Path(home, *parts).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KernwardError(
            f"cannot make {folder}: {error.strerror}; set KERNWARD_HOME to a writable folder"
        ) from None
    return folder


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


@contextmanager
def drafted(file: Path) -> Iterator[Path]:
    """A path to write to, which replaces `file` if the block ends well. Other writers get other paths."""
    draft = file.parent / f".{file.name[-100:]}.{secrets.token_hex(6)}"
    try:
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def try_lock(file: IO[bytes], first: int, count: int = 1) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, count, first)
    except (BlockingIOError, PermissionError):
        return False
    return True
