"""What a kernel itself says that it takes, whichever format it was read from."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Format(StrEnum):
    OPENCL = "opencl"
    CUDA = "cuda"
    HIP = "hip"
    PTX = "ptx"
    AMDGPU_ASSEMBLY = "amdgpu-assembly"
    AMDGPU_OBJECT = "amdgpu-object"
    CUBIN = "cubin"
    FATBIN = "fatbin"

    @property
    def is_source(self) -> bool:
        """A runtime compiles it and reports its signatures. Kernward reads those of the others itself."""
        return self in (Format.OPENCL, Format.CUDA, Format.HIP)


class Kind(StrEnum):
    BUFFER = "buffer"
    LOCAL = "local"
    SCALAR = "scalar"
    """A number or a vector."""
    STRUCT = "struct"
    BYTES = "bytes"
    """Passed by value, and only its size is known."""
    IMAGE = "image"
    SAMPLER = "sampler"
    OTHER = "other"
    """A pipe or a queue."""


BY_VALUE = (Kind.SCALAR, Kind.STRUCT, Kind.BYTES)


@dataclass(frozen=True, kw_only=True)
class Parameter:
    name: str
    """Empty where the file gives none, or only a generated one."""
    kind: Kind
    size: int
    """Bytes of the argument itself: 8 for a pointer."""
    type_name: str = ""
    """As the file spells it, for display."""
    scalar: str | None = None
    """A key of `types.SCALARS`: the value's type, or a pointer's element type. None where unknown."""
    lanes: int = 1
    signless: bool = False
    """The format does not tell signed from unsigned, as with PTX's `.u32`."""
    maybe_pointer: bool = False
    """A 64-bit value that could as well be an address."""
    space: str = ""
    """`global`, `constant`, `local`, `generic`; empty where unknown."""
    const: bool = False
    """The kernel promises not to write through it: const, read-only or `constant`."""
    restrict: bool = False
    offset: int | None = None
    align: int | None = None
    padding: bool = False
    """By its name it only fills a gap. The host still passes it."""

    def __str__(self) -> str:
        spelled = self.type_name or f"{self.size}-byte {self.kind}"
        qualifier = "local " if self.kind is Kind.LOCAL and "local" not in spelled else "const " * self.const
        return f"{qualifier}{spelled}{' restrict' * self.restrict} {self.name}".rstrip()


@dataclass(frozen=True, kw_only=True)
class Descriptor:
    """What an AMDGPU kernel's descriptor repeats of its metadata. None where it does not say."""

    local_memory: int | None = None
    private_memory: int | None = None
    segment_size: int | None = None
    wavefront: int | None = None


@dataclass(frozen=True, kw_only=True)
class Signature:
    name: str
    """As a driver knows it: mangled, for a C++ kernel."""
    demangled: str = ""
    """As C++ spells it, without the parameters. Empty where the name is not mangled."""
    file: Path
    format: Format
    params: tuple[Parameter, ...]
    """What the host passes."""
    hidden: tuple[Parameter, ...] = ()
    """What the runtime adds."""
    arch: str = ""
    """`gfx908` or `sm_52`, without feature flags; `compute_52` for the PTX in a fat binary.

    Empty for OpenCL C, or where the file does not say.
    """
    features: tuple[str, ...] = ()
    """Those of each build, as in `:sramecc+:xnack-`. Empty where one build suits every device of `arch`."""
    line: int | None = None
    required_local: tuple[int, ...] | None = None
    """The one work-group size that it accepts, in three dimensions."""
    max_work_group: int | None = None
    local_memory: int = 0
    """Bytes that the kernel declares itself."""
    segment_size: int | None = None
    segment_align: int | None = None
    private_memory: int | None = None
    wavefront: int | None = None
    descriptor: Descriptor | None = None
    symbol: str = ""
    defined: bool | None = None
    """Whether the file holds code for the symbol. None where that cannot be told."""

    @property
    def language(self) -> str:
        """Whose rules lay its arguments out. PTX and AMD's code may be OpenCL C's, which never mangles."""
        if self.format in (Format.CUDA, Format.CUBIN, Format.FATBIN):
            return "cuda"
        if self.format is Format.HIP or self.name.startswith("_Z"):
            return "cuda" if self.format is Format.PTX else "hip"
        return "opencl"

    @property
    def title(self) -> str:
        """The name to show."""
        return self.demangled or self.name


@dataclass(frozen=True, kw_only=True)
class Module:
    """The kernels of one file for one architecture. A bundle holds several modules."""

    file: Path
    format: Format
    arch: str
    kernels: tuple[Signature, ...]
    left_out: str = ""
    """Why it lists no kernels, where it may hold some."""


_PADDING = re.compile(r"_*(?:pad|padding|pack|dummy|unused|reserved)(?:_?\d+)?_*", re.IGNORECASE)
_AMBIGUOUS = re.compile(r"(?:pad|padding|pack)(?:_?\d+)?_*", re.IGNORECASE)


def is_padding(name: str) -> bool:
    """`__pack_0` and `reserved1` fill gaps; `pad_h` is a convolution's."""
    return _PADDING.fullmatch(name) is not None


def is_never_read(name: str) -> bool:
    """Padding beyond doubt: `pad` or `pad1` may as well be a convolution's."""
    return is_padding(name) and not _AMBIGUOUS.fullmatch(name)
