"""A kernel file's format, its signatures, what it asks of a device, and the form that a driver loads.

Each format's reader is imported only when a file needs it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernward.disk import Stamp, stamp_of
from kernward.formats import bundle, metadata, outline
from kernward.formats import errors as limits
from kernward.formats import options as build_options
from kernward.formats import ptx as ptx_tokens
from kernward.formats import text as content
from kernward.formats.errors import NoKernels, ReadError, ToolchainMissing
from kernward.model.devices import Requires
from kernward.model.errors import KernwardError
from kernward.model.findings import FindingError
from kernward.model.plans import Kernel
from kernward.model.signatures import Format, Module, Signature

_HEAD_BYTES = 1 << 16
_CACHED_FILES = 256

__all__ = [
    "HEADER_SUFFIXES",
    "SUFFIXES",
    "NoKernels",
    "ReadError",
    "ToolchainMissing",
    "format_of",
    "loadable",
    "read_bytes",
    "read_modules",
]

SUFFIXES = {
    **dict.fromkeys((".cl", ".ocl"), Format.OPENCL),
    ".ptx": Format.PTX,
    **dict.fromkeys((".s", ".asm"), Format.AMDGPU_ASSEMBLY),
    **dict.fromkeys((".co", ".hsaco", ".hipfb"), Format.AMDGPU_OBJECT),
}
HEADER_SUFFIXES = (".h", ".hpp", ".cl", ".clh", ".inc", ".inl")

_ELF = b"\x7fELF"
_MAGIC = (_ELF, bundle.PLAIN, bundle.COMPRESSED)
_AMDGPU = re.compile(
    r"\.(?:amdgcn_target|amdhsa_kernel|amdgpu_metadata|amd_amdgpu_hsa_metadata|hsa_code_object_)"
)

_cache: dict[tuple[Path, Path, tuple[str, ...]], tuple[dict[Path, Stamp | None], tuple[Module, ...]]] = {}


def format_of(path: Path) -> Format:
    """By content where that is unmistakable, as with the PTX that clang writes to `.s`; else by suffix."""
    head = content.read(path, limits.BINARY_BYTES, _HEAD_BYTES)
    named = SUFFIXES.get(path.suffix.lower())
    if not head:
        raise ReadError(path, "the file is empty")
    if named is Format.OPENCL and not head.startswith(_MAGIC):
        return named
    if found := _sniff(head):
        return found
    if named is None:
        raise ReadError(path, f"not a kernel file by its content or its suffix ({' '.join(SUFFIXES)})")
    if named is Format.AMDGPU_OBJECT:
        raise ReadError(path, "not a code object: it starts as neither an ELF file nor an offload bundle")
    if "\0" in content.decode(head):
        raise ReadError(path, f"it holds binary data, where {path.suffix} should be text")
    return named


def read_modules(path: Path, options: Sequence[str] = ()) -> tuple[Module, ...]:
    """The file's kernels, by architecture. Remembered until the file, or one that it includes, changes."""
    key = (path, path.absolute(), tuple(options))
    if key in _cache:
        stamps, modules = _cache.pop(key)
        if all(stamp_of(file) == stamp for file, stamp in stamps.items()):
            _cache[key] = stamps, modules
            return modules
    stamps = {path: stamp_of(path)}
    format, data = _load(path)
    modules, included = _read(format, data, path, options)
    if len(_cache) >= _CACHED_FILES:
        del _cache[next(iter(_cache))]
    _cache[key] = included | stamps, modules
    return modules


def read_bytes(data: bytes, file: Path) -> tuple[Module, ...]:
    """Read a program's binary, telling its format from its content. `file` only names it."""
    format = _sniff(data[: limits.TEXT_BYTES])
    if format is None:
        raise ReadError(file, "not PTX, AMDGPU assembly or a code object" if data else "the binary is empty")
    content.check_size(len(data), _limit(format), file)
    return _read(format, data, file, ())[0]


