"""A file's bytes, within a limit, and the one place where bytes become text."""

import json
import math
import mmap
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kernward.formats import errors as limits
from kernward.formats.errors import PastLimit, ReadError
from kernward.messages import in_units
from kernward.model.errors import KernwardError

_MOST_COPIED = 4 * limits.MIB
_NARROW = ["utf_8", "cp1252"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
# How UTF-8's letters, punctuation and byte order mark look when they are taken for Windows-1252.
_MISREAD = re.compile(rb"[\xc2-\xd6][\x80-\xbf]|[\xe2-\xe8][\x80-\xbf]{2}|\xef\xbb\xbf")


def read(path: Path, limit: float = math.inf, count: int = -1) -> bytes:
    """The first `count` bytes, or all, of a file of at most `limit` bytes."""
    with _opened(path, limit) as stream:
        return stream.read(count)


def mapped(path: Path) -> memoryview:
    """A file of any size. Of a large one, only the pages that are looked at are read."""
    with _opened(path, math.inf) as stream:
        # A small file is copied, since a mapping faults if its file is cut short meanwhile.
        if path.stat().st_size <= _MOST_COPIED:
            return memoryview(stream.read())
        return memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))


@contextmanager
def _opened(path: Path, limit: float) -> Iterator[BinaryIO]:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            # Opening a pipe would wait for ever.
            raise ReadError(path, "is a folder" if stat.S_ISDIR(status.st_mode) else "is not a regular file")
        check_size(status.st_size, limit, path)
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise ReadError(path, (error.strerror or str(error)).lower()) from None


def check_size(size: int, limit: float, file: Path, what: str = "the file", line: int | None = None) -> None:
    if size > limit:
        raise PastLimit(file, f"{what} has {size:,} bytes; the limit is {limit // limits.MIB} MiB", line)


def read_input(name: str, limit: int, stream: BinaryIO | None = None) -> bytes:
    """What a user wrote, from the file `name` or from `stream`. Unlike a kernel's file, it may be a pipe."""
    try:
        with stream or Path(name).open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise KernwardError(f"{name}: cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise KernwardError(f"{name}: is larger than the limit of {in_units(limit)}; split it")
    return data


def decode(data: bytes) -> str:
    """Text however an editor saved it. A stray byte, as in a kernel's comment, becomes U+FFFD."""
    text = _decoded(data)
    return _plain(data.decode(errors="replace") if text is None else text)


def decode_exactly(data: bytes, name: str) -> str:
    """As `decode`, for a file in which every character may count."""
    if (text := _decoded(data)) is None:
        lossy = _plain(data.decode(errors="replace"))
        line = Lines(lossy).at(max(lossy.find("\ufffd"), 0))
        raise KernwardError(f"{name}:{line}: mixes encodings, or is not a text file; save it as UTF-8")
    text = _plain(text)
    if (position := text.find("\0")) >= 0:
        raise KernwardError(f"{name}:{Lines(text).at(position)}: a NUL character; is this a text file?")
    return text


def _decoded(data: bytes) -> str | None:
    """None where no one encoding fits."""
    is_wide = b"\0" in data.rstrip(b"\0")
    if not is_wide:
        # Nearly every file is UTF-8, and is spared the library's import and its doubts about odd symbols.
        with suppress(UnicodeDecodeError):
            return data.decode()
    from charset_normalizer import from_bytes

    # With no NUL it cannot be UTF-16, though any even number of bytes would pass for that.
    encodings, most_chaos = (_NARROW + _WIDE, 0.5) if is_wide else (_NARROW, math.inf)
    best = from_bytes(data, cp_isolation=encodings, threshold=most_chaos, preemptive_behaviour=False).best()
    # Nearly any bytes pass for Windows-1252, those of a UTF-8 file with one stray byte too.
    return None if best is None or (best.encoding == "cp1252" and _MISREAD.search(data)) else str(best)


def _plain(text: str) -> str:
    """With plain newlines, and without a C string's terminator."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    # Joined files have a mark in the middle, and DOS's `copy` ends them with Ctrl-Z.
    return text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\0\x1a")


def c_string(file: Path) -> str:
    """A file's name as a `#line` takes it."""
    return json.dumps(os.fsencode(file).decode(errors="replace"), ensure_ascii=False)


class Lines:
    """Line numbers of positions in a text; cheap where they are asked for in rising order."""

    def __init__(self, text: str, first: int = 1) -> None:
        self._text = text
        self._position = 0
        self._line = first

    def at(self, position: int) -> int:
        self._line += self._text.count("\n", self._position, position)
        self._line -= self._text.count("\n", position, self._position)
        self._position = position
        return self._line
