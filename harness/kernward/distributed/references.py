"""The files that an entry file refers to.

It goes by the words of the file and not by their keys, so it finds a command's input files too, and a bad
entry fails on a node as it does here. An absolute path is taken to be the node's own.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from kernward.distributed.synced_files import SyncedFiles
from kernward.formats.files import BINARY_SUFFIXES, HEADER_SUFFIXES
from kernward.formats.options import split_includes, split_words, unwrapped
from kernward.formats.sources import included_names
from kernward.formats.text import decode
from kernward.model.errors import KernwardError
from kernward.suite.document import read_document

_NOT_TEXT = (".npy", ".so", *BINARY_SUFFIXES)
_SCANNED_BYTES = 64 << 20


def add_entry_file(synced: SyncedFiles, file: Path) -> None:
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
