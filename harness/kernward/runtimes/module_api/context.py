"""An open device under CUDA or HIP. All work goes to the default stream, which keeps it in order."""

import ctypes
import functools
import itertools
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from kernward.formats.files import read_bytes
from kernward.formats.sources import Source
from kernward.model.devices import Device
from kernward.model.findings import Code
from kernward.model.signatures import Signature
from kernward.runtimes.base import Allocation, Argument, DriverError, Function, Program
from kernward.runtimes.module_api.compiler import Built, CxxCompiler, Toolchain
from kernward.runtimes.module_api.driver import Driver, find_ordinal

_STREAM = 0
_USUAL_BLOCK = 256
_FILLS = {1: "MemsetD8Async", 2: "MemsetD16Async", 4: "MemsetD32Async"}
_LEAD_IN = 2 << 20
"""Bytes of a copy from the host that takes longer than the host needs to enqueue a step and its events."""


class Address(NamedTuple):
    """An allocation's handle. A view has nothing to release."""

    value: int
    release: Callable[[], None] | None = None


@dataclass
class _Function:
    handle: Any
    module: "LoadedModule"
    """It is unloaded with the last reference to it."""
    shared: int = 0
    """The dynamic shared memory that the driver has been told to allow."""


class LoadedModule:
    def __init__(self, driver: Driver, binary: bytes, built: Built | None = None) -> None:
        self._driver, self._binary, self.built = driver, binary, built
        try:
            self._handle = driver.load(binary)
        except DriverError as error:
            raise DriverError(str(error), Code.BUILD_FAILED) from None
        weakref.finalize(self, _quietly, driver, "ModuleUnload", self._handle).atexit = False

    def kernel_names(self) -> Collection[str]:
        if self.built:
            return self.built.kernel_names()
        return [one.name for module in read_bytes(self._binary, Path()) for one in module.kernels]

    def function(self, name: str) -> Function:
        return _Function(self._driver("ModuleGetFunction", self._handle, name.encode()), self)

    def binary(self) -> bytes:
        return self._binary


