"""The objects of a traced process, and what happened to them."""

import hashlib
import sys
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from kernward.model.devices import Device
from kernward.model.signatures import Kind

NULL_KERNEL = "a NULL kernel"
UNKNOWN_KERNEL = "an unknown kernel"


class DeviceName(NamedTuple):
    name: str = ""
    driver: str = ""
    """Empty under CUDA and HIP."""

    def is_of(self, device: Device) -> bool:
        return self.name in (device.name, device.title) and device.driver.endswith(self.driver)


class Api(IntEnum):
    OPENCL = 0
    CUDA = 1
    HIP = 2


class Embedded(NamedTuple):
    """Where device code lies in a program or a library."""

    file: str
    offset: int
    size: int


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
    api: Api = Api.OPENCL
    embedded: Embedded | None = None
    """Its content is then left in the file, if it is large."""

    @cached_property
    def digest(self) -> str:
        rest = self.options, self.folder, self.device, self.headers, [unit.digest for unit in self.units]
        place = ascii(self.embedded).encode() * bool(self.embedded)
        return hashlib.sha256(self.content + place + ascii((self.form, rest)).encode()).hexdigest()[:16]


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
    symbol: str = ""
    """Under CUDA and HIP, where `name` is the one that C++ spells."""
    slots: tuple[tuple[int, int], ...] | None = None
    """Under CUDA and HIP, each argument's offset and size, if the library could learn them."""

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


class Pointed(NamedTuple):
    """An address among a launch's packed arguments, which lies in an allocation at `buffer.origin`."""

    argument: int | None
    position: int
    buffer: Resource
    freed: bool


class Packed(NamedTuple):
    """What a launch through CUDA or HIP has in place of arguments that were set one by one."""

    data: bytes | None
    """None if they could not be read."""
    by_host: bool
    """The host packed them. Otherwise it gave an array, whose length cannot be known."""
    pointers: tuple[Pointed, ...]
    shared: int
    after_results: bool
    """The host has by now read memory that a kernel was given."""


class Launched(NamedTuple):
    """The kernel's arguments are this launch's only until the next event."""

    kernel: Kernel
    sizes: Sizes
    device: DeviceName
    status: int
    by_extension: bool = False
    """The process holds an extension that sets arguments unseen."""
    packed: Packed | None = None

    @property
    def shape(self) -> Hashable:
        """All that the checks depend on."""
        kernel, packed = self.kernel, self.packed
        arguments: Hashable = kernel.shape
        if packed:
            data, end = packed.data or b"", max(map(sum, kernel.slots or ()), default=0)
            beyond = len(data), len(data[end:].rstrip(b"\0"))
            freed = tuple(one.position for one in packed.pointers if one.freed)
            arguments = kernel.symbol, beyond, freed, packed.by_host, packed.shared, packed.after_results
        return kernel.name, kernel.program.digest, arguments, self[1:5]

    @property
    def work(self) -> Hashable:
        return self.packed.data if self.packed else self.kernel.work

    def buffers(self) -> Iterator[tuple[int | None, Resource]]:
        """Each with the argument that holds it, if that is known."""
        if self.packed:
            yield from ((one.argument, one.buffer) for one in self.packed.pointers)
        for index, argument in self.kernel.arguments.items():
            if argument.resource and argument.resource.kind is Kind.BUFFER:
                yield index, argument.resource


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


class Lacking(NamedTuple):
    """The host called a function that a dry run's stand-in does not serve."""

    name: str


class Use(NamedTuple):
    """A launch, counted from 1 in its process, and the argument through which it had a buffer."""

    kernel: Kernel
    launch: int
    argument: int | None = None


class Allocation(NamedTuple):
    number: int
    size: int
    use: Use | None
    """The launch in question, or else the last that was given it."""
    first: Use | None = None
    """The first that was, which found it unset."""


class Strayed(NamedTuple):
    """A zone has changed. `offset` counts from the buffer's start."""

    buffer: Allocation
    offset: int
    size: int
    certain: bool
    """It was intact before the buffer's `use`, and checked straight after."""


class Trace(IntEnum):
    """What the host found in memory that it read."""

    POISON = 0
    COMPUTED = 1
    """Poison that has been through arithmetic."""
    ZONE = 2
    PLAIN_NAN = 3
    """What NVIDIA's float arithmetic makes of any NaN."""


class Poisoned(NamedTuple):
    buffer: Allocation
    trace: Trace
    offset: int
    words: int
    source: Allocation | None
    """Whose zone it came from."""


class Overreached(NamedTuple):
    """A copy, a fill or a map left its buffer, or the buffer had been freed."""

    buffer: Allocation
    kind: int
    offset: int
    size: int
    freed: bool


class Faulted(NamedTuple):
    """The device failed in a launch."""

    use: Use
    status: int
    buffers: tuple[tuple[int | None, Resource], ...]


class Captured(NamedTuple):
    """A launch with its buffers by argument, or with none if there was no room. None is one not read."""

    launched: Launched
    before: Mapping[int, bytes | None] | None
    after: Mapping[int, bytes | None]


MemoryEvent = Strayed | Poisoned | Overreached | Faulted
Event = (
    Launched | NeverLaunched | Built | KernelAsked | Unfinished | Unseen | Lacking | MemoryEvent | Captured
)
