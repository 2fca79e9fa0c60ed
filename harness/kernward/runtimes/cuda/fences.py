"""A CUDA context whose allocations lie between unmapped addresses, so that a stray access is a fault."""

import functools
from typing import NamedTuple

from cuda.bindings import driver

from kernward.model.devices import Device
from kernward.runtimes.base import Allocation, DriverError
from kernward.runtimes.cuda.driver import CudaDriver
from kernward.runtimes.cuda.nvrtc import toolchain
from kernward.runtimes.module_api.context import Address, ModuleContext

_FENCE = 1 << 30
"""Bytes on each side. They take addresses, and no memory."""
_KEPT = 128 << 20


class _Mapping(NamedTuple):
    start: int
    size: int


class FencedContext(ModuleContext):
    """Mapping takes longer than a small case, so `_idle` keeps freed mappings, the oldest first.

    `_granule` is the unit of a mapping, or 0 where the driver cannot make one.
    """

    def __init__(self, device: Device) -> None:
        super().__init__(CudaDriver(), device, toolchain())
        self._idle: list[_Mapping] = []
        self._memory, self._access = driver.CUmemAllocationProp(), driver.CUmemAccessDesc()
        self._memory.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        self._access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        for location in (self._memory.location, self._access.location):
            location.type, location.id = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, self._ordinal
        self._granule = 0
        # A sanitizer knows the bounds of a plain allocation, and takes a mapping as a whole.
        if device.type == "gpu" and self._call.attribute(
            self._ordinal, "VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED"
        ):
            least = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
            self._granule = self._call("MemGetAllocationGranularity", self._memory, least)

    def allocate(self, size: int) -> Allocation:
        """At the end of its mapping, since more kernels run past an end than before a start."""
        # compute-sanitizer checks accesses against what the driver was asked for.
        if self.device.sanitizer or (whole := self.allocate_fenced(size)) is None:
            return super().allocate(size)
        slack = (whole.size - size) // self.device.alignment * self.device.alignment
        return Allocation(whole.handle._replace(value=whole.handle.value + slack), size)

    def allocate_fenced(self, size: int) -> Allocation | None:
        if not self._granule:
            return None
        size += -size % self._granule
        mapping = next((one for one in reversed(self._idle) if one.size == size), None)
        if mapping:
            self._idle.remove(mapping)
        else:
            mapping = self._map(size)
        return Allocation(Address(mapping.start, functools.partial(self._give_back, mapping)), size)

    def _map(self, size: int) -> _Mapping:
        memory = self._call("MemCreate", size, self._memory, 0)
        try:
            start = int(self._call("MemAddressReserve", size + 2 * _FENCE, 0, 0, 0)) + _FENCE
            try:
                self._call("MemMap", start, size, 0, memory, 0)
            except DriverError:
                self._call("MemAddressFree", start - _FENCE, size + 2 * _FENCE)
                raise
        finally:
            self._call("MemRelease", memory)  # The mapping keeps it.
        self._call("MemSetAccess", start, size, [self._access], 1)
        return _Mapping(start, size)

    def _give_back(self, mapping: _Mapping) -> None:
        self._idle.insert(len(self._idle) if mapping.size <= _KEPT else 0, mapping)
        while sum(one.size for one in self._idle) > _KEPT:
            start, size = self._idle.pop(0)
            self._call("StreamSynchronize", 0)  # Unmapping does not wait for the work that uses it.
            self._call("MemUnmap", start, size)
            self._call("MemAddressFree", start - _FENCE, size + 2 * _FENCE)
