"""The OpenCL objects of a traced process, and what happened to them."""

import hashlib
import sys
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from kernward.model.signatures import Kind

NULL_KERNEL = "a NULL kernel"


class DeviceName(NamedTuple):
    name: str = ""
    driver: str = ""


class Form(Enum):
    SOURCE = auto()
    BINARY = auto()
    LINKED = auto()
    OPAQUE = auto()
    """SPIR-V, built-in kernels, or a program whose making was not seen."""


@dataclass(frozen=True, eq=False)
class Program:
    form: Form
    content: bytes = b""
    options: str = ""
    folder: str = ""
    """The working folder of its build."""
    device: DeviceName = DeviceName()  # noqa: RUF009
    headers: tuple[tuple[str, bytes], ...] = ()
    units: tuple["Program", ...] = ()
    """What it was linked from."""

    @cached_property
    def digest(self) -> str:
        rest = self.options, self.folder, self.device, self.headers, [unit.digest for unit in self.units]
        return hashlib.sha256(self.content + ascii((self.form, rest)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Resource:
    """A buffer, an image, a sampler or a pipe."""

    kind: Kind
    number: int
    """Counted from 1 in its process. A sub-buffer has its parent's."""
    size: int = 0
    origin: int | None = None
    """Where a sub-buffer starts."""
    access: str = ""
    """`read-only` or `write-only`, if its flags say so."""


class Mode(IntEnum):
    UNREAD = 0
    """The value is too long or unreadable, or the call never returned."""
    VALUE = 1
    NO_VALUE = 2
    SHARED_POINTER = 3


class Argument(NamedTuple):
    size: int
    mode: int
    data: bytes
    status: int
    resource: Resource | None

    @property
    def word(self) -> int | None:
        """The value, if it has the size of a handle."""
        return (
            int.from_bytes(self.data, sys.byteorder) if self.size == 8 and self.mode == Mode.VALUE else None
        )

    @property
    def like_an_address(self) -> bool:
        word = self.word
        return word is not None and word % 8 == 0 and 1 << 16 <= word < 1 << 57

    @property
    def shape(self) -> Hashable:
        """All that the checks depend on. It leaves out what changes from one launch to the next."""
        what: Hashable = None
        if self.resource:
            what = self.resource if self.resource.access == "write-only" else self.resource.kind
        elif self.size == 8:
            what = self.word == 0, self.like_an_address
        return self.size, self.mode, self.status, what


@dataclass
class Kernel:
    """`untried` says that the driver refused an argument, and no launch has followed.

    `shape` has its arguments' shapes. It is a frozenset, which keeps its hash, and is made again only when
    one of them changes: in a loop most launches then cost one look-up.
    `releases` is the number of resources that its process had freed by its last launch.
    """

    name: str
    program: Program
    count: int | None
    """Of its arguments, according to the driver."""
    arguments: dict[int, Argument] = field(default_factory=dict)
    shape: frozenset[tuple[int, Hashable]] = frozenset()
    untried: bool = False
    releases: int = 0

    def hold(self, index: int, argument: Argument) -> None:
        former, self.arguments[index] = self.arguments.get(index), argument
        if (shape := (index, argument.shape)) not in self.shape:
            self.shape = self.shape - {(index, former and former.shape)} | {shape}

    @property
    def work(self) -> Hashable:
        """Its buffers and values. Local memory is left out, since it changes with the group."""
        return frozenset((at, one.data) for at, one in self.arguments.items() if one.mode != Mode.NO_VALUE)


class Sizes(NamedTuple):
    dimensions: int
    whole: tuple[int, ...]
    group: tuple[int, ...] | None
    offset: tuple[int, ...] | None


class Launched(NamedTuple):
    """The kernel's arguments are this launch's only until the next event."""

    kernel: Kernel
    sizes: Sizes
    device: DeviceName
    status: int
    by_extension: bool
    """The process holds an extension that sets arguments unseen."""


class NeverLaunched(NamedTuple):
    """The driver refused an argument, and the host gave the kernel up."""

    kernel: Kernel


class Built(NamedTuple):
    program: Program
    status: int
    log: str = ""


class KernelAsked(NamedTuple):
    name: str
    program: Program
    status: int


class Unfinished(NamedTuple):
    """The process ended inside a call: a build if there is a program, or else one that `what` names."""

    what: str
    kernel: str = ""
    program: Program | None = None


class Unseen(NamedTuple):
    """The record may lack calls, or surely does if it is `lost`."""

    why: str
    lost: bool


Event = Launched | NeverLaunched | Built | KernelAsked | Unfinished | Unseen
