"""A trial: one run of a checked plan, with what is needed to judge it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from kernward.driver.launching import Executable
from kernward.model.findings import Finding
from kernward.model.operations import Tensor
from kernward.model.plans import Pointer
from kernward.verify.slots import Slot, slots_for


@dataclass(frozen=True, kw_only=True)
class Trial:
    tensors: tuple[Tensor, ...]
    executable: Executable
    seed: int

    def slots(self, first_poison: int = 0) -> list[Slot]:
        return slots_for(self.tensors, self.executable.plan, self.seed, first_poison)

    def attributed(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Each finding with the last kernel that was given its buffer, one that writes it if any does."""
        return tuple(map(self._attributed, findings))

    def _attributed(self, finding: Finding) -> Finding:
        users = [
            (value.access != "in", number, launch.kernel)
            for number, launch in enumerate(self.executable.plan.launches)
            for value in launch.args
            if isinstance(value, Pointer) and value.buffer == finding.subject
        ]
        if not users:
            return finding
        kernel = max(users, key=lambda user: user[:2])[2]
        return replace(finding, kernel=kernel.name, place=", ".join(map(str, kernel.files)))


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...]
    uncompared: tuple[str, ...] = ()
    """Outputs that were held against no reference."""
    notes: tuple[str, ...] = ()
