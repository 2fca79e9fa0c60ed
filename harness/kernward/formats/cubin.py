"""Cubins: each kernel's parameters and launch bounds, from the attributes in its `.nv.info` section.

NVIDIA does not document these. The tests hold them to what ptxas makes of known PTX.
"""

import math
import struct
from collections.abc import Iterator
from functools import lru_cache

from kernward.formats.elf import Elf
from kernward.model.signatures import Format, Kind, Module, Parameter, Signature

_MOST_THREADS, _REQUIRED_THREADS, _PARAMETER, _PARAMETER_BYTES, _LARGE_PARAMETER = (
    0x05,
    0x10,
    0x17,
    0x19,
    0x45,
)
_ARCH_SPECIFIC = 0x09
_IS_KERNEL = 0x10
_HEADER = struct.Struct("<BBH")
_HAS_CONTENT = 4
_THREADS = struct.Struct("<III")
_PLACE = struct.Struct("<4xHHI")
_RESERVED_SHARED = 1024
"""From sm_90 on, linking adds the bytes that the system keeps to those that a kernel declares."""


def read(parsed: Elf) -> Module:
    number, suffix = _architecture(parsed)
    arch = f"sm_{number}{suffix}"
    sections = {section.name: section for section in parsed.sections}
    reserved = _RESERVED_SHARED if number >= 90 and not parsed.relocatable else 0
    kernels = []
    for name, symbol in (parsed.symbols() or {}).items():
        if not (symbol.other & _IS_KERNEL and symbol.section):
            continue
        if f".nv.info.{name}" not in sections:
            raise parsed.damaged(f"the kernel {name} has no attributes")
        attributes = list(_attributes(parsed, parsed.content(sections[f".nv.info.{name}"])))
        values = dict(attributes)
        shared = sections[f".nv.shared.{name}"].size if f".nv.shared.{name}" in sections else 0
        required, most = (
            _fields(parsed, _THREADS, values[key]) if key in values else None
            for key in (_REQUIRED_THREADS, _MOST_THREADS)
        )
        kernel = Signature(
            name=name,
            file=parsed.file,
            format=Format.CUBIN,
            params=_parameters(parsed, attributes),
            arch=arch,
            required_local=required,
            max_work_group=math.prod(most) if most else None,
            local_memory=shared - reserved if shared >= reserved else shared,
            segment_size=int.from_bytes(values.get(_PARAMETER_BYTES, b""), "little"),
            symbol=name,
            defined=True,
        )
        kernels.append(kernel)
    return Module(file=parsed.file, format=Format.CUBIN, arch=arch, kernels=tuple(kernels))


def _architecture(parsed: Elf) -> tuple[int, str]:
    """Version 8 of the ABI moved the number, and the mark of code for one architecture alone."""
    if parsed.abi_version < 8:
        return parsed.flags & 0xFF, "a" * bool(parsed.flags & 0x800)
    compatibility = {
        key: value for data in parsed.named(".nv.compat") for key, value in _attributes(parsed, data)
    }
    return parsed.flags >> 8 & 0xFF, "a" * bool(
        parsed.flags & 0x8 or any(compatibility.get(_ARCH_SPECIFIC, b""))
    )


def _attributes(parsed: Elf, section: memoryview) -> Iterator[tuple[int, bytes]]:
    """Each is a form, a key and two bytes, which are its value or the length of the value that follows."""
    data = bytes(section)
    position = 0
    while position + _HEADER.size <= len(data):
        form, key, size = _HEADER.unpack_from(data, position)
        position += _HEADER.size
        if form != _HAS_CONTENT:
            yield key, data[position - 2 : position]
            continue
        if position + size > len(data):
            raise parsed.damaged("an attribute runs past the end of its section")
        yield key, data[position : position + size]
        position += size


def _parameters(parsed: Elf, attributes: list[tuple[int, bytes]]) -> tuple[Parameter, ...]:
    found = {}
    for key, value in attributes:
        if key in (_PARAMETER, _LARGE_PARAMETER):
            index, offset, word = _fields(parsed, _PLACE, value)
            found[index] = _parameter(offset, word >> 18 if key == _PARAMETER else word & 0xFFFF)
    if any(index >= len(found) for index in found):
        raise parsed.damaged("a kernel's parameters are not numbered in a row")
    return tuple(found[index] for index in range(len(found)))


@lru_cache(maxsize=4096)
def _parameter(offset: int, size: int) -> Parameter:
    return Parameter(name="", kind=Kind.BYTES, size=size, offset=offset, maybe_pointer=size == 8)


def _fields(parsed: Elf, layout: struct.Struct, value: bytes) -> tuple[int, ...]:
    if len(value) < layout.size:
        raise parsed.damaged("an attribute is too short")
    return layout.unpack_from(value)
