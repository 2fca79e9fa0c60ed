"""What a child keeps warm between calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from kernward.child.protocol import Greeting, Phase, Progress
from kernward.child.reservations import MemoryReservations
from kernward.model.errors import KernwardError
from kernward.suite.plugins import Registry, load_registry

if TYPE_CHECKING:
    from kernward.runtimes.opencl.context import Context


class Session:
    """Each part is set up on first use, so checking assembly never loads a driver."""

    def __init__(self, greeting: Greeting, send: Callable[[Progress], None]) -> None:
        self.device = greeting.device
        self._send = send
        self._phases = [Progress(Phase.VERIFY, "")]

    @contextmanager
    def announce(self, phase: Phase, subject: str) -> Iterator[None]:
        self._phases.append(Progress(phase, subject))
        self._send(self._phases[-1])
        try:
            yield
        finally:
            self._phases.pop()
            self._send(self._phases[-1])

    @cached_property
    def registry(self) -> Registry:
        with self.announce(Phase.START, "the plugins"):
            return load_registry()

    @cached_property
    def context(self) -> "Context":
        if self.device is None:
            raise KernwardError("there is no OpenCL device; run `kernward doctor`")
        with self.announce(Phase.START, "the driver"):
            from kernward.runtimes.opencl.context import Context

            return Context(self.device, self.announce)

    @cached_property
    def ledger(self) -> MemoryReservations:
        return MemoryReservations(self.context.device)
