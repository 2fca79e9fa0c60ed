"""The operations and solvers of every installed plugin. Each failure has a plugin's name on it."""

import functools
import importlib
import inspect
import os
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Any, TypeVar

import pluggy

from kernward.messages import nearest, unknown
from kernward.model.devices import Requires
from kernward.model.errors import KernwardError
from kernward.model.operations import Operation, Param, Solver
from kernward.suite import hooks

GROUP = "kernward"
OPERATIONS_HOOK = hooks.kernward_operations.__name__
SOLVERS_HOOK = hooks.kernward_solvers.__name__
_HOOKS = (OPERATIONS_HOOK, SOLVERS_HOOK)


@dataclass(frozen=True)
class Origin:
    """A distribution. For a plugin that is not packaged, its module and `__version__`, if it has one."""

    package: str
    version: str

    def __str__(self) -> str:
        return f"{self.package} {self.version}".rstrip()


@dataclass(frozen=True)
class Plugin:
    name: str
    """The entry point's name, or the module's."""
    origin: Origin

    def __str__(self) -> str:
        return f"plugin {self.name!r} (package {self.origin})"

    def error(self, cause: str, hook: str = "") -> KernwardError:
        return KernwardError(f"{self}, hook {hook}: {cause}" if hook else f"{self}: {cause}")


def discover() -> Iterator[tuple[Plugin, dict[str, list[Any]]]]:
    """Each plugin once, with what each of its hooks returned."""
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(hooks)
    for plugin, namespace in _imported():
        if not manager.is_registered(namespace):
            _register(manager, plugin, namespace)
            yield plugin, {hook: _call(manager, plugin, namespace, hook) for hook in _HOOKS}


