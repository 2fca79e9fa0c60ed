"""The table of kernel formats, and through it a file's signatures, its demands and its loadable form.

A new format is a member of `Format`, a row of `FORMATS` and its reader. Readers are imported only when a
file needs them.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from kernward.disk import Stamp, stamp_of
from kernward.formats import bundle, elf, fatbin
from kernward.formats import errors as limits
from kernward.formats import options as build_options
from kernward.formats import text as content
from kernward.formats.cxx_names import names_kernel
from kernward.formats.errors import ReadError
from kernward.model import architectures
from kernward.model.devices import Requires
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.plans import Kernel
from kernward.model.signatures import Format, Module

_HEAD_BYTES = 1 << 16
_CACHED_FILES = 256
BINARY_STARTS = (elf.MAGIC, elf.ARCHIVE, bundle.PLAIN, bundle.COMPRESSED, fatbin.MAGIC)
_AMDGPU = re.compile(
    r"\.(?:amdgcn_target|amdhsa_kernel|amdgpu_metadata|amd_amdgpu_hsa_metadata|hsa_code_object_)"
)

_Read = tuple[tuple[Module, ...], dict[Path, Stamp | None]]
"""A file's modules, and the other files that they depend on."""


@dataclass(frozen=True, kw_only=True)
class Reader:
    """How Kernward reads a format that is not source."""

    read: Callable[[memoryview, Path, Sequence[str], str], _Read]
    """From the content, the file, the build options and a device's architecture.

    A file with code for several may leave out what that device cannot run.
    """
    loadable: Callable[[memoryview, Path, Sequence[str], str, str], bytes]
    """From the same and the kernel's name."""


@dataclass(frozen=True, kw_only=True)
class FormatTraits:
    title: str
    suffixes: tuple[str, ...]
    header_suffixes: tuple[str, ...] = ()
    """Of the files that it usually includes."""
    starts_as: str = ""
    """For a binary format, what its files begin with, as a message puts it. Empty for text."""
    vendor: str = ""
    """Whose devices run it. Empty for anyone's."""
    runtimes: tuple[str, ...] = ("opencl",)
    """Those that can run it, the usual one first."""
    runs_on: Callable[[str], str] = architectures.requirement
    """From the architecture that code was built for, the requirement on a device's."""
    reader: Reader | None = None
    """None for source."""


def _read_ptx(data: memoryview, file: Path, _options: Sequence[str], _arch: str) -> _Read:
    from kernward.formats import ptx

    return (ptx.read(_text(data, file), file),), {}


def _loadable_ptx(data: memoryview, file: Path, options: Sequence[str], _arch: str, _kernel: str) -> bytes:
    read_modules(file, options)
    # NVIDIA's assembler refuses anything but ASCII, even in comments.
    return _text(data, file).encode("ascii", errors="replace")


def _read_assembly(data: memoryview, file: Path, options: Sequence[str], _arch: str) -> _Read:
    from kernward.formats import assembly, outline

    parsed = build_options.parse(options, file)
    sources = outline.gather(_text(data, file), file, parsed.folders)
    return (assembly.read(sources, parsed),), sources.stamps


def _loadable_assembly(
    data: memoryview, file: Path, options: Sequence[str], arch: str, _kernel: str
) -> bytes:
    from kernward.formats import assembly, outline

    parsed = build_options.parse(options, file)
    return assembly.loadable(outline.gather(_text(data, file), file, parsed.folders), parsed, arch)


def _read_binary(data: memoryview, file: Path, _options: Sequence[str], arch: str) -> _Read:
    from kernward.formats import binaries

    return binaries.read(data, file, arch), {}


def _loadable_binary(data: memoryview, file: Path, _options: Sequence[str], arch: str, kernel: str) -> bytes:
    from kernward.formats import binaries

    return binaries.loadable(data, file, arch, kernel)


_BINARY = Reader(read=_read_binary, loadable=_loadable_binary)

