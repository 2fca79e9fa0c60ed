"""A file's bytes and text, within the limits."""

import codecs
import stat
from pathlib import Path

from kernward.formats import errors as limits
from kernward.formats.errors import PastLimit, ReadError

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read(path: Path, limit: int, count: int = -1) -> bytes:
    """The first `count` bytes, or all, of a file of at most `limit` bytes."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            # Opening a pipe would wait for ever.
            raise ReadError(path, "is a folder" if stat.S_ISDIR(status.st_mode) else "is not a regular file")
        check_size(status.st_size, limit, path)
        with path.open("rb") as stream:
            return stream.read(count)
    except OSError as error:
        raise ReadError(path, (error.strerror or str(error)).lower()) from None


def check_size(size: int, limit: int, file: Path, what: str = "the file", line: int | None = None) -> None:
    if size > limit:
        raise PastLimit(file, f"{what} has {size:,} bytes; the limit is {limit // limits.MIB} MiB", line)


def decode(data: bytes) -> str:
    """Text however an editor saved it, with plain newlines and without a C string's terminator."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    text = data.decode(encoding, errors="replace").rstrip("\0")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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


def decode_text(data: bytes) -> str:
    """Beyond marked Unicode, the two encodings that Windows writes without a mark."""
    if b"\0" in data[:2]:
        data = data.decode("utf-16-le" if data[0] else "utf-16-be", "replace").encode()
    text = decode(data)
    if "\ufffd" in text and "\ufffd".encode() not in data and b"\0" not in data:
        text = decode(data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace").encode())
    # Joined files have a mark in the middle, and DOS's `copy` ends them with Ctrl-Z.
    return text.replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")
