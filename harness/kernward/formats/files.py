"""The table of kernel formats, and through it a file's signatures, its demands and its loadable form.

A new format is a member of `Format`, a row of `FORMATS` and its reader. Readers are imported only when a
file needs them.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernward.disk import Stamp, stamp_of
from kernward.formats import bundle, metadata, outline
from kernward.formats import errors as limits
from kernward.formats import options as build_options
from kernward.formats import text as content
from kernward.formats.cxx_names import names_kernel
from kernward.formats.errors import NoKernels, ReadError, ToolchainMissing
from kernward.model.devices import Requires
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.plans import Kernel
from kernward.model.signatures import Format, Module, Signature

__all__ = [
    "BINARY_SUFFIXES",
    "FORMATS",
    "HEADER_SUFFIXES",
    "SUFFIXES",
    "NoKernels",
    "ReadError",
    "ToolchainMissing",
    "format_of",
    "kernel_requires",
    "loadable",
    "module_requires",
    "read_bytes",
    "read_modules",
]

_HEAD_BYTES = 1 << 16
_CACHED_FILES = 256
_ELF = b"\x7fELF"
_AMDGPU = re.compile(
    r"\.(?:amdgcn_target|amdhsa_kernel|amdgpu_metadata|amd_amdgpu_hsa_metadata|hsa_code_object_)"
)

_Read = tuple[tuple[Module, ...], dict[Path, Stamp | None]]
"""A file's modules, and the other files that they depend on."""


@dataclass(frozen=True, kw_only=True)
class Reader:
    """How Kernward reads a format that is not source."""

    recognises: Callable[[bytes], bool]
    """Whether content that starts so is unmistakably of this format."""
    read: Callable[[bytes, Path, Sequence[str]], _Read]
    """From the content, the file and the build options."""
    loadable: Callable[[bytes, Path, Sequence[str], str, str], bytes]
    """From the same, the device's architecture and the kernel's name."""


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
    runs_on: Callable[[str], str] = str
    """From the architecture that code was built for, the requirement on a device's."""
    reader: Reader | None = None
    """None for source."""

    @property
    def limit(self) -> int:
        return limits.BINARY_BYTES if self.starts_as else limits.TEXT_BYTES


def _is_ptx(data: bytes) -> bool:
    from kernward.formats import ptx

    return bool(re.match(r"\s*\.version\s+\d", ptx.without_comments(content.decode(data[:_HEAD_BYTES]))))


def _read_ptx(data: bytes, file: Path, _options: Sequence[str]) -> _Read:
    from kernward.formats import ptx

    return (ptx.read(_text(data, file), file),), {}


def _loadable_ptx(data: bytes, file: Path, options: Sequence[str], _arch: str, _kernel: str) -> bytes:
    read_modules(file, options)
    # NVIDIA's assembler refuses anything but ASCII, even in comments.
    return _text(data, file).encode("ascii", errors="replace")


def _ptx_runs_on(arch: str) -> str:
    """PTX runs on every later GPU, unless its target has a suffix: sm_90a is for sm_90 alone."""
    return arch[:-1] if arch.endswith("a") else f"{arch.removesuffix('f')}+"


def _is_assembly(data: bytes) -> bool:
    text = content.decode(data)
    return "\0" not in text and _AMDGPU.search(text) is not None


def _read_assembly(data: bytes, file: Path, options: Sequence[str]) -> _Read:
    from kernward.formats import assembly

    parsed = build_options.parse(options, file)
    sources = outline.gather(_text(data, file), file, parsed.folders)
    return (assembly.read(sources, parsed),), sources.stamps


def _loadable_assembly(data: bytes, file: Path, options: Sequence[str], arch: str, _kernel: str) -> bytes:
    from kernward.formats import assembler, assembly

    parsed = build_options.parse(options, file)
    sources = outline.gather(_text(data, file), file, parsed.folders)
    target = assembly.declared_target(sources) or parsed.target or arch
    if arch and metadata.processor(target) != metadata.processor(arch):
        raise ReadError(file, f"it is written for {metadata.processor(target)}, not for {arch}")
    preprocess = assembly.needs_preprocessor(sources, parsed)
    return assembler.link(assembler.assemble(sources, parsed, target, preprocess=preprocess), file)


