"""What makes an operation or a solver fit to register. Each check returns the fault, or None."""

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from kernward.model.devices import Requires
from kernward.model.operations import Operation
from kernward.model.solvers import Param, Solver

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
