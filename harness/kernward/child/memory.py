"""Device memory between guard zones."""

from collections.abc import Iterable, Mapping
from types import TracebackType
from typing import Any, Self

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernward.model.devices import SIMULATOR, Device
from kernward.runtimes.opencl.context import Context

_SMALLEST_ZONE, _LARGEST_ZONE = 16 << 10, 1 << 20


class Spares:
    """`_idle` holds up to `limit` bytes of allocations, the least recently used first."""

    def __init__(self, context: cl.Context, limit: int) -> None:
        self._context, self._limit = context, limit
        self._idle: list[cl.Buffer] = []

    def take(self, size: int) -> cl.Buffer:
        """An allocation of at least `size` bytes, with whatever contents it had."""
        if size <= self._limit:
            size += -size % (1 << max(size.bit_length() - 3, 16))  # Four sizes to each doubling.
            for position in reversed(range(len(self._idle))):
                if self._idle[position].size == size:
                    return self._idle.pop(position)
        return cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)

    def give_back(self, allocation: cl.Buffer) -> None:
        self._idle.insert(len(self._idle) if allocation.size <= self._limit else 0, allocation)
        held = sum(idle.size for idle in self._idle)
        while held > self._limit:
            held -= self._idle[0].size
            self._idle.pop(0).release()


def zone_size(size: int, device: Device, wide: bool = False) -> int:
    """Bytes of each of the two zones round a buffer of `size` bytes."""
    if device.type == SIMULATOR:
        return 0  # Oclgrind checks accesses against the parent buffer, so a zone would hide them.
    wanted = _LARGEST_ZONE if wide else min(max(size, _SMALLEST_ZONE), _LARGEST_ZONE)
    return wanted + -wanted % device.alignment


class GuardedBuffer:
    """An allocation laid out as zone, body, zone. Kernels are given views of the body alone.

    The allocation is never made from a host pointer: NVIDIA's driver would then give each view a
    copy of its own, and nothing that a kernel did outside the view would reach the zones.
    """

    def __init__(self, context: Context, spares: Spares, size: int, zone: int) -> None:
        self._queue, self._spares = context.queue, spares
        self.size, self.zone = size, zone
        self.whole = spares.take(size + 2 * zone)
        self._views: dict[tuple[int, int], cl.Buffer] = {}

    def view(self, offset: int = 0, size: int | None = None) -> cl.Buffer:
        span = self.zone + offset, self.size - offset if size is None else size
        if span == (0, self.whole.size):
            return self.whole
        if span not in self._views:
            self._views[span] = self.whole.get_sub_region(*span)
        return self._views[span]

    def write(self, image: NDArray[Any]) -> None:
        """Set zones and body."""
        cl.enqueue_copy(self._queue, self.whole, image)

    def read(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """Zones and body."""
        image = self.blank(dtype)
        cl.enqueue_copy(self._queue, image, self.whole)
        return image

    def blank(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.empty((self.size + 2 * self.zone) // dtype.itemsize, dtype)

    def release(self) -> None:
        for view in self._views.values():
            view.release()
        self._spares.give_back(self.whole)


class Memory(dict[str, GuardedBuffer]):
    """The buffers of one case, by name. Leaving the block frees them, or with `reuse` keeps them."""

    def __init__(self, context: Context, *, reuse: bool = False) -> None:
        super().__init__()
        self._context = context
        self._spares = context.spares if reuse else Spares(context.handle, 0)

    def allocate(self, name: str, size: int, *, guarded: bool = True, wide: bool = False) -> GuardedBuffer:
        """A name that is in use loses its old buffer."""
        if name in self:
            self.pop(name).release()
        self[name] = GuardedBuffer(
            self._context, self._spares, size, zone_size(size, self._context.device, wide) if guarded else 0
        )
        return self[name]

    def write_all(self, images: Mapping[str, NDArray[Any]]) -> None:
        """With one wait, which for a small buffer takes longer than the copy."""
        self._copy((self[name].whole, image) for name, image in images.items())

    def read_all(self, dtypes: Mapping[str, np.dtype[Any]]) -> dict[str, NDArray[Any]]:
        images = {name: self[name].blank(dtype) for name, dtype in dtypes.items()}
        self._copy((image, self[name].whole) for name, image in images.items())
        return images

    def _copy(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        queue = self._context.queue
        copies = [cl.enqueue_copy(queue, to, source, is_blocking=False) for to, source in pairs]
        for copy in reversed(copies):
            copy.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        while self:
            self.popitem()[1].release()
