"""One piece of device code inside a bundle or a fat binary, and the compression of those."""

import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kernward.formats import errors as limits
from kernward.formats import text
from kernward.formats.errors import ReadError
from kernward.model.signatures import Format

Method = Literal["zlib", "zstd", "lz4"]
_CHUNK = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Member:
    content: Callable[[], memoryview]
    """Decompresses it, where that is needed."""
    format: Format
    """What its kernels count as."""
    target: str = ""
    """As its container labels it: `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`, `sm_90a`. Empty on its own."""
    arch: str = ""
    """Empty where only the content tells."""
    left_out: str = ""
    """What it is, if that is a form which has no signatures until a driver compiles it."""


def decompress(data: memoryview, method: Method, size: int, file: Path, what: str) -> tuple[memoryview, int]:
    """The `size` bytes that `data` starts by holding, and how much of `data` that took."""
    text.check_size(size, limits.BINARY_BYTES, file, f"uncompressed, {what}")
    try:
        inner, length = _block(data, size) if method == "lz4" else _stream(data, method, size)
    except ValueError as error:
        raise ReadError(file, f"{what} is damaged: {error}") from None
    if len(inner) != size or not length:
        raise ReadError(file, f"{what} is cut short or damaged: it should hold {size:,} bytes")
    return memoryview(inner).toreadonly(), length


def _block(data: memoryview, size: int) -> tuple[bytes, int]:
    from lz4 import block

    try:
        return block.decompress(data, uncompressed_size=size), len(data)
    except block.LZ4BlockError:
        raise ValueError("it is not valid LZ4") from None


def _stream(data: memoryview, method: Method, size: int) -> tuple[bytearray, int]:
    """The length is 0 if the stream does not end."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    stream = zstd.ZstdDecompressor() if method == "zstd" else zlib.decompressobj()
    inner = bytearray()
    position = 0
    try:
        while not stream.eof and position < len(data) and len(inner) <= size:
            chunk = data[position : position + _CHUNK]
            inner += stream.decompress(chunk, size + 1 - len(inner))
            position += len(chunk)
    except (zlib.error, zstd.ZstdError) as error:
        raise ValueError(error) from None
    return inner, position - len(stream.unused_data) if stream.eof else 0
