"""From what guarding and capture recorded to events, each tied to the launch that it concerns."""

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from kernward.tracing.calls import NO_ARGUMENT, Call, Tag
from kernward.tracing.objects import (
    Allocation,
    Captured,
    Event,
    Faulted,
    Launched,
    Overreached,
    Poisoned,
    Strayed,
    Trace,
    Use,
)

_REMEMBERED = 100_000
_MARKS = 128
"""A zone holds its buffer's number modulo this."""


@dataclass
class _Latest:
    """A thread's last launch, and its buffers before and after."""

    launched: Launched
    number: int
    snapshots: list[dict[int, bytes | None]] = field(default_factory=list)


class Aftermath:
    """`_buffers` has each buffer with its last use, by number, and the most recently used at its end."""

    def __init__(self, guarded: bool) -> None:
        self._guarded, self._count = guarded, 0
        self._latest: dict[int, _Latest] = {}
        self._buffers: OrderedDict[int, Allocation] = OrderedDict()
        self.handlers: dict[int, Callable[[Call], Event | None]] = {
            Tag.FAULT: self._fault,
            Tag.STRAY: self._stray,
            Tag.POISONED: self._poisoned,
            Tag.TRANSFER: self._transfer,
            Tag.SNAPSHOT: self._snapshot,
            Tag.CAPTURED: self._captured,
        }

    def follow(self, thread: int, launched: Launched) -> None:
        self._count += 1
        self._latest[thread] = _Latest(launched, self._count)
        for index, buffer in launched.buffers() if self._guarded else ():
            use = Use(launched.kernel, self._count, index)
            known = self._buffers.pop(buffer.number, None)
            self._buffers[buffer.number] = (
                known._replace(use=use) if known else Allocation(buffer.number, buffer.size, use, use)
            )
            if len(self._buffers) > _REMEMBERED:
                self._buffers.popitem(last=False)

    def _allocation(self, number: int, size: int) -> Allocation:
        return self._buffers.get(number, Allocation(number, size, None))._replace(size=size)

    def _fault(self, call: Call) -> Event:
        latest = self._latest[call[1]]
        return Faulted(Use(latest.launched.kernel, latest.number), call[2], tuple(latest.launched.buffers()))

    def _stray(self, call: Call) -> Event:
        _, thread, _, (number, size, argument, offset, length, unwatched), _ = call
        buffer = self._allocation(number, size)
        if argument != NO_ARGUMENT:
            latest = self._latest[thread]
            buffer = buffer._replace(use=Use(latest.launched.kernel, latest.number, argument))
        return Strayed(buffer, offset - (offset >> 63 << 64), length, not unwatched)

    def _poisoned(self, call: Call) -> Event:
        number, size, sort, offset, words, mark = call[3]
        owners = (one for one in reversed(self._buffers.values()) if one.number % _MARKS == mark)
        source = next(owners, None) if sort == Trace.ZONE else None
        return Poisoned(self._allocation(number, size), Trace(sort), offset, words, source)

    def _transfer(self, call: Call) -> Event:
        number, size, kind, offset, length, freed = call[3]
        return Overreached(Allocation(number, size, None), kind, offset, length, bool(freed))

    def _snapshot(self, call: Call) -> None:
        _, thread, status, (after, argument), data = call
        latest = self._latest[thread]
        if not latest.snapshots:
            kernel = replace(latest.launched.kernel, arguments=dict(latest.launched.kernel.arguments))
            latest.launched, latest.snapshots = latest.launched._replace(kernel=kernel), [{}, {}]
        latest.snapshots[after][argument] = None if status else data

    def _captured(self, call: Call) -> Event:
        latest = self._latest[call[1]]
        (before, after), latest.snapshots = latest.snapshots or ({}, {}), []
        return Captured(latest.launched, before if call[3][0] else None, after)
