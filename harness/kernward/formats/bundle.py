"""Clang's offload bundles: plain, compressed, or in a host program's `.hip_fatbin` section."""

import importlib
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernward.formats import errors as limits
from kernward.formats import text
from kernward.formats.errors import NoKernels, PastLimit, ReadError

PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED = b"CCOB"

_COUNT = struct.Struct("<Q")
_ENTRY = struct.Struct("<QQQ")
_METHOD = struct.Struct("<4xHH")
# By version: the header, of which only the size when uncompressed is needed.
_HEADERS = {1: struct.Struct("<8xI8x"), 2: struct.Struct("<12xI8x"), 3: struct.Struct("<16xQ8x")}
_NOT_PADDING = re.compile(rb"[^\0]")
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Member:
    target: str
    """As in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`; empty for a code object on its own."""
    data: bytes


def members(data: bytes, file: Path) -> list[Member]:
    """The device code in a bundle, a host program or a lone code object."""
    if data.startswith((PLAIN, COMPRESSED)):
        found = list(_bundles(memoryview(data), file))
    else:
        from kernward.formats import elf

        parsed = elf.Elf(data, file)
        if parsed.machine == "EM_AMDGPU":
            return [Member("", data)]
        if parsed.machine == "EM_CUDA":
            raise ReadError(file, "a cubin does not give its arguments' types; use the PTX")
        sections = parsed.sections(".hip_fatbin")
        if not sections:
            raise NoKernels(file, f"an ELF file for {parsed.machine} with no .hip_fatbin, not a code object")
        found = [member for section in sections for member in _bundles(section, file)]
    if not found:
        raise NoKernels(file, "the offload bundle holds no device code")
    return found


def _bundles(data: memoryview, file: Path) -> Iterator[Member]:
    """A program has one bundle for each translation unit, with zeros between them."""
    position = 0
    room = limits.BINARY_BYTES
    while start := _NOT_PADDING.search(data, position):
        rest = data[start.start() :]
        try:
            if rest[: len(COMPRESSED)] == COMPRESSED:
                inner, length = _decompress(rest, file, room)
                room -= len(inner)
                found = _plain(memoryview(inner), file)[0]
            else:
                found, length = _plain(rest, file)
        except struct.error:
            raise ReadError(file, "the offload bundle's header is cut short") from None
        yield from found
        position = start.start() + length


def _plain(data: memoryview, file: Path) -> tuple[list[Member], int]:
    """The members of the bundle that `data` starts with, and its length."""
    if data[: len(PLAIN)] != PLAIN:
        raise ReadError(file, "the offload bundle is damaged: there are bytes that belong to no member")
    (count,) = _COUNT.unpack_from(data, len(PLAIN))
    if count > limits.BUNDLE_MEMBERS:
        raise PastLimit(file, f"the bundle counts {count:,} members; the limit is {limits.BUNDLE_MEMBERS:,}")
    position = end = len(PLAIN) + _COUNT.size
    found = []
    total = 0
    for _ in range(count):
        offset, size, name_size = _ENTRY.unpack_from(data, position)
        name = position + _ENTRY.size
        position = name + name_size
        end = max(end, position, offset + size)
        total += size
        if max(end, total) > len(data):
            raise ReadError(file, "the offload bundle is cut short: a member runs past its end")
        target = bytes(data[name:position]).decode(errors="replace")
        if size and not target.startswith("host-"):
            found.append(Member(target, bytes(data[offset : offset + size])))
    return found, end


def _decompress(data: memoryview, file: Path, room: int) -> tuple[bytes, int]:
    """The plain bundle inside the compressed one that `data` starts with, and the latter's length."""
    version, method = _METHOD.unpack_from(data)
    if version not in _HEADERS or method not in (0, 1):
        raise ReadError(file, f"a compressed bundle of unknown version {version} or method {method}")
    (size,) = _HEADERS[version].unpack_from(data)
    text.check_size(limits.BINARY_BYTES - room + size, limits.BINARY_BYTES, file, "uncompressed, the file")
    stream, error_type = _zstd(file) if method else (zlib.decompressobj(), zlib.error)
    inner = bytearray()
    position = _HEADERS[version].size
    try:
        while not stream.eof and position < len(data) and len(inner) <= size:
            chunk = data[position : position + _CHUNK]
            inner += stream.decompress(chunk, size + 1 - len(inner))
            position += len(chunk)
    except error_type as error:
        raise ReadError(file, f"the compressed bundle is damaged: {error}") from None
    if not stream.eof or len(inner) != size:
        raise ReadError(file, f"the compressed bundle is cut short or damaged: it should hold {size:,} bytes")
    return bytes(inner), position - len(stream.unused_data)


def _zstd(file: Path) -> tuple[Any, type[Exception]]:
    for name in ("compression.zstd", "backports.zstd"):
        try:
            module = importlib.import_module(name)
        except ImportError:
            continue
        return module.ZstdDecompressor(), module.ZstdError
    raise ReadError(
        file, "the bundle is compressed with zstd: use Python 3.14, or pip install backports.zstd"
    )
