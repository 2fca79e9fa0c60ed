"""The operations and solvers of every installed plugin."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from kernward.model.errors import KernwardError, unknown
from kernward.model.operations import Operation
from kernward.model.solvers import Solver
from kernward.plugins.discovery import OPERATIONS_HOOK, SOLVERS_HOOK, Origin, Plugin, discover
from kernward.plugins.validation import operation_fault, solver_fault

__all__ = ["Origin", "Registry", "load_registry"]

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True, eq=False)
class Registry:
    """Every mapping is in order of name, so that it is the same on every host."""

    operations: Mapping[str, Operation[Any]]
    solvers: Mapping[str, Solver[Any]]
    operation_plugins: Mapping[str, Plugin]
    solver_plugins: Mapping[str, Plugin]
    packages: Mapping[str, str]
    """The version of each distribution that holds a plugin."""

    def operation(self, name: str) -> Operation[Any]:
        return _look_up("operation", name, self.operations)

    def solver(self, name: str) -> Solver[Any]:
        return _look_up("solver", name, self.solvers)

    def solvers_for(self, op_name: str) -> tuple[Solver[Any], ...]:
        name = self.operation(op_name).name
        return tuple(solver for solver in self.solvers.values() if solver.op == name)

    def origin(self, solver_name: str) -> Origin:
        return self.solver_plugins[self.solver(solver_name).name].origin


def load_registry() -> Registry:
    """Load the `kernward` entry points, and the modules in `KERNWARD_PLUGINS`."""
    found = list(discover())
    operations, operation_plugins = _admit(found, OPERATIONS_HOOK, operation_fault)
    solvers, solver_plugins = _admit(found, SOLVERS_HOOK, solver_fault)
    for name, solver in solvers.items():
        if solver.op not in operations:
            cause = f"solver {name} is for an {unknown('operation', solver.op, operations)}"
            raise solver_plugins[name].error(cause, SOLVERS_HOOK)
    return Registry(
        operations=operations,
        solvers=solvers,
        operation_plugins=operation_plugins,
        solver_plugins=solver_plugins,
        packages=dict(sorted((plugin.origin.package, plugin.origin.version) for plugin, _ in found)),
    )


def _admit(
    found: Sequence[tuple[Plugin, Mapping[str, list[Any]]]], hook: str, fault_of: Callable[[Any], str | None]
) -> tuple[dict[str, Any], dict[str, Plugin]]:
    """What one hook returned in all plugins, by name, and the plugin of each."""
    admitted: dict[str, tuple[Any, Plugin]] = {}
    for plugin, results in found:
        for item in results[hook]:
            if fault := fault_of(item):
                raise plugin.error(fault, hook)
            if earlier := admitted.get(item.name.lower()):
                raise plugin.error(f"the name {item.name!r} is already taken by {earlier[1]}", hook)
            admitted[item.name.lower()] = item, plugin
    ordered = [admitted[name] for name in sorted(admitted)]
    return {item.name: item for item, _ in ordered}, {item.name: plugin for item, plugin in ordered}


def _look_up(what: str, name: str, known: Mapping[str, T]) -> T:
    if name in known:
        return known[name]
    for candidate, item in known.items():
        if candidate.lower() == name.strip().lower():
            return item
    raise KernwardError(unknown(what, name, known))
