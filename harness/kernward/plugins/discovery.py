"""Finds plugins, imports them and calls their hooks, so that every failure has a plugin's name on it."""

import functools
import importlib
import inspect
import os
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import pluggy

from kernward.model.errors import KernwardError, nearest, unknown
from kernward.plugins import hooks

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
