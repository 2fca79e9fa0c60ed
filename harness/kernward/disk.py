"""Kernward's state on disk: its folder, and how processes share and notice changes to files."""

import errno
import fcntl
import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    draft = file.parent / f".{file.name[-100:]}.{os.urandom(6).hex()}"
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


def lock_file(name: str, folder: Path | None = None) -> IO[bytes]:
    """In `folder`, or else the home. Where that cannot be written, in a temporary folder of this user's."""
    with suppress(KernwardError, OSError):
        folder = folder or home_folder("locks")
        folder.mkdir(parents=True, exist_ok=True)
        return (folder / name).open("a+b")
    folder = Path(tempfile.gettempdir(), f"kernward-locks-{os.getuid()}")
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():  # Its name is no secret, and its owner could plant links.
            raise PermissionError(errno.EPERM, "it belongs to another user")
        return (folder / name).open("a+b")
    except OSError as error:
        raise KernwardError(
            f"cannot keep a lock in {folder}: {error.strerror}; set KERNWARD_HOME to a writable folder"
        ) from None


@contextmanager
def held(name: str, folder: Path | None = None, *, shared: bool = False) -> Iterator[None]:
    """Wait for a lock, whose name is any text. All queue at a gate, so sharers cannot starve the others."""
    stem = "kernward-" + hashlib.sha256(os.fsencode(name)).hexdigest()[:20]
    with lock_file(stem, folder) as file:
        fcntl.lockf(file, fcntl.LOCK_EX, 1, 0)
        fcntl.lockf(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX, 1, 1)
        fcntl.lockf(file, fcntl.LOCK_UN, 1, 0)
        yield
