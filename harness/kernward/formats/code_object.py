"""AMDGPU code objects: YAML in a note in version 2, msgpack from version 3 on."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgpack

from kernward.formats import descriptors, elf, errors, metadata, text
from kernward.formats.errors import NoKernels, PastLimit, ReadError
from kernward.model.signatures import Descriptor, Format, Module, Signature

_METADATA = ("AMDGPU", 32)
_V2_METADATA = ("AMD", 10)
_V2_ISA = ("AMD", 3)
_VERSION_4 = 2
"""As the ELF header counts."""

# EF_AMDGPU_MACH, the low byte of the header's flags, from 0x20 on. A dash is a value not in use.
_MACHINES = """
    600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906
    908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a
    940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950
    - 9-generic 10-1-generic 10-3-generic 11-generic 1152 - - 1153 12-generic
    1251 12-5-generic 1172 1170 1171 9-4-generic
"""
_PROCESSORS = {code: f"gfx{name}" for code, name in enumerate(_MACHINES.split(), 0x20) if name != "-"}


def read(parsed: elf.Elf) -> Module:
    file = parsed.file
    if parsed.machine != elf.AMDGPU:
        raise ReadError(file, f"an ELF file for machine {parsed.machine}, not an AMDGPU code object")
    documents = list(_documents(parsed))
    if not documents:
        raise NoKernels(file, "the code object has no metadata note")
    kernels = [
        kernel for each in documents for kernel in metadata.signatures(each, file, Format.AMDGPU_OBJECT)
    ]
    arch = (
        _PROCESSORS.get(parsed.flags & 0xFF) or _v2_processor(parsed) or next((k.arch for k in kernels), "")
    )
    symbols = parsed.symbols()
    features = _features(parsed)
    kernels = [
        replace(
            kernel,
            arch=arch,
            features=features,
            defined=_defined(kernel, symbols),
            descriptor=_descriptor(parsed, kernel.symbol, symbols or {}, arch),
        )
        for kernel in kernels
    ]
    return Module(file=file, format=Format.AMDGPU_OBJECT, arch=arch, kernels=tuple(kernels))


def _documents(parsed: elf.Elf) -> Iterator[object]:
    for owner, kind, data in parsed.notes():
        if (owner, kind) == _METADATA:
            yield _unpack(data, parsed.file)
        elif (owner, kind) == _V2_METADATA:
            from kernward.formats import yaml_tree

            yield from yaml_tree.documents(text.decode(bytes(data)), parsed.file)


def _unpack(data: memoryview, file: Path) -> object:
    text.check_size(len(data), errors.METADATA_BYTES, file, "the metadata")
    try:
        return msgpack.unpackb(data, unicode_errors="replace")
    except msgpack.StackError:
        raise PastLimit(file, "the metadata nests too deeply") from None
    except (ValueError, OverflowError, msgpack.UnpackException) as error:
        raise ReadError(file, f"the metadata is not valid msgpack: {str(error) or 'unknown type'}") from None


def _v2_processor(parsed: elf.Elf) -> str:
    for owner, kind, data in parsed.notes():
        if (owner, kind) == _V2_ISA and len(data) >= 16:
            return metadata.processor("gfx{}{}{:x}".format(*struct.unpack_from("<4xIII", data)))
    return ""


def _features(parsed: elf.Elf) -> tuple[str, ...]:
    """From version 4 on, two bits of the flags say of each whether the code needs it off (2) or on (3)."""
    if parsed.abi_version < _VERSION_4:
        return ()
    settings = {"xnack": parsed.flags >> 8 & 3, "sramecc": parsed.flags >> 10 & 3}
    return metadata.features("".join(f":{name}{'  -+'[setting]}" for name, setting in settings.items()))


def _descriptor(parsed: elf.Elf, name: str, symbols: dict[str, elf.Symbol], arch: str) -> Descriptor | None:
    data = parsed.at(symbols[name], descriptors.SIZE) if name.endswith(".kd") and name in symbols else None
    return descriptors.from_bytes(data, arch) if data else None


def _defined(kernel: Signature, symbols: dict[str, elf.Symbol] | None) -> bool | None:
    if symbols is None:
        return None
    # A descriptor whose code is missing leaves the code's label undefined.
    descriptor, code = symbols.get(kernel.symbol), symbols.get(kernel.symbol.removesuffix(".kd"))
    return bool(descriptor and descriptor.section and (code is None or code.section))
