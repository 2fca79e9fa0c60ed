"""An OpenCL C file with the headers that it may include, and a digest of them all."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kernward.model.errors import KernwardError

MAX_SOURCE_BYTES = 64 << 20
_HEADER_SUFFIXES = (".h", ".hpp", ".cl", ".clh", ".inc", ".inl")
# This only gathers what might be included, dead branches too. The compiler decides what is.
_INCLUDE = re.compile(r'(?:#\s*include|__has_include)(?:_next)?[\s(]*(?:["<]([^">\n\0]+)[">]|[\w\\/])')
_HEADER_OPTIONS = ("-i", "--i")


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
    stamps: tuple[tuple[Path, tuple[int, ...] | None], ...]

    def is_current(self) -> bool:
        return all(_stamp(file) == stamp for file, stamp in self.stamps)


def read_source(file: Path, options: Sequence[str]) -> Source:
    folders, flags = _split_options(options)
    folders = (file.parent, *folders)
    digest = hashlib.sha256(repr(flags).encode())
    complete = not any(flag.startswith(_HEADER_OPTIONS) for flag in flags)
    pending, stamps, texts = [file], {}, {}
    while pending:
        path = pending.pop()
        if path in stamps:
            continue
        stamps[path] = _stamp(path)
        content = _read(path) if path == file or (stamps[path] and path.is_file()) else None
        # A header that is missing counts too, or a rename could go unseen.
        digest.update(b"-" if content is None else hashlib.sha256(content).digest())
        if content is not None:
            texts[path] = _decode(content)
            for name in _INCLUDE.findall(texts[path]):
                complete &= bool(name)
                pending += [header.resolve() for header in _candidates(name, (path.parent, *folders))]
    return Source(
        file=file,
        text=texts[file],
        folders=folders,
        flags=flags,
        digest=digest.hexdigest(),
        complete=complete,
        stamps=tuple(stamps.items()),
    )


def _split_options(options: Sequence[str]) -> tuple[tuple[Path, ...], tuple[str, ...]]:
    folders, flags = [], []
    words = iter(options)
    for word in words:
        if word.startswith("-I"):
            folders.append(Path(word[2:] or next(words, ".")).absolute())
        else:
            flags.append(word)
    return tuple(folders), tuple(flags)


def _candidates(name: str, folders: Sequence[Path]) -> list[Path]:
    """The files that an include may mean. `name` is empty where a macro gives it."""
    if not name:
        return [
            path for folder in folders for path in sorted(folder.glob("*")) if path.suffix in _HEADER_SUFFIXES
        ]
    paths = [folder / name for folder in dict.fromkeys(folders)]
    # Compilers also look in the working folder.
    return paths if any(map(_stamp, paths)) else [*paths, Path(name)]


def _stamp(file: Path) -> tuple[int, ...] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size


def _read(file: Path) -> bytes:
    try:
        if file.stat().st_size > MAX_SOURCE_BYTES:
            raise KernwardError(f"{file}: larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB for source")
        return file.read_bytes()
    except OSError as error:
        raise KernwardError(f"{file}: {error.strerror}") from None


def _decode(content: bytes) -> str:
    wide = content[:2] in (b"\xff\xfe", b"\xfe\xff")
    # A driver would stop reading at a NUL; the compiler rejects its stand-in with a line number.
    return content.decode("utf-16" if wide else "utf-8-sig", errors="replace").replace("\0", "\ufffd")
