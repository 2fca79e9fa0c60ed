"""Reading one process's record, as preload/record.c writes it."""

import functools
import struct
from collections.abc import Iterator
from enum import IntEnum, auto
from pathlib import Path

VERSION = 1
PENDING = 1
"""The status of a call that never returned. OpenCL's own are 0 or negative."""
_HEADER = struct.Struct("=IiHHI")


class Tag(IntEnum):
    """The kinds of call, each with its words; and its text."""

    START = auto()  # version, bytes inherited; the parent's file. The status is an errno if calls were lost.
    GAP = auto()
    EXIT = auto()
    DEVICE = auto()  # device, length of the name; name, driver version
    EXTENSION = auto()  # ; function name
    SOURCE = auto()  # program; source
    BINARY = auto()  # program; binary
    OPAQUE = auto()  # program
    BUILD = auto()  # program, device; working folder, options
    COMPILE = auto()  # program, device, headers...; working folder, options, the headers' names...
    LINK = auto()  # 0, device, inputs...; working folder, options
    LINKED = auto()  # program, device, inputs...; working folder, options
    LOG = auto()  # ; the log of the build that just failed on this thread
    KERNEL = auto()  # kernel, program, number of arguments; name
    CLONE = auto()  # kernel, original
    BUFFER = auto()  # handle, flags, size, parent, origin
    IMAGE = auto()  # likewise
    SAMPLER = auto()
    PIPE = auto()
    RETAIN = auto()  # handle
    RELEASE = auto()  # handle
    ARGUMENT = auto()  # kernel, index, size, mode; value
    LAUNCH = auto()  # kernel, device, dimensions, a bit for each list given, global..., local..., offset...


Call = tuple[int, int, int, tuple[int, ...], bytes]
"""Tag, thread, status, words and text. A plain tuple, since there are millions."""


def read_calls(file: Path, end: int | None = None) -> Iterator[Call]:
    """Those that are whole, within the first `end` bytes."""
    left = file.stat().st_size if end is None else end
    with file.open("rb", buffering=1 << 20) as stream:
        while left >= _HEADER.size and len(header := stream.read(_HEADER.size)) == _HEADER.size:
            thread, status, tag, count, size = _HEADER.unpack(header)
            start = 8 * count
            length = start + size + -size % 8
            left -= _HEADER.size + length
            if not tag or left < 0 or len(body := stream.read(length)) < length:
                return
            yield tag, thread, status, _words(count).unpack_from(body), body[start : start + size]


@functools.cache
def _words(count: int) -> struct.Struct:
    return struct.Struct(f"={count}Q")
