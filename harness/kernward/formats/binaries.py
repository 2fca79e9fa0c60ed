"""Device code in binary form: alone, in a bundle or a fat binary, or inside a program or a library."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from kernward.formats import bundle, code_object, cubin, cxx_types, elf, fatbin, metadata, ptx
from kernward.formats import errors as limits
from kernward.formats import text as content
from kernward.formats.cxx_names import names_kernel
from kernward.formats.errors import NoKernels, ReadError
from kernward.formats.members import Member
from kernward.model import architectures
from kernward.model.signatures import Format, Module, Signature

Unit = Callable[[], list[Member]]
"""Gives the members of one translation unit. Units can be read apart, and so on several cores."""

_LONE = {elf.AMDGPU: Format.AMDGPU_OBJECT, elf.CUDA: Format.CUBIN}
_SPIR_V = b"\x03\x02\x23\x07"
_FILE_HEADER = re.compile(rb".{48}(\d{1,10}) *`\n", re.DOTALL)


def format_of(data: memoryview, file: Path) -> Format:
    """Of an ELF file or an archive. One that holds no device code is left for the reader to explain."""
    for parsed in _objects(data, file):
        if parsed.machine in _LONE:
            return _LONE[parsed.machine]
        if parsed.named(".hip_fatbin"):
            break
        if _fat_sections(parsed):
            return Format.FATBIN
    return Format.AMDGPU_OBJECT


def units(data: memoryview, file: Path) -> list[Unit]:
    if _starts(data, bundle.PLAIN) or _starts(data, bundle.COMPRESSED):
        return _bundles(data, file)
    if _starts(data, fatbin.MAGIC):
        return _fat_binaries(data, file)
    found: list[Unit] = []
    for parsed in _objects(data, file):
        if parsed.machine in _LONE:
            lone = Member(content=parsed.data.toreadonly, format=_LONE[parsed.machine])
            found.append(partial(list[Member], [lone]))
        found += [unit for section in parsed.named(".hip_fatbin") for unit in _bundles(section, file)]
        found += [unit for section in _fat_sections(parsed) for unit in _fat_binaries(section, file)]
    if not found:
        raise NoKernels(file, "code for the host, with no .hip_fatbin or .nv_fatbin")
    return found


def read(data: memoryview, file: Path, arch: str = "", part: slice = slice(None)) -> tuple[Module, ...]:
    """By architecture. With `arch`, only the code that such a device runs; with `part`, only those units."""
    members = (member for unit in units(data, file)[part] for member in unit())
    modules = [_read(member, file) for member in members if _may_run(member, arch)]
    if not modules and not arch and part == slice(None):
        raise NoKernels(file, "the bundle holds no device code")
    return merged(module for module in modules if _runs(module, arch))


def loadable(data: memoryview, file: Path, arch: str, kernel: str) -> bytes:
    """The one code object, cubin or PTX that suits the device best and holds the kernel."""
    held: dict[str, None] = {}
    fitting = False
    best: tuple[tuple[int, int], Member] | None = None
    for member in (member for unit in units(data, file) for member in unit()):
        label = member.target.partition("--")[2] or member.arch
        if member.left_out or not _may_run(member, arch):
            held[label] = None
            continue
        if best and member.arch and architectures.rank(member.arch) >= best[0]:
            continue
        module = _read(member, file)
        held[label or module.arch + _features(module)] = None
        if _runs(module, arch):
            fitting = True
            if not kernel or any(names_kernel(kernel, one.name) for one in module.kernels):
                best = architectures.rank(module.arch), member
    if not fitting:
        raise ReadError(file, f"it has no code for {arch}, only for {', '.join(held)}")
    if best is None:
        raise ReadError(file, f"its code for {arch} has no kernel {kernel}")
    code = best[1].content()
    if not _starts(code, elf.MAGIC):
        return bytes(code).rstrip(b"\0")
    if (parsed := elf.Elf(code, file)).machine == elf.AMDGPU and parsed.relocatable:
        from kernward.formats import assembler

        return assembler.link(bytes(code), file)
    return bytes(code)


def merged(modules: Iterable[Module]) -> tuple[Module, ...]:
    """Modules for one processor become one; they differ in features or come from different sources."""
    kernels: dict[str, dict[str, list[Signature]]] = {}
    last = {}
    for module in modules:
        last[module.arch] = module
        named = kernels.setdefault(module.arch, {})
        for kernel in module.kernels:
            _add(kernel, named.setdefault(kernel.name, []))
    return tuple(
        replace(last[arch], kernels=tuple(chain(*named.values()))) for arch, named in kernels.items()
    )


def _add(kernel: Signature, namesakes: list[Signature]) -> None:
    for index, known in enumerate(namesakes):
        if known == replace(kernel, features=known.features):
            both = sorted({*known.features, *kernel.features}) if known.features and kernel.features else ()
            namesakes[index] = replace(known, features=tuple(both))
            return
    namesakes.append(kernel)


def _starts(data: memoryview, magic: bytes) -> bool:
    return data[: len(magic)] == magic


def _objects(data: memoryview, file: Path) -> Iterator[elf.Elf]:
    """An ELF file itself, or those in a static library."""
    if not _starts(data, elf.ARCHIVE):
        yield elf.Elf(data, file)
        return
    position = len(elf.ARCHIVE)
    while position < len(data):
        header = _FILE_HEADER.fullmatch(bytes(data[position : position + 60]))
        start, size = position + 60, int(header[1]) if header else len(data)
        if start + size > len(data):
            raise ReadError(file, "the archive is cut short or damaged")
        if _starts(data[start:], elf.MAGIC):
            yield elf.Elf(data[start : start + size], file)
        position = start + size + size % 2


def _fat_sections(parsed: elf.Elf) -> list[memoryview]:
    """Code from `nvcc -rdc` is in the second until it is linked, and then in both."""
    return parsed.named(".nv_fatbin") or parsed.named("__nv_relfatbin")


def _bundles(data: memoryview, file: Path) -> list[Unit]:
    return [partial(bundle.members, one, file) for one in bundle.split(data, file)]


def _fat_binaries(data: memoryview, file: Path) -> list[Unit]:
    return [partial(fatbin.members, one, file) for one in fatbin.split(data, file)]


def _may_run(member: Member, arch: str) -> bool:
    """By its label, so that the code of other devices is neither decompressed nor paged in."""
    features = "".join(metadata.features(member.target))
    return architectures.can_run(arch, member.arch and member.arch + features)


def _runs(module: Module, arch: str) -> bool:
    return architectures.can_run(arch, module.arch + _features(module), ptx=module.format is Format.PTX)


def _features(module: Module) -> str:
    """Of one code object."""
    return "".join(module.kernels[0].features) if module.kernels else ""


def _read(member: Member, file: Path) -> Module:
    try:
        if member.left_out or _starts(data := member.content(), _SPIR_V):
            left_out = f"member {member.target} is {member.left_out or 'SPIR-V'}, which has no signatures"
            return Module(file=file, format=member.format, arch="", kernels=(), left_out=left_out)
        module = _content(data, file, member)
    except NoKernels:
        if not member.target:
            raise
        # A translation unit may hold device variables alone.
        return Module(file=file, format=member.format, arch=member.arch, kernels=())
    except ReadError as error:
        if not member.target:
            raise
        raise type(error)(file, f"member {member.target}: {error.cause}") from None
    if member.format is not Format.FATBIN:
        return module
    kernels = (
        replace(kernel, format=member.format, arch=member.arch, line=None) for kernel in module.kernels
    )
    return replace(module, format=member.format, arch=member.arch, kernels=tuple(kernels))


def _content(data: memoryview, file: Path, member: Member) -> Module:
    if _starts(data, elf.MAGIC):
        parsed = elf.Elf(data, file)
        module = cubin.read(parsed) if parsed.machine == elf.CUDA else code_object.read(parsed)
        return replace(module, kernels=tuple(map(cxx_types.described, module.kernels)))
    if ptx.is_ptx(data):
        content.check_size(len(data), limits.TEXT_BYTES, file, "the PTX")
        return ptx.read(content.decode(bytes(data)), file, may_be_empty=bool(member.target))
    raise ReadError(
        file, "LLVM bitcode, which is yet to be linked" if _starts(data, b"BC") else "not a code object"
    )
