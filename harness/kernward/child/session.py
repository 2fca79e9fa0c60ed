"""What a child keeps warm between calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from kernward.child.memory import FencedSpares, Memory, Spares
from kernward.child.protocol import Fences, Job, Phase
from kernward.child.reservations import MemoryReservations
from kernward.model.devices import Device
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.runtimes import load_runtime
from kernward.runtimes.base import Context

if TYPE_CHECKING:
    from kernward.child.launching import LoadedPlan
    from kernward.child.programs import Programs
    from kernward.suite.plugins import Registry


class Session:
    """Each part is set up on first use, so checking assembly never loads a driver.

    A session serves one runtime. `_siblings` holds those for the card's others, and is shared with them.
    """

    def __init__(self, device: Device | None, enter: Callable[[Phase, str], None]) -> None:
        self.device = device
        self.fences: Fences | None = None
        """Where set, every buffer is placed by it."""
        self.last_run: tuple[Job, LoadedPlan] | None = None
        """Stress follows a plain run, and need not plan it and choose its inputs again."""
        self._enter = enter
        self._phases = [(Phase.VERIFY, "")]
        self._first, self._siblings = self, {device.runtime: self} if device else {}
        self._compilers: dict[tuple[str, str], Programs] = {}

    def under(self, runtime: str) -> Session:
        """The session for one of the device's runtimes."""
        if runtime not in self._siblings:
            assert self.device is not None
            other = self._siblings[runtime] = Session(self.device.under(runtime), self._enter)
            other._first, other._siblings, other._phases = self._first, self._siblings, self._phases
        return self._siblings[runtime]

    def compiler(self, runtime: str, target: str) -> Programs:
        """It builds C++ for an architecture with no device. Raises Unavailable."""
        from kernward.child.programs import Programs

        if (runtime, target) not in self._compilers:
            with self.announce(Phase.START, "the compiler"):
                compiler = load_runtime(runtime).compiler_for(target)
            self._compilers[runtime, target] = Programs(compiler, self.announce)
        return self._compilers[runtime, target]

    @contextmanager
    def announce(self, phase: Phase, subject: str) -> Iterator[None]:
        self._phases.append((phase, subject))
        self._enter(phase, subject)
        try:
            yield
        finally:
            self._phases.pop()
            self._enter(*self._phases[-1])

    def memory(self, *, reuse: bool = False) -> Memory:
        """For one case's buffers: new ones, or with `reuse` those that earlier cases left."""
        spares = self._spares if reuse else Spares(self.context, 0)
        return Memory(self.context, spares, (self._fenced_spares, self.fences) if self.fences else None)

    def registry_for(self, case: Case) -> Registry | None:
        """None for a kernel entry, which need not wait for the plugins."""
        return None if case.entry.kernel else self.registry

    @cached_property
    def registry(self) -> Registry:
        from kernward.suite.plugins import load_registry

        if self is not self._first:
            return self._first.registry
        with self.announce(Phase.START, "the plugins"):
            return load_registry()

    @cached_property
    def context(self) -> Context:
        if self.device is None:
            raise KernwardError("there is no OpenCL device; run `kernward doctor`")
        with self.announce(Phase.START, "the driver"):
            return load_runtime(self.device.runtime).open(self.device)

    @cached_property
    def programs(self) -> Programs:
        from kernward.child.programs import Programs

        return Programs(self.context, self.announce)

    @cached_property
    def reservations(self) -> MemoryReservations:
        return MemoryReservations(self.context.device)

    @cached_property
    def _spares(self) -> Spares:
        return Spares(self.context, self._spare_bytes)

    @cached_property
    def _fenced_spares(self) -> FencedSpares:
        return FencedSpares(self.context, self._spare_bytes)

    @property
    def _spare_bytes(self) -> int:
        # They are not reserved: they lie in the part of the memory that reservations leave alone.
        device = self.context.device
        return device.memory // 256 if device.type == "gpu" else 0
