"""A plan: everything that the host would do for one problem, as data."""

import itertools
import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass
from pathlib import Path
from typing import Final, Literal, cast

from kernward.messages import unknown
from kernward.model.errors import KernwardError
from kernward.model.types import ScalarType, element_type, parse_type

Access = Literal["in", "out", "inout"]
ACCESSES: tuple[Access, ...] = ("in", "out", "inout")


def require_access(access: str | None, owner: str) -> None:
    if access not in ACCESSES:
        raise KernwardError(f"{owner}: {unknown('access', str(access), ACCESSES)}")


@dataclass(frozen=True, kw_only=True)
class Arg:
    """One declared argument of a kernel."""

    name: str
    type: str
    """`int`, `float4`, `float*`, `local`, `struct`, `image2d_t`, `image3d_t` or `sampler_t`."""
    access: Access | None = None
    """What the kernel does with a buffer. Required for pointers."""
    extent: str | int | None = None
    """Elements of a buffer that the kernel may touch; bytes for `local` and `struct`.

    Integer arithmetic on the scalar arguments: `+ - * // %`, `min`, `max` and `ceil_div`.
    """

    def __post_init__(self) -> None:
        if self.type in ("local", "struct", "sampler_t"):
            return
        if self.type in IMAGE_TYPES or parse_type(self.type).pointer:
            require_access(self.access, f"argument {self.name}")


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """A kernel in a file, and the arguments that its author says it takes."""

    source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    """A file of source, assembly or code, or several to search."""
    name: str
    """A C++ kernel is named as C++ spells it: `image::blur<float>`."""
    options: str | Sequence[str] = ()
    args: Sequence[Arg] | None = None
    """None makes the file's own metadata the declaration, as it should be for assembly."""
    index_type: str | None = None
    """The integer type of its offsets. Default: 32 bits if it takes integers and none is wider, else 64."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", self.files)
        object.__setattr__(self, "options", self.flags)
        if self.args is not None:
            object.__setattr__(self, "args", tuple(self.args))
        if not self.source:
            raise KernwardError(f"kernel {self.name} has no source file")
        if self.index_type is not None and not parse_type(self.index_type).scalar.is_integer:
            raise KernwardError(f"kernel {self.name}: index_type {self.index_type!r} is not an integer type")

    def __hash__(self) -> int:
        return hash((self.name, self.options))  # A case looks it up often, and `args` are many.

    @property
    def files(self) -> tuple[Path, ...]:
        listed = [self.source] if isinstance(self.source, str | os.PathLike) else self.source
        return tuple(file if isinstance(file, Path) else Path(file) for file in listed)

    @property
    def flags(self) -> tuple[str, ...]:
        return tuple(shlex.split(self.options) if isinstance(self.options, str) else self.options)


WORKSPACE: Final = "workspace"


@dataclass(frozen=True, kw_only=True)
class Scalar:
    """A number or a vector, passed by value as `type`."""

    type: str
    value: float | Sequence[float]
    name: str = ""

    def __post_init__(self) -> None:
        if parse_type(self.type).pointer:
            raise KernwardError(f"argument {self.name}: a Scalar cannot be a {self.type}; pass a Pointer")
        if isinstance(self.value, list | range):
            object.__setattr__(self, "value", tuple(self.value))

    @property
    def lanes(self) -> tuple[float, ...]:
        return self.value if isinstance(self.value, tuple) else (cast(float, self.value),)


@dataclass(frozen=True, kw_only=True)
class Pointer:
    """A tensor, one of the plan's buffers or `"workspace"`; or a view into one."""

    buffer: str
    access: Access
    """What the host means the kernel to do with it."""
    name: str = ""
    type: str | None = None
    """Such as `float*`. Default: a pointer to the buffer's own elements."""
    offset: int = 0
    """Bytes; a multiple of the target's alignment."""
    bytes: int | None = None
    """Length of the view. Default: to the buffer's end."""

    def __post_init__(self) -> None:
        require_access(self.access, f"argument {self.name or self.buffer}")
        if self.type is not None and not parse_type(self.type).pointer:
            raise KernwardError(f"argument {self.name or self.buffer}: {self.type!r} is not a pointer type")


@dataclass(frozen=True, kw_only=True)
class Image(Pointer):
    """A buffer's contents as an OpenCL image. It is copied in before the launch, and back after it."""

    shape: Sequence[int]
    """Pixels: (height, width) or (depth, height, width)."""
    channels: int = 1
    """Elements of the buffer in each pixel: 1, 2 or 4."""
    normalized: bool = False
    """The kernel reads and writes its integers as floats, from 0 or -1 to 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "shape", tuple(self.shape))
        owner = f"image {self.name or self.buffer}"
        if len(self.shape) not in (2, 3) or min(self.shape) < 1:
            raise KernwardError(f"{owner}: the shape is {self.shape}; expected two or three sizes above 0")
        if self.channels not in (1, 2, 4):
            raise KernwardError(f"{owner}: a pixel has 1, 2 or 4 channels, not {self.channels}")


IMAGE_TYPES = ("image2d_t", "image3d_t")
ADDRESSING = ("none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat")
FILTERS = ("nearest", "linear")


@dataclass(frozen=True, kw_only=True)
class ImageSampler:
    """A `sampler_t`: how a kernel reads an image."""

    addressing: str = "clamp_to_edge"
    filter: str = "nearest"
    normalized: bool = False
    """Coordinates run from 0 to 1."""
    name: str = ""

    def __post_init__(self) -> None:
        for what, value, allowed in (
            ("addressing", self.addressing, ADDRESSING),
            ("filter", self.filter, FILTERS),
        ):
            if value not in allowed:
                raise KernwardError(f"a sampler: {unknown(what, value, allowed)}")
        if self.addressing.endswith("repeat") and not self.normalized:
            raise KernwardError(f"a sampler: {self.addressing} needs normalized coordinates")


@dataclass(frozen=True, kw_only=True)
class Local:
    """Local memory, sized by the host."""

    bytes: int
    name: str = ""


@dataclass(frozen=True, kw_only=True)
class Struct:
    """A structure passed by value, its fields aligned as its kernel's language aligns them."""

    fields: Sequence["Scalar | Struct"]
    name: str = ""
    packed: bool = False
    """As with `__attribute__((packed))`: no padding at all."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "fields", tuple(self.fields))

    @property
    def alignment(self) -> int:
        return _alignment(self, "opencl")

    @property
    def offsets(self) -> tuple[int, ...]:
        """Where each field starts in OpenCL C, and last the structure's size."""
        return self.offsets_in("opencl")

    def offsets_in(self, language: str) -> tuple[int, ...]:
        starts, end = [], 0
        for size, alignment in (_extent(member, language) for member in self.fields):
            starts.append(end if self.packed else end + -end % alignment)
            end = starts[-1] + size
        return (*starts, end + -end % _alignment(self, language))


