"""The files that a node is sent, and finding those that an entry file refers to."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from kernward.formats.files import BINARY_SUFFIXES, HEADER_SUFFIXES
from kernward.formats.options import split_includes, split_words, unwrapped
from kernward.formats.sources import included_names
from kernward.formats.text import decode
from kernward.messages import in_units
from kernward.model.errors import KernwardError
from kernward.suite.document import read_document

MAX_BYTES = 1 << 30
MAX_FILES = 50_000
_CHUNK = 1 << 20
_NOT_TEXT = (".npy", ".so", *BINARY_SUFFIXES)
_SCANNED_BYTES = 64 << 20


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


def add_entry_file(synced: SyncedFiles, file: Path) -> None:
    """Add it, and what it refers to.

    It goes by the words of the file and not by their keys, so it finds a command's input files too, and a bad
    entry fails on a node as it does here. An absolute path is taken to be the node's own.
    """
    synced.add(file)
    try:
        texts = set(_strings(read_document(file).root.value))
    except KernwardError:
        return  # Collection reports it.
    lines = [_words(text) for text in texts]
    include_path = _relative(
        file.parent, {name for words in lines for name in split_includes(unwrapped(words))[0]}
    )
    words = {*texts, *(word for words in lines for word in words)}
    parts = {part for word in words for part in (word.partition("=")[2], word.rpartition(":")[0])}
    named = [path for path in _relative(file.parent, words | parts) if synced.add(path)]
    headers = [header for folder in include_path for header in synced.add_tree(folder, HEADER_SUFFIXES)]
    for folder in {path.parent for path in named if path.suffix == ".py"}:
        add_modules(synced, folder)
    _add_includes(synced, named + headers, include_path)


def add_modules(synced: SyncedFiles, folder: Path) -> None:
    """What a Python file in the folder can import from beside it."""
    for module in folder.glob("*.py"):
        synced.add(module)
    for package in folder.glob("*/__init__.py"):
        synced.add_tree(package.parent, (".py",))


def _add_includes(synced: SyncedFiles, pending: list[Path], include_path: Sequence[Path]) -> None:
    """A compiler also looks beside the file that it was given, so each such folder is searched."""
    roots = {*include_path, *(file.parent for file in pending)}
    seen = set()
    while pending:
        file = pending.pop()
        if (real := file.resolve()) in seen or file.suffix in _NOT_TEXT:
            continue
        seen.add(real)
        for name in _included_by(file):
            for folder in {file.parent, real.parent, *roots}:
                # Where a macro gives the name, it could be any header.
                paths = _relative(folder, {name}) if name else [*folder.glob("*")]
                pending += (
                    path for path in paths if (name or path.suffix in HEADER_SUFFIXES) and synced.add(path)
                )


def _included_by(file: Path) -> set[str]:
    with suppress(OSError), file.open("rb") as content:
        return set(included_names(decode(content.read(_SCANNED_BYTES))))
    return set()


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        items = list(value.values() if isinstance(value, dict) else value)
        yield from (text for item in items for text in _strings(item))
        yield from (f"-I{folder}" for flag, folder in pairwise(items) if flag == "-I")


def _words(text: str) -> list[str]:
    try:
        return split_words(text)
    except KernwardError:
        return text.split()


def _relative(folder: Path, names: set[str]) -> list[Path]:
    written = (name.strip().replace("\\", "/") for name in names)
    return [folder / name for name in written if name and not name.startswith(("/", "~"))]
