"""What a plugin declares about a kernel."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kernward.model.errors import KernwardError, unknown
from kernward.model.types import parse_type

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
    """`int`, `float4`, `float*`, `local` or `struct`."""
    access: Access | None = None
    """What the kernel does with a buffer. Required for pointers."""
    extent: str | int | None = None
    """Elements of a buffer that the kernel may touch; bytes for `local` and `struct`.

    Integer arithmetic on the scalar arguments: `+ - * // %`, `min`, `max` and `ceil_div`.
    """

    def __post_init__(self) -> None:
        if self.type not in ("local", "struct") and parse_type(self.type).pointer:
            require_access(self.access, f"argument {self.name}")


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """A kernel in a file, and the arguments that its author says it takes."""

    source: str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
    """A `.cl`, `.ptx`, `.s`, `.co` or `.hsaco` file, or several to search."""
    name: str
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

    @property
    def files(self) -> tuple[Path, ...]:
        listed = [self.source] if isinstance(self.source, str | os.PathLike) else self.source
        return tuple(file if isinstance(file, Path) else Path(file) for file in listed)

    @property
    def flags(self) -> tuple[str, ...]:
        return tuple(shlex.split(self.options) if isinstance(self.options, str) else self.options)
