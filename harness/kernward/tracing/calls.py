"""The file of calls that the library writes for each process. preload/record.h is its other side."""

import functools
import struct
from collections.abc import Iterator
from enum import IntEnum, auto
from pathlib import Path

VERSION = 2
PENDING = 1
"""The status of a call that never returned. A driver's own are 0 or negative."""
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
    BUFFER = auto()  # handle, flags, size, parent, origin, number
    IMAGE = auto()  # likewise
    SAMPLER = auto()
    PIPE = auto()
    RETAIN = auto()  # handle
    RELEASE = auto()  # handle
    ARGUMENT = auto()  # kernel, index, size, mode; value
    LAUNCH = auto()  # kernel, device, dimensions, a bit for each list given, global..., local..., offset...
    # CUDA and HIP. A look-up is a KERNEL with no handle.
    MODULE = auto()  # module, API, offset in its file, size; that file if any, the image unless it is large
    FUNCTION = auto()  # function, API, module, whether slots are known, their bytes; slots, name
    PACKED = auto()  # function, how they were passed; the arguments of this thread's next launch
    DISPATCH = auto()  # function, device, flags, grid..., block..., shared, four words for each pointer...
    # Guarding and capture. What concerns a launch concerns the last one of its thread.
    FAULT = auto()
    STRAY = auto()  # buffer, its size, argument, offset, bytes, whether a launch went unwatched
    POISONED = auto()  # buffer, its size, sort, offset, count of words, a zone's mark
    TRANSFER = auto()  # buffer, its size, kind, offset, bytes, whether the buffer was freed
    SNAPSHOT = auto()  # whether after the launch, argument; the buffer
    CAPTURED = auto()  # whether there was room
    OMITTED = auto()  # an index of OMISSIONS
    LACKING = auto()  # ; a function that the stand-in does not serve


NO_ARGUMENT = 0xFFFF
OMISSIONS = (
    "launches inside graphs were not seen, unless a stream captured them, and none was guarded",
    "launches through cuLaunch and cuLaunchGrid were not seen",
    "buffers made with CL_MEM_USE_HOST_PTR were not guarded",
    "buffers of a context with several devices were not guarded",
    "some buffers were not guarded: the device had no room for their zones",
    "some memory was not guarded: managed, shared virtual, a pool's, a graph's, or with special flags",
    "some launches were not checked as they ended, since they might have been waiting for the program",
    "the program shares device memory between processes, which a driver refuses for guarded memory",
)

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


def text_of(data: bytes) -> str:
    return data.rstrip(b"\0").decode(errors="replace")
