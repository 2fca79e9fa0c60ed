"""The `conv` operation. Every pytest process loads it, so NumPy waits until a reference is asked for."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from kernward import Family, Operation, Plan, Sampler, Tensor
from kernward_solvers.conv import device, naming, parsing, variants
from kernward_solvers.conv.problem import DTYPES, ConvProblem

if TYPE_CHECKING:
    from numpy.random import Generator
    from numpy.typing import NDArray

    Arrays = Mapping[str, NDArray[Any]]


class Conv(Operation[ConvProblem]):
    """Convolution in 2-D and 3-D: forward, backward data and backward weights."""

    name = "conv"
    dtypes = DTYPES

    def parse(self, words: Sequence[str], dtype: str | None) -> Sequence[ConvProblem]:
        return parsing.parse(words, dtype)

    def format(self, problem: ConvProblem) -> str:
        return naming.command_line(problem)

    def label(self, problem: ConvProblem) -> str:
        return naming.label(problem)

    def key(self, problem: ConvProblem) -> str:
        return naming.find_key(problem)

    def tensors(self, problem: ConvProblem) -> Sequence[Tensor]:
        return problem.tensors()

    def cost(self, problem: ConvProblem) -> float:
        pixels = problem.n * math.prod(problem.image if problem.transposed else problem.output)
        return 2.0 * pixels * math.prod(problem.weights)

    def inputs(self, problem: ConvProblem, rng: Generator, family: Family) -> Arrays | None:
        """A solver may skip a tap in the padding, or multiply by its zero. They differ on an infinity."""
        name = problem.plain().times_padding if family is Family.SPECIAL else None
        if name is None or problem.dtype == "int8":
            return None
        return {one.name: rng.uniform(-1, 1, one.shape) for one in problem.tensors() if one.name == name}

    def reference(self, problem: ConvProblem, inputs: Arrays) -> Arrays:
        from kernward_solvers.conv.reference import convolve

        return convolve(problem, inputs)

    def magnitude(self, problem: ConvProblem, inputs: Arrays) -> Arrays:
        return self.reference(problem, {name: abs(array) for name, array in inputs.items()})

    def terms(self, problem: ConvProblem) -> float:
        p = problem.plain()
        if p.direction == "wrw":
            return p.n * math.prod(p.output)
        if p.direction == "fwd":
            return p.c // p.groups * math.prod(p.filter)
        # A pixel is reached by every tap whose dilated place has the right remainder by the stride.
        axes = zip(p.filter, p.strides, p.dilations, strict=True)
        taps = (-(-size * math.gcd(stride, dilation) // stride) for size, stride, dilation in axes)
        return p.k // p.groups * math.prod(taps)

    def reference_at(
        self, problem: ConvProblem, inputs: Mapping[str, Sampler], output: str, positions: NDArray[Any]
    ) -> NDArray[Any]:
        from kernward_solvers.conv.sampled import convolve_at

        return convolve_at(problem.plain(), inputs, positions)

    def device_reference(self, problem: ConvProblem) -> Plan | None:
        return device.reference_plan(problem)

    def edge_cases(self, seed: int, sizes: Sequence[int]) -> Iterable[ConvProblem]:
        return variants.edge_cases(seed, sizes)

    def smaller(self, problem: ConvProblem) -> Iterable[ConvProblem]:
        return variants.smaller(problem)
