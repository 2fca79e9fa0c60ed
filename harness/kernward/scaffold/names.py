"""From a name as it was typed to the names of a package, a module and a class."""

import builtins
import keyword
import re
import sys
from dataclasses import dataclass
from importlib import metadata, util

import kernward
from kernward.model.errors import KernwardError
from kernward.plugins.registry import Registry
from kernward.plugins.validation import NO_SOLVER

_LONGEST = 40
_VALID = re.compile(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*")
_WORD_BREAK = re.compile(r"[-_]|(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_RESERVED = (NO_SOLVER, "conftest", "regressions", "src", "tests")
_IN_SCOPE = {*kernward.__all__, *dir(builtins), "ConvProblem", "MappingProxyType", "Path", "KERNEL"}
"""What the solver's class must not hide in its module."""


@dataclass(frozen=True, kw_only=True)
class Names:
    solver: str
    """As it was typed."""
    package: str
    module: str
    type: str


def names_for(typed: str) -> Names:
    if len(typed) > _LONGEST or not _VALID.fullmatch(typed):
        raise KernwardError(
            f"{typed[: 2 * _LONGEST]!r} cannot name a solver: use up to {_LONGEST} ASCII letters and digits, "
            "starting with a letter and perhaps joined by - or _, as in MyConv or my-conv"
        )
    words = _WORD_BREAK.split(typed)
    module, camel = "_".join(words).lower(), "".join(word[0].upper() + word[1:] for word in words)
    if keyword.iskeyword(module) or module in _RESERVED:
        raise KernwardError(f"{typed!r} cannot name a solver: {module} is a reserved word")
    return Names(
        solver=typed,
        package=module.replace("_", "-"),
        module=module,
        type=f"{camel}Solver" if camel in _IN_SCOPE or len(camel) == 1 else camel,
    )


def require_free(names: Names, registry: Registry) -> None:
    """Installing the package must replace nothing, and hide nothing."""
    if owner := _owner(names, registry):
        raise KernwardError(f"the name {names.solver!r} is taken by {owner}; choose another")


def _owner(names: Names, registry: Registry) -> str | None:
    for name in registry.solvers:
        if _bare(name) == _bare(names.solver):
            return f"the solver {name} of {registry.origin(name)}"
    if installed := next(iter(metadata.distributions(name=names.package)), None):
        return f"the installed package {installed.name} {installed.version}"
    # A plain folder on the path is found too, with no origin, and would give way to the package.
    if names.module in sys.stdlib_module_names or getattr(util.find_spec(names.module), "origin", None):
        return f"the Python module {names.module}"
    return None


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