def _alignment(struct: Struct, language: str) -> int:
    return 1 if struct.packed else max((_extent(member, language)[1] for member in struct.fields), default=1)


def _extent(member: Scalar | Struct, language: str) -> tuple[int, int]:
    if isinstance(member, Struct):
        return member.offsets_in(language)[-1], _alignment(member, language)
    return parse_type(member.type).layout(language)


Value = Scalar | Pointer | Local | Struct | ImageSampler


def scalars(type: str, /, **values: float) -> tuple[Scalar, ...]:
    """Several named scalars of one type, in the order given."""
    return tuple(Scalar(name=name, type=type, value=value) for name, value in values.items())


@dataclass(frozen=True, kw_only=True)
class Launch:
    kernel: Kernel
    args: Sequence[Value]
    """What the host passes, in order."""
    global_size: Sequence[int] = ()
    """In work-items."""
    local_size: Sequence[int] | None = None
    grid: InitVar[int | Sequence[int] | None] = None
    """In blocks. With `block`, it stands for the two sizes above, which are worked out from it."""
    block: InitVar[int | Sequence[int] | None] = None
    shared: int = 0
    """Bytes of dynamic shared memory, under CUDA and HIP."""

    def __post_init__(self, grid: int | Sequence[int] | None, block: int | Sequence[int] | None) -> None:
        if grid is not None or block is not None:
            if grid is None or block is None or len(self.global_size) or self.local_size is not None:
                raise KernwardError(
                    f"the launch of {self.kernel.name} takes grid and block, or global_size and local_size"
                )
            for name, size in zip(("global_size", "local_size"), _work_sizes(grid, block), strict=True):
                object.__setattr__(self, name, size)
        for name in ("args", "global_size", "local_size"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(value))
        for position, value in enumerate(self.args):
            if not isinstance(value, Value):
                raise KernwardError(
                    f"argument {position} of {self.kernel.name} is {value!r}; "
                    "expected a Scalar, Pointer, Local, Struct, Image or ImageSampler"
                )


def _work_sizes(grid: int | Sequence[int], block: int | Sequence[int]) -> tuple[list[int], list[int]]:
    """As in CUDA, a dimension that one of the two leaves out is 1."""
    sides = (side if isinstance(side, Iterable) else [side] for side in (grid, block))
    pairs = list(itertools.zip_longest(*sides, fillvalue=1))
    return [groups * items for groups, items in pairs], [items for _, items in pairs]


@dataclass(frozen=True, kw_only=True)
class Fill:
    """Set every element of a buffer, or of a range of it, to one value."""

    buffer: str
    value: float = 0
    type: str | None = None
    """The value's type. Default: that of the buffer's elements."""
    offset: int = 0
    bytes: int | None = None


@dataclass(frozen=True, kw_only=True)
class Buffer:
    """Scratch memory with a name and a type. It starts poisoned, and has its own guard zones."""

    name: str
    dtype: str
    size: int
    """Elements."""

    def __post_init__(self) -> None:
        element_type(self.dtype)

    @property
    def element(self) -> ScalarType:
        return element_type(self.dtype)

    @property
    def nbytes(self) -> int:
        return self.size * self.element.size

    @property
    def access(self) -> None:
        """Unlike a tensor, it is neither an input nor an output."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Launches and fills, run in order on the operation's tensors and the plan's own scratch memory."""

    steps: Sequence[Launch | Fill]
    workspace: int = 0
    """Bytes of untyped scratch memory, which steps reach as the buffer `"workspace"`."""
    buffers: Sequence[Buffer] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", tuple(self.steps))
        object.__setattr__(self, "buffers", tuple(self.buffers))
        for step in self.steps:
            if not isinstance(step, Launch | Fill):
                raise KernwardError(f"a plan's step is {step!r}; expected a Launch or a Fill")

    @property
    def launches(self) -> tuple[Launch, ...]:
        return tuple(step for step in self.steps if isinstance(step, Launch))

    @property
    def scratch(self) -> tuple[Buffer, ...]:
        """The buffers and, if there is one, the workspace."""
        workspace = [Buffer(name=WORKSPACE, dtype="void", size=self.workspace)] if self.workspace else []
        return (*self.buffers, *workspace)
