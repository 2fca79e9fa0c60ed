"""Device memory between guard zones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from kernward.child.protocol import CannotRun, Fences
from kernward.model.devices import Device
from kernward.runtimes.base import Allocation, Context, DriverError

if TYPE_CHECKING:
    from numpy import dtype as DType
    from numpy.typing import NDArray

_SMALLEST_ZONE, _LARGEST_ZONE = 16 << 10, 1 << 20


def zone_size(size: int, device: Device, wide: bool = False) -> int:
    """Bytes of each of the two zones round a buffer of `size` bytes."""
    if device.instrumented:
        return 0  # A sanitizer checks accesses against the parent buffer, so a zone would hide them.
    wanted = _LARGEST_ZONE if wide else min(max(size, _SMALLEST_ZONE), _LARGEST_ZONE)
    return wanted + -wanted % device.alignment


class Spares:
    """Allocations kept from one case for the next. On a GPU, making and freeing one outlasts a small case.

    `_idle` holds up to `limit` bytes of them, the least recently used first.
    """

    def __init__(self, context: Context, limit: int) -> None:
        self._context, self._limit = (
            context,
            0 if context.device.sanitizer else limit,
        )  # It needs exact sizes.
        self._idle: list[Allocation] = []

    def take(self, size: int) -> Allocation:
        """An allocation of at least `size` bytes, with whatever contents it had."""
        if size <= self._limit:
            size += -size % (1 << max(size.bit_length() - 3, 16))  # Four sizes to each doubling.
            for position in reversed(range(len(self._idle))):
                if self._idle[position].size == size:
                    return self._idle.pop(position)
        return self._context.allocate(size)

    def give_back(self, allocation: Allocation) -> None:
        self._idle.insert(len(self._idle) if allocation.size <= self._limit else 0, allocation)
        held = sum(idle.size for idle in self._idle)
        while held > self._limit:
            held -= self._idle[0].size
            self._context.free(self._idle.pop(0))


class FencedSpares(Spares):
    """A buffer touches one fence at a time, so any fenced allocation that is large enough will do."""

    def take(self, size: int) -> Allocation:
        if fitting := [one for one in self._idle if one.size >= size]:
            best = min(fitting, key=lambda one: one.size)
            self._idle = [one for one in self._idle if one is not best]
            return best
        try:
            allocation = self._context.allocate_fenced(size)
        except DriverError as error:
            raise CannotRun(f"fenced memory could not be had: {error}") from None
        if allocation is None:
            raise CannotRun("the runtime cannot put a buffer beside unmapped memory here")
        return allocation


class GuardedBuffer:
    """An allocation laid out as zone, body, zone. Kernels are given views of the body alone."""

    def __init__(self, context: Context, spares: Spares, size: int, zone: int) -> None:
        self._context, self._spares = context, spares
        self.size, self.zone = size, zone
        self.whole = self._allocation = spares.take(size + 2 * zone)
        self._start = zone
        self._views: dict[tuple[int, int], Allocation] = {}

    def view(self, offset: int = 0, size: int | None = None) -> Allocation:
        span = self._start + offset, self.size - offset if size is None else size
        if span == (0, self._allocation.size):
            return self._allocation
        if span not in self._views:
            self._views[span] = self._context.view(self._allocation, *span)
        return self._views[span]

    def release(self) -> None:
        for view in self._views.values():
            self._context.free(view)
        self._spares.give_back(self._allocation)


class FencedBuffer(GuardedBuffer):
    """A body with no zones, and unmapped memory at one end."""

    def __init__(self, context: Context, spares: FencedSpares, size: int, fences: Fences) -> None:
        taken = size + -size % fences.alignment + fences.gap
        super().__init__(context, spares, taken, 0)
        self.size, self._start = size, self._allocation.size - taken if fences.at_end else 0
        self.whole = self.view()


class Memory(dict[str, GuardedBuffer]):
    """The buffers of one case, by name. Leaving the block gives them back.

    An image is the contents of a whole buffer, zones and body. Several are copied with one wait, which
    for a small buffer takes longer than the copy.
    """

    def __init__(
        self, context: Context, spares: Spares, fenced: tuple[FencedSpares, Fences] | None = None
    ) -> None:
        super().__init__()
        self._context, self._spares, self._fenced = context, spares, fenced

    def allocate(self, name: str, size: int, *, guarded: bool = True, wide: bool = False) -> GuardedBuffer:
        """A name that is in use loses its old buffer."""
        if name in self:
            self.pop(name).release()
        if self._fenced and self._fenced[1].only in (None, name):
            self[name] = FencedBuffer(self._context, self._fenced[0], size, self._fenced[1])
        else:
            zone = zone_size(size, self._context.device, wide) if guarded else 0
            self[name] = GuardedBuffer(self._context, self._spares, size, zone)
        return self[name]

    def write_all(self, images: Mapping[str, NDArray[Any]]) -> None:
        for name, image in images.items():
            self._context.write(self[name].whole, image)
        self._context.synchronize()

    def read_all(self, dtypes: Mapping[str, DType[Any]]) -> dict[str, NDArray[Any]]:
        import numpy as np

        images = {}
        for name, dtype in dtypes.items():
            images[name] = np.empty((self[name].size + 2 * self[name].zone) // dtype.itemsize, dtype)
            self._context.read(self[name].whole, images[name])
        self._context.synchronize()
        return images

    def read(self, name: str, dtype: DType[Any]) -> NDArray[Any]:
        return self.read_all({name: dtype})[name]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self:
            self.popitem()[1].release()