def raised(error: BaseException) -> str:
    """An exception from a plugin's code in one line, with the place that raised it."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if "importlib" not in frame.filename and frame.filename[0] != "<"]
    place = f" ({own[-1].filename}:{own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


def _imported() -> Iterator[tuple[Plugin, object]]:
    points = [(_packaged(point), point) for point in metadata.entry_points(group=GROUP)]
    for plugin, point in sorted(points, key=lambda pair: str(pair[0])):
        yield plugin, _import(plugin, point.load)
    listed = (name.strip() for name in os.environ.get("KERNWARD_PLUGINS", "").split(","))
    for name in filter(None, listed):
        module = _import(Plugin(name, Origin(name, "")), functools.partial(importlib.import_module, name))
        yield Plugin(name, Origin(name, str(getattr(module, "__version__", "")))), module


def _packaged(point: metadata.EntryPoint) -> Plugin:
    origin = Origin(point.dist.name, point.dist.version) if point.dist else Origin(point.module, "")
    return Plugin(point.name, origin)


def _import(plugin: Plugin, load: Callable[[], object]) -> object:
    try:
        return load()
    except (Exception, SystemExit) as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == plugin.name.partition(".")[0]
        hint = "; give a module's name, and put its folder on PYTHONPATH" if absent else ""
        raise plugin.error(f"cannot be imported: {raised(error)}{hint}") from error


def _register(manager: pluggy.PluginManager, plugin: Plugin, namespace: object) -> None:
    marked = 0
    for name, function in inspect.getmembers(namespace, inspect.isroutine):
        if (options := manager.parse_hookimpl_opts(namespace, name)) is not None:
            hook = options.get("specname") or name
            if hook not in _HOOKS and not options.get("optionalhook"):
                raise plugin.error(unknown("hook", hook, _HOOKS), hook)
            if options.get("wrapper") or options.get("hookwrapper"):
                raise plugin.error("a hook cannot be a wrapper", hook)
            if hook in _HOOKS and (required := _required_arguments(function)):
                raise plugin.error(f"a hook takes no arguments, and this one needs {required}", hook)
            marked += 1
        elif name.startswith(GROUP) and (meant := nearest(name, _HOOKS)):
            rename = "" if name in _HOOKS else f", and the name {meant[0]}"
            raise plugin.error(f"the function needs the decorator @kernward.hookimpl{rename}", name)
    if not marked:
        raise plugin.error(f"it has no hook; define {' or '.join(_HOOKS)} under @kernward.hookimpl")
    try:
        # Two packages may give their entry points one name, and pluggy needs names to differ.
        manager.register(namespace, f"{plugin.origin.package}:{plugin.name}")
    except pluggy.PluginValidationError as error:
        raise plugin.error(" ".join(str(error).split())) from error


def _required_arguments(function: Callable[..., object]) -> str:
    parameters = inspect.signature(function).parameters.values()
    named = (item for item in parameters if item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD))
    return ", ".join(item.name for item in named if item.default is item.empty)


def _call(manager: pluggy.PluginManager, plugin: Plugin, namespace: object, hook: str) -> list[Any]:
    items: list[Any] = []
    for implementation in getattr(manager.hook, hook).get_hookimpls():
        if implementation.plugin is not namespace:
            continue
        try:
            result = implementation.function()
            if isinstance(result, Iterable) and not isinstance(result, str | Mapping):
                items += result
                continue
        except (Exception, SystemExit) as error:
            raise plugin.error(f"it raised {raised(error)}", hook) from error
        raise plugin.error(f"it returned {result!r}; expected a list", hook)
    return items


NO_SOLVER = "none"
"""Stands for the solver in the id of a case that has none."""

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,99}")


def operation_fault(operation: Any) -> str | None:
    if fault := _identity_fault(operation, Operation):
        return fault
    dtypes = operation.dtypes
    if not _is_list(dtypes) or not all(_is_name(dtype) for dtype in dtypes):
        return f"operation {operation.name}: dtypes is {dtypes!r}; expected names, as in ('float', 'half')"
    return None


def solver_fault(solver: Any) -> str | None:
    if fault := _identity_fault(solver, Solver):
        return fault
    if solver.name.lower() == NO_SOLVER:
        return f"a solver cannot be named {solver.name!r}: case ids use that where no solver applies"
    if not isinstance(getattr(solver, "op", None), str):
        return f"solver {solver.name} has no `op`; set it to the name of the operation that it computes"
    if solver.family != "" and not _is_name(solver.family):
        return f"solver {solver.name}: family is {solver.family!r}; expected a name such as 'implicit_gemm'"
    if not isinstance(solver.requires, Requires):
        return f"solver {solver.name}: requires is {solver.requires!r}; expected a kernward.Requires"
    fault = _tunables_fault(solver.tunables)
    return fault and f"solver {solver.name}: {fault}"


def _identity_fault(item: object, base: type) -> str | None:
    if inspect.isclass(item):
        return f"it returned the class {item.__name__}; return an instance, {item.__name__}()"
    if not isinstance(item, base):
        return f"it returned {item!r}, which is not a kernward.{base.__name__}"
    name = getattr(item, "name", None)
    if name is None:
        return f"{type(item).__name__} has no `name`"
    if not _is_name(name):
        return (
            f"{type(item).__name__} is named {name!r}; a name goes into case ids, "
            "so it is up to 100 letters, digits and _ . + -"
        )
    return None


def _tunables_fault(tunables: object) -> str | None:
    if not isinstance(tunables, Mapping):
        return f"tunables is {tunables!r}; expected a mapping, as in {{'tile': (8, 16)}}"
    for name, values in tunables.items():
        if not _is_name(name):
            return f"the tunable {name!r} needs a name of letters, digits and _"
        if not _is_list(values) or not all(isinstance(value, Param) for value in values):
            return f"the tunable {name} is {values!r}; expected a list of numbers, strings or booleans"
    return None


def _is_name(name: object) -> bool:
    return isinstance(name, str) and _NAME.fullmatch(name) is not None


def _is_list(values: object) -> bool:
    return isinstance(values, Sequence) and not isinstance(values, str | bytes) and len(values) > 0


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
    wanted: frozenset[str] = frozenset()
    """Runtimes and solvers that are installed or asked for. They bring optional solvers in."""

    def is_wanted(self, solver: Solver[Any], runtimes: Sequence[str] = ()) -> bool:
        """Whether the solver has cases in an entry that pins none, and that requires these runtimes."""
        names = {solver.name, *solver.requires.runtime}
        return not solver.optional or not names.isdisjoint([*self.wanted, *runtimes])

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
        wanted=frozenset("cuda" for _ in metadata.distributions(name="cuda-bindings")),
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
