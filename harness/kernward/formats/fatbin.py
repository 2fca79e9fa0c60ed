"""NVIDIA's fat binaries: alone, or several in a host program's `.nv_fatbin` section."""

import re
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from kernward.formats.errors import ReadError
from kernward.formats.members import Member, Method, decompress
from kernward.model.signatures import Format

MAGIC = struct.pack("<I", 0xBA55ED50)

_HEADER = struct.Struct("<6xHQ")
"""Its own size, and that of the members."""
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
"""Kind, the header's size, the content's, that without padding, architecture, flags, the size in full."""
_PTX, _CUBIN = 1, 2
_METHODS: dict[int, Method] = {0x2000: "lz4", 0x8000: "zstd"}
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_NOT_PADDING = re.compile(rb"[^\0]")


def split(data: memoryview, file: Path) -> Iterator[memoryview]:
    """A program has one fat binary for each translation unit, with zeros between them."""
    position = 0
    while found := _NOT_PADDING.search(data, position):
        start = found.start()
        if data[start : start + len(MAGIC)] != MAGIC:
            raise ReadError(file, "the fat binary is damaged: there are bytes that belong to no member")
        if start + _HEADER.size > len(data):
            raise ReadError(file, "the fat binary's header is cut short")
        own, size = _HEADER.unpack_from(data, start)
        position = start + own + size
        if own < _HEADER.size or position > len(data):
            raise ReadError(file, f"the fat binary is cut short or damaged: it should hold {size:,} bytes")
        yield data[start:position]


def members(data: memoryview, file: Path) -> list[Member]:
    """The device code of one fat binary. As for nvcc, `sm_80` is machine code and `compute_80` is PTX."""
    position = _HEADER.unpack_from(data)[0]
    found = []
    while position < len(data):
        if position + _ENTRY.size > len(data):
            raise ReadError(file, "the fat binary is damaged: a member's header is cut short")
        kind, own, size, packed, number, flags, full = _ENTRY.unpack_from(data, position)
        start = position + own
        position = start + size
        if own < _ENTRY.size or position > len(data):
            raise ReadError(file, "the fat binary is damaged: a member runs past its end")
        prefix = {_PTX: "compute", _CUBIN: "sm"}.get(kind, "lto")
        arch = f"{prefix}_{number}" + next((suffix for flag, suffix in _SUFFIXES.items() if flags & flag), "")
        method = next((method for flag, method in _METHODS.items() if flags & flag), None)
        member = Member(
            content=partial(_content, data[start:position], method, packed, full, file),
            format=Format.FATBIN,
            target=arch,
            arch=arch,
            left_out="" if kind in (_PTX, _CUBIN) else "intermediate code for the linker",
        )
        found.append(member)
    return found


def _content(data: memoryview, method: Method | None, packed: int, full: int, file: Path) -> memoryview:
    return decompress(data[:packed], method, full, file, "the compressed code")[0] if method else data