FORMATS = {
    Format.OPENCL: FormatTraits(
        title="OpenCL C",
        suffixes=(".cl", ".ocl"),
        header_suffixes=(".h", ".hpp", ".cl", ".clh", ".inc", ".inl"),
    ),
    Format.CUDA: FormatTraits(
        title="CUDA C++",
        suffixes=(".cu",),
        header_suffixes=(".h", ".hpp", ".cuh", ".inc", ".inl"),
        vendor="nvidia",
        runtimes=("cuda", "hip"),
    ),
    Format.HIP: FormatTraits(
        title="HIP C++",
        suffixes=(".hip",),
        header_suffixes=(".h", ".hpp", ".cuh", ".inc", ".inl"),
        vendor="amd",
        runtimes=("hip",),
    ),
    Format.PTX: FormatTraits(
        title="PTX",
        runtimes=("opencl", "cuda"),
        suffixes=(".ptx",),
        vendor="nvidia",
        runs_on=partial(architectures.requirement, ptx=True),
        reader=Reader(read=_read_ptx, loadable=_loadable_ptx),
    ),
    Format.AMDGPU_ASSEMBLY: FormatTraits(
        title="AMDGPU assembly",
        runtimes=("opencl", "hip"),
        suffixes=(".s", ".asm"),
        header_suffixes=(".inc", ".s", ".S"),
        vendor="amd",
        reader=Reader(read=_read_assembly, loadable=_loadable_assembly),
    ),
    Format.AMDGPU_OBJECT: FormatTraits(
        title="a code object",
        runtimes=("opencl", "hip"),
        suffixes=(".co", ".hsaco", ".hipfb"),
        starts_as="neither an ELF file nor an offload bundle",
        vendor="amd",
        reader=_BINARY,
    ),
    Format.CUBIN: FormatTraits(
        title="a cubin",
        suffixes=(".cubin",),
        starts_as="no ELF file does",
        vendor="nvidia",
        runtimes=("cuda",),
        reader=_BINARY,
    ),
    Format.FATBIN: FormatTraits(
        title="a fat binary",
        suffixes=(".fatbin",),
        starts_as="neither a fat binary nor an ELF file",
        vendor="nvidia",
        runtimes=("cuda",),
        reader=_BINARY,
    ),
}
SUFFIXES = {suffix: format for format, traits in FORMATS.items() for suffix in traits.suffixes}
BINARY_SUFFIXES = tuple(suffix for suffix, format in SUFFIXES.items() if FORMATS[format].starts_as)
HEADER_SUFFIXES = tuple({suffix: 0 for traits in FORMATS.values() for suffix in traits.header_suffixes})

_cache: dict[tuple[Path, Path, tuple[str, ...], str], _Read] = {}


def format_of(path: Path) -> Format:
    """By content where that is unmistakable, as with the PTX that clang writes to `.s`; else by suffix."""
    stamp = stamp_of(path)
    return _format_at(path, stamp) if stamp else _format_now(path)


@lru_cache(maxsize=_CACHED_FILES)
def _format_at(path: Path, stamp: Stamp) -> Format:
    return _format_now(path)


def _format_now(path: Path) -> Format:
    head = content.read(path, count=_HEAD_BYTES)
    named = SUFFIXES.get(path.suffix.lower())
    if not head:
        raise ReadError(path, "the file is empty")
    if head.startswith(BINARY_STARTS):
        return _binary_format(content.mapped(path), path)
    # Source may quote assembly, so only a binary's first bytes overrule its suffix.
    if not (named and named.is_source) and (found := _text_format(head)):
        return found
    if named is None:
        raise ReadError(path, f"not a kernel file by its content or its suffix ({' '.join(SUFFIXES)})")
    if (traits := FORMATS[named]).starts_as:
        raise ReadError(path, f"not {traits.title}: it starts as {traits.starts_as}")
    if not named.is_source and "\0" in content.decode(head):
        raise ReadError(path, f"it holds binary data, where {path.suffix} should be text")
    return named


def read_modules(path: Path, options: Sequence[str] = (), *, arch: str = "") -> tuple[Module, ...]:
    """The file's kernels, by architecture. Remembered until the file, or one that it includes, changes.

    With a device's `arch`, a binary's code for other devices is left unread, and out.
    """
    key = (path, path.absolute(), tuple(options), arch)
    known = _cache.pop(key, None)
    if known is None or any(stamp_of(file) != stamp for file, stamp in known[1].items()):
        stamp = stamp_of(path)
        reader, data = _load(path)
        modules, included = reader.read(data, path, options, arch)
        known = modules, included | {path: stamp}
        if len(_cache) >= _CACHED_FILES:
            del _cache[next(iter(_cache))]
    _cache[key] = known
    return known[0]


