"""What routing needs to know of an item. A worker collects the items, and tells the controller this."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kernward.model.devices import Device, Requires
from kernward.model.entries import Case
from kernward.runner.calls import own_variables

_OVERHEAD = 0.01
_UNKNOWN_SECONDS = 1.0
_OPERATIONS_A_SECOND = {"gpu": 1e11, "cpu": 1e9}
"""With verification. Only the order that follows from them matters much."""


class Demand(NamedTuple):
    """A tuple, since a hundred thousand of them cross the wire."""

    file: str
    """The entry file, or an ordinary test's module."""
    is_case: bool = False
    requires: tuple[Requires, ...] = ()
    cost: float = 0
    env: str = ""
    program: str = ""
    inseparable: bool = False

    def fits(self, device: Device) -> bool:
        return not any(wanted.unmet_by(device) for wanted in self.requires)


def demand_of(case: Case) -> Demand:
    entry, problem = case.entry, case.problem
    if entry.kernel:
        program = f"{entry.kernel.launch.kernel.files} {entry.kernel.launch.kernel.flags}"
    else:
        program = f"{case.solver} {problem.dtype} {problem.direction}" if problem else entry.name
    env = repr(sorted(own_variables(case.entry).items()))
    return Demand(str(entry.file), True, case.requires, case.cost, env, program)


def estimate(demand: Demand, device: Device | None, recorded: Mapping[str, float]) -> float:
    """Seconds on the device: as recorded for its model, or for another, or else from the problem's size."""
    if device is None:
        return _OVERHEAD
    if recorded:
        return recorded.get(device.model, max(recorded.values()))
    if not demand.cost:
        return _UNKNOWN_SECONDS
    return _OVERHEAD + demand.cost / _OPERATIONS_A_SECOND.get(device.type, _OPERATIONS_A_SECOND["cpu"])


def by_model(devices: Sequence[Device]) -> list[list[Device]]:
    """The devices, with the interchangeable ones together."""
    groups: dict[str, list[Device]] = {}
    for device in devices:
        groups.setdefault(device.model, []).append(device)
    return list(groups.values())
