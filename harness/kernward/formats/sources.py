"""A kernel's source with the headers that it may include, and a digest of them all.

Find digests every kernel of its solvers, so paths are strings here and each file is read once.
"""

# ruff: noqa: PTH118, PTH120, PTH123

import functools
import hashlib
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernward.disk import Stamp, stamp_of
from kernward.formats.files import FORMATS
from kernward.formats.options import split_includes
from kernward.formats.text import decode
from kernward.model.errors import KernwardError

MAX_SOURCE_BYTES = 64 << 20
_HEADERS = [suffix for format, row in FORMATS.items() if format.is_source for suffix in row.header_suffixes]
_HEADER_OPTIONS = ("-i", "--i")
_INCLUDE = re.compile(
    r'(?:#\s*|__has_)include(?:_next)?[\s(]*(?:["<]([^">\n\0]+)[">]|[\w\\/])'
    r'|\.(?i:include|incbin)\s*"([^">\n\0]+)"'
)
_HEADER_NAME = re.compile(rf"(?<![\w./+-])[\w./+-]{{1,300}}(?:{'|'.join(map(re.escape, _HEADERS))})\b")


@dataclass(frozen=True)
class _File:
    text: str
    digest: bytes
    includes: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Source:
    file: Path
    text: str
    folders: tuple[Path, ...]
    """The include path: the file's own folder, then each `-I`."""
    flags: tuple[str, ...]
    """The other build options."""
    digest: str
    """Changes with the text, a header or an option, and not with the place of the files."""
    complete: bool
    """False where a macro or an option names a header: the digest may then miss it."""
    stamps: tuple[tuple[str, Stamp | None], ...]
    bounds_groups: bool = False
    """It or a header has the attribute by which AMD's compiler allows work-groups other than its default."""

    def is_current(self) -> bool:
        return all(stamp_of(path) == stamp for path, stamp in self.stamps)


_read_before: dict[tuple[Path, tuple[str, ...]], Source] = {}


def current_source(file: Path, options: Sequence[str]) -> Source:
    """As `read_source`, but gathered again only when one of its files has changed."""
    source = _read_before.get((file, tuple(options)))
    if source is None or not source.is_current():
        source = _read_before[file, tuple(options)] = read_source(file, options)
    return source


def read_source(file: Path, options: Sequence[str]) -> Source:
    included, others = split_includes(options)
    folders, flags = (file.parent, *(Path(folder).absolute() for folder in included)), tuple(others)
    digest = hashlib.sha256(repr(flags).encode())
    stamps = {str(file): stamp_of(str(file))}
    main = _read(str(file), stamps[str(file)])
    files = _gather(file, main, folders, stamps, digest.update)
    complete = all(all(content.includes) for content in files) and not any(
        flag.startswith(_HEADER_OPTIONS) for flag in flags
    )
    if not complete:
        # Which header a macro or an option means is unknown, so take whatever looks like the name of one.
        given = [*(flag.removeprefix("-include") for flag in flags), *(one.text for one in files)]
        names = sorted({name for text in given for name in _HEADER_NAME.findall(text)})
        root = _File("", b"", tuple(names))
        _gather(file, root, folders, stamps, digest.update)
    return Source(
        file=file,
        text=main.text,
        folders=folders,
        flags=flags,
        digest=digest.hexdigest(),
        complete=complete,
        stamps=tuple(stamps.items()),
        bounds_groups=any("amdgpu_flat_work_group_size" in one.text for one in files),
    )


def _gather(
    file: Path,
    content: _File,
    folders: Sequence[Path],
    stamps: dict[str, Stamp | None],
    digest: Callable[[bytes], None],
) -> list[_File]:
    """`content` and all that it may include. Each goes into `digest`, and each place tried into `stamps`."""
    pending, seen, files = [(str(file), content)], set(), []
    while pending:
        path, content = pending.pop()
        files.append(content)
        digest(content.digest)
        for name in content.includes:
            found = _candidates(name, (os.path.dirname(path), *map(str, folders)))
            stamps |= found
            for header, stamp in found.items():
                # Which of the candidates exist counts too, or a rename could go unseen.
                digest(b"+" if stamp else b"-")
                if stamp and (stamp.device, stamp.inode) not in seen:
                    seen.add((stamp.device, stamp.inode))
                    pending.append((header, _read(header, stamp)))
    return files


def included_names(text: str) -> list[str]:
    """All that source or assembly might include, dead branches too. An empty name is one a macro gives."""
    lines = (line for line in text.split("\n") if "inc" in line or "INC" in line)
    return [quoted or named for line in lines for named, quoted in _INCLUDE.findall(line)]


def _candidates(name: str, folders: Sequence[str]) -> dict[str, Stamp | None]:
    """The files that an include may mean."""
    if name:
        paths = [os.path.join(folder, name) for folder in folders]
    else:
        listed = (path for folder in folders for path in sorted(Path(folder).glob("*")))
        paths = [str(path) for path in listed if path.suffix in _HEADERS]
    stamps = {path: stamp_of(path) for path in dict.fromkeys(paths)}
    # Compilers also look in the working folder.
    return stamps if any(stamps.values()) else stamps | {name: stamp_of(name)}


@functools.lru_cache(maxsize=512)
def _read(path: str, stamp: Stamp | None) -> _File:
    if stamp and stamp.size > MAX_SOURCE_BYTES:
        raise KernwardError(f"{path}: larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB for source")
    try:
        with open(path, "rb", buffering=0) as file:
            content = file.read()
    except OSError as error:
        raise KernwardError(f"{path}: {error.strerror}") from None
    # A driver would stop reading at a NUL; the compiler rejects its stand-in with a line number.
    text = decode(content).replace("\0", "\ufffd")
    return _File(text, hashlib.sha256(content).digest(), tuple(included_names(text)))
