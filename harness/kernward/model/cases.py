"""A case: one pytest item."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kernward.model.devices import Device, Requires
from kernward.model.entries import Entry
from kernward.model.findings import Finding
from kernward.model.operations import Problem
from kernward.model.solvers import Param


@dataclass(frozen=True, kw_only=True, slots=True)
class Case:
    name: str
    """`entry[problem-dtype-direction-solver]`, `entry[arguments]` for a command, or `entry` alone."""
    entry: Entry
    problem: Problem | None = None
    solver: str = ""
    params: Mapping[str, Param] = field(default_factory=dict)
    words: tuple[str, ...] = ()
    """A command case's arguments: the entry's `args`, then the case's own."""
    requires: tuple[Requires, ...] = ()
    """The entry's, the solver's and the kernel files'. A device must meet them all."""
    cost: float = 0
    """Arithmetic operations, roughly; 0 where unknown."""
    finding: Finding | None = None
    """A fault known at collection: no solver applies, or one raised."""

    def unfit(self, device: Device) -> str | None:
        """Why the case cannot run on the device, or None if it can."""
        return next(filter(None, (wanted.unmet_by(device) for wanted in self.requires)), None)
