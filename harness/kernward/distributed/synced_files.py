"""The files that a node is sent."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kernward.messages import in_units
from kernward.model.errors import KernwardError

MAX_BYTES = 1 << 30
MAX_FILES = 50_000
_CHUNK = 1 << 20


class SyncedFiles:
    """Files by their real paths, with the links and folders that paths to them lead through.

    `files` has each one's status.
    """

    def __init__(self, working_folder: Path) -> None:
        self.files: dict[Path, os.stat_result] = {}
        self.links: dict[Path, Path] = {}
        self.folders: set[Path] = set()
        self._bytes = 0
        self._working_folder = self._follow(working_folder)

    def add(self, path: Path) -> bool:
        """Add a file, or a folder without its content. Returns whether there is such a file."""
        try:
            status = path.stat()
        except (OSError, ValueError):
            return False
        if stat.S_ISDIR(status.st_mode):
            self.folders.add(self._follow(path))
        if not stat.S_ISREG(status.st_mode):
            return False
        if (real := self._follow(path)) not in self.files:
            self.files[real] = status
            self._bytes += status.st_size
            self._check(real)
        return True

    def add_tree(self, folder: Path, suffixes: tuple[str, ...] = ("",)) -> list[Path]:
        """Add the files under a folder, except hidden folders, caches and virtual environments."""
        found: list[Path] = []
        self.add(folder)
        for parent, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if _is_content(Path(parent, name))]
            found += (Path(parent, name) for name in files if name.endswith(suffixes))
        return [file for file in found if self.add(file)]

    def requests(self) -> Iterator[tuple[Any, ...]]:
        """For `agent.py`."""
        yield from (("folder", str(folder)) for folder in self.folders)
        for file, status in self.files.items():
            try:
                with file.open("rb") as content:
                    while chunk := content.read(_CHUNK):
                        yield "append", str(file), chunk
            except OSError as error:
                raise KernwardError(f"{file} cannot be sent: {error.strerror}") from None
            yield "status", str(file), status.st_mode & 0o777, status.st_mtime_ns
        yield from (("link", str(link), str(target)) for link, target in self.links.items())
        yield "enter", str(self._working_folder)

    def _follow(self, path: Path) -> Path:
        """The real path. What the way there needs is noted."""
        at = Path(path.anchor)
        for part in path.parts[1:]:
            if part == "..":
                self.folders.add(at)
                at = at.parent
            elif (at := at / part).is_symlink():
                at = self.links.setdefault(at, at.resolve())
        return at

    def _check(self, latest: Path) -> None:
        if not str(latest).isprintable():
            raise KernwardError(f"{str(latest)!r} cannot be sent to nodes: its name is not printable text")
        if self._bytes > MAX_BYTES or len(self.files) > MAX_FILES:
            largest = max(self.files, key=lambda file: self.files[file].st_size)
            raise KernwardError(
                f"more than {in_units(MAX_BYTES)} or {MAX_FILES} files would be sent to each node; the "
                f"largest is {largest} ({in_units(self.files[largest].st_size)}). Put large files on the "
                "nodes, and name them by absolute path"
            )


def _is_content(folder: Path) -> bool:
    return not (folder.name.startswith((".", "__pycache__")) or (folder / "pyvenv.cfg").exists())