class ModuleContext:
    """`_transfers` keeps the arrays of copies under way alive, and `_timing` has a timed block's events."""

    cheap_binaries = True
    delays: Path | None = Path(__file__).with_name("delays.h")

    def __init__(self, driver: Driver, device: Device, toolchain: Toolchain) -> None:
        self.device, self._call = device, driver
        self._ordinal = find_ordinal(driver, device)
        driver.select(self._ordinal)
        self._compiler = CxxCompiler(toolchain, driver.target(self._ordinal))
        self.compiler = self._compiler.compiler
        self._transfers: list[NDArray[Any]] = []
        self._timing: list[tuple[Any, Any]] | None = None
        self._idle_events: list[Any] = []

    def compile(self, source: Source) -> Program:
        built = self._compiler.compile(source)
        return LoadedModule(self._call, built.binary(), built)

    def signatures(self, program: Program, source: Source) -> Mapping[str, Signature]:
        assert isinstance(program, LoadedModule)
        assert program.built
        return self._compiler.signatures(program.built, source)

    def load(self, binary: bytes, flags: Sequence[str] = ()) -> Program:
        return LoadedModule(self._call, binary)

    def allocate(self, size: int) -> Allocation:
        address = int(self._call("MemAlloc", size))
        return Allocation(Address(address, functools.partial(self._call, "MemFree", address)), size)

    def allocate_fenced(self, size: int) -> Allocation | None:
        return None

    def view(self, allocation: Allocation, offset: int, size: int) -> Allocation:
        return Allocation(Address(allocation.handle.value + offset), size)

    def free(self, allocation: Allocation) -> None:
        # After a fault every call fails alike, and the first failure is the one that names the kernel.
        if allocation.handle.release:
            with suppress(DriverError):
                allocation.handle.release()

    def write(self, allocation: Allocation, array: NDArray[Any]) -> None:
        self._call("MemcpyHtoDAsync", allocation.handle.value, *self._held(array, allocation), _STREAM)

    def read(self, allocation: Allocation, array: NDArray[Any]) -> None:
        address, size = self._held(array, allocation)
        self._call("MemcpyDtoHAsync", address, allocation.handle.value, size, _STREAM)

    def copy(self, to: Allocation, source: Allocation) -> None:
        size = min(to.size, source.size)
        self._call("MemcpyDtoDAsync", to.handle.value, source.handle.value, size, _STREAM)

    def fill(self, allocation: Allocation, pattern: bytes, offset: int, size: int) -> None:
        start = allocation.handle.value + offset
        if len(pattern) == 8 and pattern[:4] == pattern[4:]:
            pattern = pattern[:4]
        with self._step():
            if call := _FILLS.get(len(pattern)):
                self._call(call, start, int.from_bytes(pattern, "little"), size // len(pattern), _STREAM)
                return
            # Neither driver has a wider fill, so one element is set, and then doubled.
            for at in range(0, len(pattern), 4):
                self._call(_FILLS[4], start + at, int.from_bytes(pattern[at : at + 4], "little"), 1, _STREAM)
            done = len(pattern)
            while done < size:
                self._call("MemcpyDtoDAsync", start + done, start, min(done, size - done), _STREAM)
                done *= 2

    def launch(
        self,
        function: Function,
        arguments: Sequence[Argument],
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
    ) -> None:
        values, shared = [], 0
        for one in arguments:
            if isinstance(one, bytes):
                values.append(one)
            elif isinstance(one, Allocation):
                values.append(one.handle.value.to_bytes(8, "little"))
            else:
                shared += one.bytes
        if shared > function.shared:
            self._call.allow_shared(function.handle, shared)
            function.shared = shared
        block = (*(local_size or [_dividing(global_size[0])]), 1, 1)[:3]
        grid = [int(whole) // int(side) for whole, side in zip((*global_size, 1, 1), block, strict=False)]
        packed = ctypes.create_string_buffer(b"".join(values))
        starts = itertools.accumulate(map(len, values), initial=ctypes.addressof(packed))
        pointers = (ctypes.c_void_p * (len(values) + 1))(*starts)
        geometry = *grid, *map(int, block), shared
        with self._step():
            self._call("LaunchKernel", function.handle, *geometry, _STREAM, ctypes.addressof(pointers), 0)

    def synchronize(self) -> None:
        try:
            self._call("StreamSynchronize", _STREAM)
        finally:
            self._transfers.clear()

    def timed(self, enqueue: Callable[[], None]) -> Callable[[], float]:
        pairs = self._timing = []
        try:
            enqueue()
        finally:
            self._timing = None

        @functools.cache
        def milliseconds() -> float:
            total = sum(float(self._call("EventElapsedTime", *pair)) for pair in pairs)
            self._idle_events += itertools.chain(*pairs)
            return total

        return milliseconds

    @contextmanager
    def _step(self) -> Iterator[None]:
        """On an idle device the first event would pass at once, and the host's delay count as the step's."""
        if self._timing is None:
            yield
            return
        start, end = (self._idle_events.pop() if self._idle_events else self._new_event() for _ in range(2))
        self._call("MemcpyHtoDAsync", *self._lead_in, _LEAD_IN, _STREAM)
        self._call("EventRecord", start, _STREAM)
        yield
        self._call("EventRecord", end, _STREAM)
        self._timing.append((start, end))

    def _new_event(self) -> Any:
        return self._call("EventCreate", 0)

    @functools.cached_property
    def _lead_in(self) -> tuple[int, int]:
        return int(self._call("MemAlloc", _LEAD_IN)), int(self._call("MemHostAlloc", _LEAD_IN, 0))

    def _held(self, array: NDArray[Any], allocation: Allocation) -> tuple[int, int]:
        if array.nbytes > allocation.size or not array.flags.c_contiguous:
            raise DriverError("an array is larger than its allocation, or has gaps")
        self._transfers.append(array)
        return array.ctypes.data, array.nbytes


def _dividing(items: int) -> int:
    """A block size for a launch that leaves it open."""
    return next(size for size in range(_USUAL_BLOCK, 0, -1) if items % size == 0)


def _quietly(driver: Driver, call: str, handle: Any) -> None:
    with suppress(DriverError):
        driver(call, handle)
