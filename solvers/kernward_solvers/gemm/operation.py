"""The `gemm` operation. Every pytest process loads it, so NumPy waits until a reference is asked for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from kernward import Operation, Plan, Sampler, Tensor
from kernward_solvers.gemm import device, naming, parsing, variants
from kernward_solvers.gemm.problem import DTYPES, GemmProblem

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Arrays = Mapping[str, NDArray[Any]]


class Gemm(Operation[GemmProblem]):
    """Batched matrix multiplication: c = alpha * op(a) @ op(b) + beta * c."""

    name = "gemm"
    dtypes = DTYPES

    def parse(self, words: Sequence[str], dtype: str | None) -> Sequence[GemmProblem]:
        return [parsing.parse(words, dtype)]

    def format(self, problem: GemmProblem) -> str:
        return naming.command_line(problem)

    def label(self, problem: GemmProblem) -> str:
        return naming.label(problem)

    def key(self, problem: GemmProblem) -> str:
        return f"gemm-{super().key(problem)}"

    def tensors(self, problem: GemmProblem) -> Sequence[Tensor]:
        return problem.tensors()

    def cost(self, problem: GemmProblem) -> float:
        return 2.0 * problem.batch * problem.m * problem.n * problem.k

    def reference(self, problem: GemmProblem, inputs: Arrays) -> Arrays:
        from kernward_solvers.gemm.reference import multiply

        return {"c": multiply(problem, inputs)}

    def magnitude(self, problem: GemmProblem, inputs: Arrays) -> Arrays:
        positive = replace(problem, alpha=abs(problem.alpha), beta=abs(problem.beta))
        return self.reference(positive, {name: abs(array) for name, array in inputs.items()})

    def terms(self, problem: GemmProblem) -> float:
        return problem.k + bool(problem.beta)

    def reference_at(
        self, problem: GemmProblem, inputs: Mapping[str, Sampler], output: str, positions: NDArray[Any]
    ) -> NDArray[Any]:
        from kernward_solvers.gemm.reference import multiply_at

        return multiply_at(problem, inputs, positions)

    def device_reference(self, problem: GemmProblem) -> Plan | None:
        return device.reference_plan(problem)

    def edge_cases(self, seed: int, sizes: Sequence[int]) -> Iterable[GemmProblem]:
        return variants.edge_cases(seed, sizes)

    def smaller(self, problem: GemmProblem) -> Iterable[GemmProblem]:
        return variants.smaller(problem)