def _is_object(data: bytes) -> bool:
    return data.startswith((_ELF, bundle.PLAIN, bundle.COMPRESSED))


def _read_object(data: bytes, file: Path, _options: Sequence[str]) -> _Read:
    return _by_arch([_read_member(member, file) for member in bundle.members(data, file)]), {}


def _loadable_object(data: bytes, file: Path, _options: Sequence[str], arch: str, kernel: str) -> bytes:
    from kernward.formats import assembler, elf

    data = _member_for(data, file, arch, kernel)
    return assembler.link(data, file) if elf.Elf(data, file).relocatable else data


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
        runtimes=("cuda",),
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
        runs_on=_ptx_runs_on,
        reader=Reader(recognises=_is_ptx, read=_read_ptx, loadable=_loadable_ptx),
    ),
    Format.AMDGPU_ASSEMBLY: FormatTraits(
        title="AMDGPU assembly",
        runtimes=("opencl", "hip"),
        suffixes=(".s", ".asm"),
        header_suffixes=(".inc", ".s", ".S"),
        vendor="amd",
        reader=Reader(recognises=_is_assembly, read=_read_assembly, loadable=_loadable_assembly),
    ),
    Format.AMDGPU_OBJECT: FormatTraits(
        title="a code object",
        runtimes=("opencl", "hip"),
        suffixes=(".co", ".hsaco", ".hipfb"),
        starts_as="neither an ELF file nor an offload bundle",
        vendor="amd",
        reader=Reader(recognises=_is_object, read=_read_object, loadable=_loadable_object),
    ),
}
SUFFIXES = {suffix: format for format, traits in FORMATS.items() for suffix in traits.suffixes}
BINARY_SUFFIXES = tuple(suffix for suffix, format in SUFFIXES.items() if FORMATS[format].starts_as)
HEADER_SUFFIXES = tuple({suffix: 0 for traits in FORMATS.values() for suffix in traits.header_suffixes})

_cache: dict[tuple[Path, Path, tuple[str, ...]], _Read] = {}


def format_of(path: Path) -> Format:
    """By content where that is unmistakable, as with the PTX that clang writes to `.s`; else by suffix."""
    head = content.read(path, limits.BINARY_BYTES, _HEAD_BYTES)
    named = SUFFIXES.get(path.suffix.lower())
    if not head:
        raise ReadError(path, "the file is empty")
    # Source may quote assembly, so only a binary's first bytes overrule its suffix.
    if found := _sniff(head, binary_only=named is not None and named.is_source):
        return found
    if named is None:
        raise ReadError(path, f"not a kernel file by its content or its suffix ({' '.join(SUFFIXES)})")
    if (traits := FORMATS[named]).starts_as:
        raise ReadError(path, f"not {traits.title}: it starts as {traits.starts_as}")
    if not named.is_source and "\0" in content.decode(head):
        raise ReadError(path, f"it holds binary data, where {path.suffix} should be text")
    return named


def read_modules(path: Path, options: Sequence[str] = ()) -> tuple[Module, ...]:
    """The file's kernels, by architecture. Remembered until the file, or one that it includes, changes."""
    key = (path, path.absolute(), tuple(options))
    known = _cache.pop(key, None)
    if known is None or any(stamp_of(file) != stamp for file, stamp in known[1].items()):
        stamp = stamp_of(path)
        reader, data = _load(path)
        modules, included = reader.read(data, path, options)
        known = modules, included | {path: stamp}
        if len(_cache) >= _CACHED_FILES:
            del _cache[next(iter(_cache))]
    _cache[key] = known
    return known[0]


def read_bytes(data: bytes, file: Path) -> tuple[Module, ...]:
    """Read a program's binary, telling its format from its content. `file` only names it."""
    format = _sniff(data[: limits.TEXT_BYTES])
    if format is None:
        *others, last = (traits.title for traits in FORMATS.values() if traits.reader)
        raise ReadError(file, f"not {', '.join(others)} or {last}" if data else "the binary is empty")
    content.check_size(len(data), FORMATS[format].limit, file)
    return _reader(format, file).read(data, file, ())[0]


