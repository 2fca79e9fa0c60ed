"""Allocations kept from one case for the next. On a GPU, making and freeing one outlasts a small case."""

import pyopencl as cl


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