def loadable(path: Path, arch: str, options: Sequence[str] = (), *, kernel: str = "") -> bytes:
    """What `clCreateProgramWithBinary` takes on a device of `arch`, such as `gfx90a:xnack-`.

    A host program holds a code object for each translation unit; `kernel` chooses among them.
    """
    format, data = _load(path)
    if format is Format.PTX:
        read_modules(path, options)
        # NVIDIA's assembler refuses anything but ASCII, even in comments.
        return content.decode(data).encode("ascii", errors="replace")
    from kernward.formats import assembler, assembly, elf

    if format is Format.AMDGPU_OBJECT:
        data = _member_for(data, path, arch, kernel)
        return assembler.link(data, path) if elf.parse(data, path).relocatable else data
    parsed = build_options.parse(options, path)
    sources = outline.gather(content.decode(data), path, parsed.folders)
    target = assembly.declared_target(sources) or parsed.target or arch
    if arch and metadata.processor(target) != metadata.processor(arch):
        raise ReadError(path, f"it is written for {metadata.processor(target)}, not for {arch}")
    preprocess = assembly.needs_preprocessor(sources, parsed)
    return assembler.link(assembler.assemble(sources, parsed, target, preprocess=preprocess), path)


def _limit(format: Format) -> int:
    return limits.BINARY_BYTES if format is Format.AMDGPU_OBJECT else limits.TEXT_BYTES


def _load(path: Path) -> tuple[Format, bytes]:
    format = format_of(path)
    if format is Format.OPENCL:
        raise ReadError(path, "OpenCL C has to be compiled; it cannot be read as a binary")
    return format, content.read(path, _limit(format))


def _sniff(data: bytes) -> Format | None:
    if data.startswith(_MAGIC):
        return Format.AMDGPU_OBJECT
    text = content.decode(data)
    if re.match(r"\s*\.version\s+\d", ptx_tokens.without_comments(text[:_HEAD_BYTES])):
        return Format.PTX
    return Format.AMDGPU_ASSEMBLY if "\0" not in text and _AMDGPU.search(text) else None


def _read(
    format: Format, data: bytes, file: Path, options: Sequence[str]
) -> tuple[tuple[Module, ...], dict[Path, Stamp | None]]:
    """The modules, and the other files that they depend on."""
    if format is Format.AMDGPU_OBJECT:
        return _by_arch([_read_member(member, file) for member in bundle.members(data, file)]), {}
    text = content.decode(data)
    if not text.strip():
        raise ReadError(file, "the file is empty")
    if format is Format.PTX:
        from kernward.formats import ptx

        return (ptx.read(text, file),), {}
    from kernward.formats import assembly

    parsed = build_options.parse(options, file)
    sources = outline.gather(text, file, parsed.folders)
    return (assembly.read(sources, parsed),), sources.stamps


def _read_member(member: bundle.Member, file: Path) -> Module:
    from kernward.formats import code_object, ptx

    try:
        if member.data.startswith(_ELF):
            return code_object.read(member.data, file)
        if _sniff(member.data[:_HEAD_BYTES]) is Format.PTX:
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
        if not kernel or any(signature.name == kernel for signature in module.kernels):
            return member.data
    raise ReadError(file, f"its code for {arch} has no kernel {kernel}")


def kernel_requires(kernel: Kernel) -> Requires:
    """The vendors and architectures of the modules that hold the kernel.

    Nothing for OpenCL C, which runs anywhere, or where a file is unreadable or the kernel is missing:
    the contract check reports those.
    """
    try:
        if any(format_of(file) is Format.OPENCL for file in kernel.files):
            return Requires()
        modules = [module for file in kernel.files for module in read_modules(file, kernel.flags)]
    except (KernwardError, FindingError):
        return Requires()
    holders = [module for module in modules if any(found.name == kernel.name for found in module.kernels)]
    needs = [module_requires(module.format, module.arch) for module in holders]
    architectures = {arch for one in needs for arch in one.arch} if all(one.arch for one in needs) else set()
    return Requires(
        vendor=tuple(sorted({vendor for one in needs for vendor in one.vendor})),
        arch=tuple(sorted(architectures)),
    )


def module_requires(format: Format, arch: str) -> Requires:
    """The devices that can run code of this format and architecture."""
    if format is Format.OPENCL:
        return Requires()
    if format is Format.PTX and arch:
        # PTX runs on every later GPU, unless its target has a suffix: sm_90a is for sm_90 alone.
        arch = arch[:-1] if arch.endswith("a") else f"{arch.removesuffix('f')}+"
    return Requires(vendor="nvidia" if format is Format.PTX else "amd", arch=arch or ())
