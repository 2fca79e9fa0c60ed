"""An open OpenCL device."""

import functools
import json
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import pyopencl as cl
from numpy.typing import NDArray

from kernward.formats.sources import Source
from kernward.model.devices import Device
from kernward.model.findings import Code
from kernward.model.signatures import Signature
from kernward.runtimes.base import Allocation, Argument, DriverError, Function, Program
from kernward.runtimes.opencl import compiler, fences, reflection
from kernward.runtimes.opencl.enumeration import find_device, largest_group

_REVISION = "3261f5c649fabc578a25bff63acb3206fdb387ae125d5f71df5647ac0e2c0e2d"
"""Part of every stored program's key. Change it when a build or a signature would come out differently."""

_STATUS = cl.status_code
_REFUSALS = {
    _STATUS.INVALID_WORK_GROUP_SIZE: Code.GEOMETRY,
    _STATUS.INVALID_WORK_ITEM_SIZE: Code.GEOMETRY,
    _STATUS.INVALID_GLOBAL_WORK_SIZE: Code.GEOMETRY,
    _STATUS.INVALID_ARG_INDEX: Code.ARG_COUNT,
    _STATUS.INVALID_KERNEL_ARGS: Code.ARG_COUNT,
    _STATUS.INVALID_ARG_SIZE: Code.ARG_TYPE,
    _STATUS.INVALID_ARG_VALUE: Code.ARG_TYPE,
}
_OUT_OF_MEMORY = (_STATUS.MEM_OBJECT_ALLOCATION_FAILURE, _STATUS.OUT_OF_HOST_MEMORY)

P = ParamSpec("P")
R = TypeVar("R")


def _driver_call(method: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(method)
    def call(*args: P.args, **keywords: P.kwargs) -> R:
        try:
            return method(*args, **keywords)
        except cl.Error as error:
            hint = "another program may be using the device's memory" * (error.code in _OUT_OF_MEMORY)
            raise DriverError(str(error), _REFUSALS.get(error.code, Code.CRASH), hint) from None

    return call


class OpenCLProgram:
    def __init__(self, handle: cl.Program) -> None:
        self.handle = handle

    @_driver_call
    def kernel_names(self) -> Collection[str]:
        return reflection.kernel_names(self.handle)

    @_driver_call
    def function(self, name: str) -> Function:
        return cl.Kernel(self.handle, name)

    @_driver_call
    def binary(self) -> bytes:
        return bytes(self.handle.get_info(cl.program_info.BINARIES)[0])


class OpenCLContext:
    """`_transfers` holds the reads and writes under way, and `_timing` the events of a timed block."""

    @_driver_call
    def __init__(self, device: Device) -> None:
        found = find_device(device)
        self.device = device
        self.handle = cl.Context([found])
        self.queue = cl.CommandQueue(self.handle, properties=cl.command_queue_properties.PROFILING_ENABLE)
        # Where a driver understates its largest group, a kernel's stored maximum depends on the true one.
        largest = largest_group(found)
        revision = _REVISION + f"-{largest}" * (largest != found.max_work_group_size)
        self.compiler = json.dumps(
            [found.name, found.driver_version, found.platform.version, cl.VERSION_TEXT, revision]
        )
        # Asking PoCL for a binary compiles every kernel again, for any local size. It has a cache of its own.
        self.cheap_binaries = device.vendor != "pocl" and "Portable" not in device.platform
        sleeps = device.type == "gpu" and device.vendor in ("nvidia", "amd")
        self.delays = Path(__file__).with_name("delays.h") if sleeps else None
        self._transfers: list[cl.Event] = []
        self._timing: list[cl.Event] | None = None

    def compile(self, source: Source) -> Program:
        return OpenCLProgram(compiler.build(self.handle, self.device, source))

    @_driver_call
    def signatures(self, program: Program, source: Source) -> Mapping[str, Signature]:
        assert isinstance(program, OpenCLProgram)
        rebuild = functools.partial(compiler.build, self.handle, self.device, source)
        return reflection.reflect(program.handle, source.file, rebuild)

    def load(self, binary: bytes, flags: Sequence[str] = ()) -> Program:
        return OpenCLProgram(compiler.load(self.handle, binary, flags))

    @_driver_call
    def allocate(self, size: int) -> Allocation:
        # Never from a host pointer: NVIDIA's driver would then give each view a copy of its own, and
        # nothing that a kernel did outside a view would reach the guard zones.
        return Allocation(cl.Buffer(self.handle, cl.mem_flags.READ_WRITE, size), size)

    @_driver_call
    def allocate_fenced(self, size: int) -> Allocation | None:
        if self.device.vendor == "nvidia":
            return self._nvidia_fences.allocate(size)
        return fences.on_host(self.handle, size) if self.device.type == "cpu" else None

    @functools.cached_property
    def _nvidia_fences(self) -> fences.NvidiaFences:
        return fences.NvidiaFences(self.handle, self.queue)

    @_driver_call
    def view(self, allocation: Allocation, offset: int, size: int) -> Allocation:
        if isinstance(allocation.handle, fences.HostBuffer):
            return Allocation(fences.HostBuffer(self.handle, allocation.handle.memory[offset:][:size]), size)
        return Allocation(allocation.handle.get_sub_region(offset, size), size)

    @_driver_call
    def free(self, allocation: Allocation) -> None:
        allocation.handle.release()

    @_driver_call
    def write(self, allocation: Allocation, array: NDArray[Any]) -> None:
        self._transfers.append(cl.enqueue_copy(self.queue, allocation.handle, array, is_blocking=False))

    @_driver_call
    def read(self, allocation: Allocation, array: NDArray[Any]) -> None:
        self._transfers.append(cl.enqueue_copy(self.queue, array, allocation.handle, is_blocking=False))

    @_driver_call
    def copy(self, to: Allocation, source: Allocation) -> None:
        cl.enqueue_copy(self.queue, to.handle, source.handle)

    @_driver_call
    def fill(self, allocation: Allocation, pattern: bytes, offset: int, size: int) -> None:
        self._record(cl.enqueue_fill_buffer(self.queue, allocation.handle, pattern, offset, size))

    @_driver_call
    def launch(
        self,
        function: Function,
        arguments: Sequence[Argument],
        global_size: Sequence[int],
        local_size: Sequence[int] | None,
    ) -> None:
        # `set_arg` reaches bytes by way of a C++ exception, which takes 80 times as long as the call itself.
        set_bytes = getattr(function, "_set_arg_buf", function.set_arg)
        for index, value in enumerate(arguments):  # All of them, since a kernel remembers the last ones.
            if isinstance(value, bytes):
                set_bytes(index, value)
            elif isinstance(value, Allocation):
                function.set_arg(index, value.handle)
            else:
                function.set_arg(index, cl.LocalMemory(value.bytes))
        local = tuple(local_size) if local_size else None
        self._record(cl.enqueue_nd_range_kernel(self.queue, function, tuple(global_size), local))

    @_driver_call
    def synchronize(self) -> None:
        transfers, self._transfers = self._transfers, []
        self.queue.finish()
        for transfer in transfers:  # Only its own event tells that one has failed.
            transfer.wait()

    def timed(self, enqueue: Callable[[], None]) -> Callable[[], float]:
        events = self._timing = []
        try:
            enqueue()
        finally:
            self._timing = None
        return _driver_call(lambda: sum(event.profile.end - event.profile.start for event in events) / 1e6)

    def _record(self, event: cl.Event) -> None:
        if self._timing is not None:
            self._timing.append(event)
