"""Clang's offload bundles: plain, compressed, or several in a host program's `.hip_fatbin` section."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path

from kernward.formats import errors as limits
from kernward.formats import metadata
from kernward.formats.errors import PastLimit, ReadError
from kernward.formats.members import Member, decompress
from kernward.model.signatures import Format

PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED = b"CCOB"

_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")
_METHOD = struct.Struct("<4xHH")
# By version: the header, with the bundle's length where it is given, and the size when uncompressed.
_HEADERS = {1: struct.Struct("<8xI8x"), 2: struct.Struct("<8xII8x"), 3: struct.Struct("<8xQQ8x")}
_NOT_PADDING = re.compile(rb"[^\0]")


def split(data: memoryview, file: Path) -> Iterator[memoryview]:
    """A program has one bundle for each translation unit, with zeros between them."""
    position = 0
    while start := _NOT_PADDING.search(data, position):
        rest = data[start.start() :]
        if rest[: len(COMPRESSED)] != COMPRESSED:
            length = _plain(rest, file)[1]
        else:
            length = _stated_length(rest, file) or _decompress(rest, file)[1]
        if length > len(rest):
            raise ReadError(file, f"the compressed bundle is cut short: it should take {length:,} bytes")
        yield rest[:length]
        position = start.start() + length


def members(data: memoryview, file: Path) -> list[Member]:
    """The device code of one bundle."""
    return _plain(_decompress(data, file)[0] if data[: len(COMPRESSED)] == COMPRESSED else data, file)[0]


def _plain(data: memoryview, file: Path) -> tuple[list[Member], int]:
    """The members of the bundle that `data` starts with, and its length."""
    if data[: len(PLAIN)] != PLAIN:
        raise ReadError(file, "the offload bundle is damaged: there are bytes that belong to no member")
    (count,) = _unpack(_COUNT, data, file, len(PLAIN))
    if count > limits.BUNDLE_MEMBERS:
        raise PastLimit(file, f"the bundle counts {count:,} members; the limit is {limits.BUNDLE_MEMBERS:,}")
    position = end = len(PLAIN) + _COUNT.size
    found = []
    total = 0
    for _ in range(count):
        offset, size, name_size = _unpack(_ENTRY, data, file, position)
        name = position + _ENTRY.size
        position = name + name_size
        end = max(end, position, offset + size)
        total += size
        if max(end, total) > len(data):
            raise ReadError(file, "the offload bundle is cut short: a member runs past its end")
        target = bytes(data[name:position]).decode(errors="replace")
        if size and not target.startswith("host-"):
            member = Member(
                content=data[offset : offset + size].toreadonly,
                format=Format.AMDGPU_OBJECT,
                target=target,
                arch=metadata.processor(target),
                left_out="SPIR-V" * ("spirv" in target),
            )
            found.append(member)
    return found, end


def _header(data: memoryview, file: Path) -> tuple[struct.Struct, int]:
    version, method = _unpack(_METHOD, data, file)
    if version not in _HEADERS or method not in (0, 1):
        raise ReadError(file, f"a compressed bundle of unknown version {version} or method {method}")
    return _HEADERS[version], method


def _stated_length(data: memoryview, file: Path) -> int:
    """0 for the first version, which does not say."""
    return sum(_unpack(_header(data, file)[0], data, file)[:-1])


def _decompress(data: memoryview, file: Path) -> tuple[memoryview, int]:
    """The plain bundle inside the compressed one that `data` starts with, and the latter's length."""
    header, method = _header(data, file)
    size = _unpack(header, data, file)[-1]
    what = "the compressed bundle"
    inner, length = decompress(data[header.size :], "zstd" if method else "zlib", size, file, what)
    return inner, header.size + length


def _unpack(layout: struct.Struct, data: memoryview, file: Path, position: int = 0) -> tuple[int, ...]:
    if position + layout.size > len(data):
        raise ReadError(file, "the offload bundle's header is cut short")
    return layout.unpack_from(data, position)
