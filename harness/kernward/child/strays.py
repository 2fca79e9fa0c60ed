"""Running a case that has faulted with room round its buffers, to learn which of them it strays from."""

from kernward.child.checking import plan_and_check, with_types
from kernward.child.memory import GuardedBuffer, Spares
from kernward.child.protocol import Job
from kernward.child.running import load, reserve
from kernward.child.session import Session
from kernward.child.timing import filled, footprint
from kernward.runtimes.base import Context

_ROOM = 256 << 20


class _Padded(GuardedBuffer):
    """A body with zeros before and after it. A runtime that fences its allocations faults beyond those."""

    def __init__(self, context: Context, size: int, before: int, after: int) -> None:
        super().__init__(context, Spares(context, 0), before + size + after, 0)
        context.fill(self.whole, b"\0", 0, self.size)
        self.size, self._start = size, before
        self.whole = self.view()


def run_padded(session: Session, job: Job, bare: tuple[str, bool] | None) -> list[str]:
    """`bare` is a buffer that gets no room on one side: after its end, if true. A fault is a FindingError."""
    job = with_types(session, job)
    loaded = load(session, job, plan_and_check(session, job))
    context, names = session.context, [layout.name for layout in loaded.layouts]
    room = min(_ROOM, session.reservations.capacity // (8 * len(names)) >> 21 << 21)
    sizes = [*footprint(loaded), *(layout.bytes + 2 * room for layout in loaded.layouts)]
    with reserve(session, sizes), filled(loaded) as usual, session.memory() as padded:
        for name in names:
            before, after = (0 if bare == (name, at_end) else room for at_end in (False, True))
            padded[name] = _Padded(context, usual[name].size, before, after)
            context.copy(padded[name].whole, usual[name].view())
        loaded.run(padded)
    return names
