"""A Kernward plugin: the softmax operation, and a solver for it."""

from kernward import Operation, Solver, hookimpl

from kernward_softmax.operation import Softmax, SoftmaxProblem
from kernward_softmax.solver import RowSoftmax


@hookimpl
def kernward_operations() -> list[Operation[SoftmaxProblem]]:
    return [Softmax()]


@hookimpl
def kernward_solvers() -> list[Solver[SoftmaxProblem]]:
    return [RowSoftmax()]
