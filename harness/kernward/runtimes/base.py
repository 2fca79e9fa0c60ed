"""What a runtime must offer. Guard zones, stores, argument packing and verification are built on this."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from kernward.model.devices import Device
from kernward.model.errors import KernwardError
from kernward.model.findings import Code
from kernward.model.plans import Local

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from kernward.formats.sources import Source
    from kernward.model.signatures import Signature


class DriverError(Exception):
    """Every failure of a driver or its compiler. For a failed build, the message is the compiler's log.

    `code` is the finding that it amounts to in a launch: a crash, unless the driver refused the launch.
    """

    def __init__(self, message: str, code: Code = Code.CRASH, hint: str = "") -> None:
        super().__init__(message)
        self.code, self.hint = code, hint


class Unavailable(KernwardError):
    """A runtime's library or compiler is missing, or too old. The message is one line, with the remedy."""


class Allocation(NamedTuple):
    """Device memory, or a view of a part of it. Only its runtime looks at `handle`."""

    handle: Any
    size: int


Function = Any
"""A loaded kernel. Only its runtime looks at it."""
Argument = Allocation | Local | bytes


class Unit(NamedTuple):
    """A source that a traced host compiled by itself, to link it later."""

    file: Path
    content: bytes
    options: str
    folder: str
    """The working folder of its build."""
    headers: Sequence[tuple[str, bytes]]


class Program(Protocol):
    def kernel_names(self) -> Collection[str]: ...

    def function(self, name: str) -> Function: ...

    def binary(self) -> bytes:
        """What `Context.load` takes."""


class Compiler(Protocol):
    """The part of a context that a contract check needs."""

    device: Device
    compiler: str
    """All that a compiled program depends on, beside its source and options."""
    cheap_binaries: bool
    """False where asking a program for its binary costs as much as a build."""

    def compile(self, source: Source) -> Program: ...

    def signatures(self, program: Program, source: Source) -> Mapping[str, Signature]:
        """Of a program that `compile` has just made. One that was loaded from a binary may have lost them."""

    def load(self, binary: bytes, flags: Sequence[str] = ()) -> Program: ...


class Context(Compiler, Protocol):
    """An open device with one in-order queue. Copies, fills and launches end by the next `synchronize`."""

    delays: Path | None
    """A header that, put in front of a source, delays each warp at random after every barrier.

    Local memory needs nothing of a runtime: `child/stress.cl` poisons it, and is built like `verify.cl`.
    """

    def allocate(self, size: int) -> Allocation: ...

    def allocate_fenced(self, size: int) -> Allocation | None:
        """At least `size` bytes, with unmapped addresses just before the first and just after the last.

        None where the device cannot do that. A view of it may start at any byte. An access beyond it must
        be a DriverError or the end of the process. No address is needed, and the context is not used again.
        """

    def view(self, allocation: Allocation, offset: int, size: int) -> Allocation:
        """`offset` is a multiple of the device's alignment. A view is freed before its allocation."""

    def free(self, allocation: Allocation) -> None: ...

    def write(self, allocation: Allocation, array: NDArray[Any]) -> None: ...

    def read(self, allocation: Allocation, array: NDArray[Any]) -> None: ...

    def copy(self, to: Allocation, source: Allocation) -> None:
        """As many bytes as the smaller of the two holds."""

    def fill(self, allocation: Allocation, pattern: bytes, offset: int, size: int) -> None: ...

    def launch(
        self,
        function: Function,
        arguments: Sequence[Argument],
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
    ) -> None:
        """Sizes are in work-items. Under CUDA and HIP, a `Local` is the dynamic shared memory."""

    def synchronize(self) -> None: ...

    def timed(self, enqueue: Callable[[], None]) -> Callable[[], float]:
        """Call `enqueue`. After `synchronize`, the result gives its launches' and fills' milliseconds."""


class Runtime(Protocol):
    def devices(self) -> list[Device]:
        """None where there is no driver. One that is there and cannot be used raises."""

    def compiler_for(self, target: str) -> Compiler:
        """For an architecture, with no device. Raises Unavailable."""

    def open(self, device: Device) -> Context:
        """`device` may have been listed by another process."""