def loadable(path: Path, arch: str, options: Sequence[str] = (), *, kernel: str = "") -> bytes:
    """The binary that a driver loads on a device of `arch`, such as `gfx90a:xnack-`.

    A host program holds a code object for each translation unit; `kernel` chooses among them.
    """
    reader, data = _load(path)
    return reader.loadable(data, path, options, arch, kernel)


def kernel_requires(kernel: Kernel) -> Requires:
    """The vendors and architectures of the modules that hold the kernel.

    Nothing for source, which is built for any device, or
    where a file is unreadable or the kernel is missing: the contract check reports those.
    """
    try:
        if any(format_of(file).is_source for file in kernel.files):
            return Requires()
        modules = [module for file in kernel.files for module in read_modules(file, kernel.flags)]
    except (KernwardError, FindingError):
        return Requires()
    holders = [
        module for module in modules if any(names_kernel(kernel.name, found.name) for found in module.kernels)
    ]
    needs = [module_requires(module.format, module.arch) for module in holders]
    architectures = {arch for one in needs for arch in one.arch} if all(one.arch for one in needs) else set()
    return Requires(
        vendor=tuple(sorted({vendor for one in needs for vendor in one.vendor})),
        arch=tuple(sorted(architectures)),
    )


def module_requires(format: Format, arch: str) -> Requires:
    """The devices that can run code of this format and architecture."""
    traits = FORMATS[format]
    if not traits.vendor:
        return Requires()
    return Requires(vendor=traits.vendor, arch=traits.runs_on(arch) if arch else ())


def _sniff(data: bytes, *, binary_only: bool = False) -> Format | None:
    """Binary formats are tried first, since one may hold the text of another."""
    for format, traits in sorted(FORMATS.items(), key=lambda row: not row[1].starts_as):
        if traits.reader and (traits.starts_as or not binary_only) and traits.reader.recognises(data):
            return format
    return None


def _reader(format: Format, file: Path) -> Reader:
    traits = FORMATS[format]
    if traits.reader is None:
        raise ReadError(file, f"{traits.title} has to be compiled; it cannot be read as a binary")
    return traits.reader


def _load(path: Path) -> tuple[Reader, bytes]:
    format = format_of(path)
    return _reader(format, path), content.read(path, FORMATS[format].limit)


def _text(data: bytes, file: Path) -> str:
    text = content.decode(data)
    if not text.strip():
        raise ReadError(file, "the file is empty")
    return text


def _read_member(member: bundle.Member, file: Path) -> Module:
    from kernward.formats import code_object, ptx

    try:
        if member.data.startswith(_ELF):
            return code_object.read(member.data, file)
        if _is_ptx(member.data):
            return ptx.read(content.decode(member.data), file)
        bitcode = member.data.startswith(b"BC")
        raise ReadError(file, "LLVM bitcode, which is yet to be linked" if bitcode else "not a code object")
    except ReadError as error:
        if not member.target:
            raise
        raise ReadError(file, f"member {member.target}: {error.cause}") from None


def _by_arch(modules: list[Module]) -> tuple[Module, ...]:
    """Members for one processor are merged; they differ in features or come from different sources."""
    kernels: dict[str, list[Signature]] = {}
    for module in modules:
        kernels.setdefault(module.arch, []).extend(module.kernels)
    last = {module.arch: module for module in modules}
    return tuple(replace(last[arch], kernels=tuple(dict.fromkeys(found))) for arch, found in kernels.items())


def _member_for(data: bytes, file: Path, arch: str, kernel: str) -> bytes:
    members = [(member, _read_member(member, file)) for member in bundle.members(data, file)]
    opposed = [f":{name}{'-' if sign == '+' else '+'}" for name, sign in re.findall(r":(\w+)([+-])", arch)]
    fitting = [
        (member, module)
        for member, module in members
        if not arch or module.arch in ("", metadata.processor(arch))
        if not any(feature in member.target for feature in opposed)
    ]
    if not fitting:
        held = dict.fromkeys(member.target.partition("--")[2] or module.arch for member, module in members)
        raise ReadError(file, f"it has no code for {arch}, only for {', '.join(held)}")
    for member, module in fitting:
        if not kernel or any(names_kernel(kernel, signature.name) for signature in module.kernels):
            return member.data
    raise ReadError(file, f"its code for {arch} has no kernel {kernel}")