def read_bytes(data: bytes | memoryview, file: Path, *, arch: str = "") -> tuple[Module, ...]:
    """Read a program's binary, telling its format from its content. `file` only names it."""
    data = memoryview(data)
    if bytes(data[:_HEAD_BYTES]).startswith(BINARY_STARTS):
        return _BINARY.read(data, file, (), arch)[0]
    format = _text_format(bytes(data[: limits.TEXT_BYTES]))
    if format is None:
        *others, last = (traits.title for traits in FORMATS.values() if traits.reader)
        raise ReadError(file, f"not {', '.join(others)} or {last}" if data else "the binary is empty")
    return _reader(format, file).read(data, file, (), arch)[0]


def loadable(path: Path, arch: str, options: Sequence[str] = (), *, kernel: str = "") -> bytes:
    """The binary that a driver loads on a device of `arch`, such as `gfx90a:xnack-`.

    Of a bundle or a fat binary it is one member. A host program has such members for each translation
    unit; `kernel` chooses among them.
    """
    reader, data = _load(path)
    return reader.loadable(data, path, options, arch, kernel)


def kernel_requires(kernel: Kernel) -> Requires:
    """The vendors and architectures of the modules that hold the kernel, and the runtime if not OpenCL.

    Source is built for any device of its runtime. Nothing is required where a file is unreadable or the
    kernel is missing: the contract check reports those.
    """
    try:
        formats = [format_of(file) for file in kernel.files]
        runtimes = tuple(dict.fromkeys(name for format in formats for name in FORMATS[format].runtimes))
        runtimes = () if "opencl" in runtimes else runtimes
        if any(format.is_source for format in formats):
            return Requires(runtime=runtimes)
        modules = [module for file in kernel.files for module in read_modules(file, kernel.flags)]
    except (KernwardError, FindingError):
        return Requires()
    holders = [one for module in modules for one in module.kernels if names_kernel(kernel.name, one.name)]
    needs = [module_requires(one.format, one.arch, one.features) for one in holders]
    wanted = {arch for one in needs for arch in one.arch} if all(one.arch for one in needs) else set()
    return Requires(
        vendor=tuple(sorted({vendor for one in needs for vendor in one.vendor})),
        arch=tuple(sorted(wanted)),
        runtime=runtimes,
    )


def language_of(kernel: Kernel) -> str:
    """By its first file's suffix alone, for where no signature says."""
    runtimes = FORMATS[SUFFIXES.get(kernel.files[0].suffix.lower(), Format.OPENCL)].runtimes
    return runtimes[0]


def module_requires(format: Format, arch: str, features: Sequence[str] = ()) -> Requires:
    """The devices that can run code of this format and architecture."""
    traits = FORMATS[format]
    if not traits.vendor:
        return Requires()
    return Requires(
        vendor=traits.vendor, arch=tuple(traits.runs_on(arch) + one for one in features or [""] if arch)
    )


def _binary_format(data: memoryview, file: Path) -> Format:
    if data[: len(fatbin.MAGIC)] == fatbin.MAGIC:
        return Format.FATBIN
    if bytes(data[:_HEAD_BYTES]).startswith((bundle.PLAIN, bundle.COMPRESSED)):
        return Format.AMDGPU_OBJECT
    from kernward.formats import binaries

    return binaries.format_of(data, file)


def _text_format(data: bytes) -> Format | None:
    from kernward.formats import ptx

    if ptx.is_ptx(memoryview(data)):
        return Format.PTX
    text = content.decode(data)
    return Format.AMDGPU_ASSEMBLY if "\0" not in text and _AMDGPU.search(text) else None


def _reader(format: Format, file: Path) -> Reader:
    traits = FORMATS[format]
    if traits.reader is None:
        raise ReadError(file, f"{traits.title} has to be compiled; it cannot be read as a binary")
    return traits.reader


def _load(path: Path) -> tuple[Reader, memoryview]:
    format = format_of(path)
    return _reader(format, path), content.mapped(path)


def _text(data: memoryview, file: Path) -> str:
    content.check_size(len(data), limits.TEXT_BYTES, file)
    text = content.decode(bytes(data))
    if not text.strip():
        raise ReadError(file, "the file is empty")
    return text
