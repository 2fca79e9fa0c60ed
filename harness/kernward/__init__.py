"""Kernward: a regression test harness for GPU kernels.

The names in `__all__` and `kernward.testing` are the public API. Every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernward.model.devices import Limits, Requires, Target
    from kernward.model.errors import KernwardError, ProblemError
    from kernward.model.families import Family
    from kernward.model.operations import Bound, Operation, Param, Problem, Request, Sampler, Solver, Tensor
    from kernward.model.plans import (
        Access,
        Arg,
        Buffer,
        Fill,
        Image,
        ImageSampler,
        Kernel,
        Launch,
        Local,
        Plan,
        Pointer,
        Scalar,
        Struct,
        scalars,
    )
    from kernward.model.settings import Settings
    from kernward.suite.hooks import hookimpl
    from kernward.tuning.api import check, find, run, workspace_size
    from kernward.tuning.results import CheckError, Failure, FindResult, Solution, Spent

__all__ = [
    "Access",
    "Arg",
    "Bound",
    "Buffer",
    "CheckError",
    "Failure",
    "Family",
    "Fill",
    "FindResult",
    "Image",
    "ImageSampler",
    "Kernel",
    "KernwardError",
    "Launch",
    "Limits",
    "Local",
    "Operation",
    "Param",
    "Plan",
    "Pointer",
    "Problem",
    "ProblemError",
    "Request",
    "Requires",
    "Sampler",
    "Scalar",
    "Settings",
    "Solution",
    "Solver",
    "Spent",
    "Struct",
    "Target",
    "Tensor",
    "check",
    "find",
    "hookimpl",
    "run",
    "scalars",
    "workspace_size",
]

_HOMES = {
    "model.devices": ("Limits", "Requires", "Target"),
    "model.errors": ("KernwardError", "ProblemError"),
    "model.families": ("Family",),
    "model.operations": ("Bound", "Operation", "Param", "Problem", "Request", "Sampler", "Solver", "Tensor"),
    "model.plans": (
        "Access",
        "Arg",
        "Kernel",
        "Buffer",
        "Fill",
        "Image",
        "ImageSampler",
        "Launch",
        "Local",
        "Plan",
        "Pointer",
        "Scalar",
        "Struct",
        "scalars",
    ),
    "model.settings": ("Settings",),
    "suite.hooks": ("hookimpl",),
    "tuning.api": ("check", "find", "run", "workspace_size"),
    "tuning.results": ("CheckError", "Failure", "FindResult", "Solution", "Spent"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # pytest imports this package in every project, so nothing is loaded until it is used.
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"kernward.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module 'kernward' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
