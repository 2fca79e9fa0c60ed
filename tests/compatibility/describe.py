"""Describes Kernward's interfaces as plain data. It must run on the release and on the present code."""

import dataclasses
import importlib
import inspect

PUBLIC_MODULES = ("kernward", "kernward.testing", "kernward_solvers")


def key_paths(value, path=""):
    """Every key of a JSON document, as in `.results[].timing.ms`."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    # The keys under these two are a solver's own.
    if not isinstance(value, dict) or path.endswith((".tunables", ".params")):
        return set()
    paths = {f"{path}.{key}": item for key, item in value.items()}
    return set(paths).union(*(key_paths(item, inner) for inner, item in paths.items()))


def public_names():
    """Each public name and member, with its parameters; None for what is not called."""
    names = {}
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            value, full_name = getattr(module, name), f"{module.__name__}.{name}"
            is_class = inspect.isclass(value)
            names[full_name] = _parameters(value.__init__ if is_class else value)
            for member in dir(value) if is_class else ():
                if not member.startswith("_") and not hasattr(Exception, member):
                    names[f"{full_name}.{member}"] = _parameters(getattr(value, member))
    return names


def _parameters(function):
    if not inspect.isfunction(function) or function.__module__ == "typing":
        return None
    return [
        f"{one.name} {one.kind.name.lower()}{_default(one.default)}"
        for one in inspect.signature(function).parameters.values()
    ]


def _default(value):
    if value is inspect.Parameter.empty:
        return ""
    # A dataclass may gain fields, which would change its repr.
    return f" = {type(value).__name__ if dataclasses.is_dataclass(value) else repr(value)}"
