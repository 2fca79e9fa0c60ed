"""The hooks that a package in the `kernward` entry point group implements."""

from collections.abc import Iterable
from typing import Any

import pluggy

from kernward.model.operations import Operation, Solver

hookspec = pluggy.HookspecMarker("kernward")
hookimpl = pluggy.HookimplMarker("kernward")


@hookspec
def kernward_solvers() -> Iterable[Solver[Any]]:
    """Return the plugin's solvers, as instances."""
    raise NotImplementedError


@hookspec
def kernward_operations() -> Iterable[Operation[Any]]:
    """Return the plugin's operations, as instances."""
    raise NotImplementedError
