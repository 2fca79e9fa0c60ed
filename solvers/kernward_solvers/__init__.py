"""The built-in operations and solvers: an ordinary Kernward plugin."""

from typing import Any

from kernward import Operation, Solver, hookimpl
from kernward_solvers.conv.operation import Conv
from kernward_solvers.conv.problem import ConvProblem
from kernward_solvers.conv.solvers import SOLVERS as CONV_SOLVERS
from kernward_solvers.gemm.operation import Gemm
from kernward_solvers.gemm.problem import GemmProblem
from kernward_solvers.gemm.solvers import SOLVERS as GEMM_SOLVERS

__all__ = ["ConvProblem", "GemmProblem"]


@hookimpl
def kernward_operations() -> list[Operation[Any]]:
    return [Conv(), Gemm()]


@hookimpl
def kernward_solvers() -> list[Solver[Any]]:
    return [*CONV_SOLVERS, *GEMM_SOLVERS]
