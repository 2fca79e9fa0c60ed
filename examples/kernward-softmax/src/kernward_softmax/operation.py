"""What is computed: y = softmax(scale * x) along each row."""

import argparse
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from kernward import Operation, Problem, ProblemError, Tensor
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, kw_only=True)
class SoftmaxProblem(Problem):
    rows: int
    columns: int
    scale: float = 1.0


class Flags(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)
        self.add_argument("command", nargs="?", choices=["softmax"])
        self.add_argument("--rows", type=int, required=True)
        self.add_argument("--columns", type=int, required=True)
        self.add_argument("--scale", type=float, default=1.0)

    def error(self, message: str) -> NoReturn:
        raise ProblemError(message)


class Softmax(Operation[SoftmaxProblem]):
    name = "softmax"
    dtypes = ("float",)

    def parse(self, words: Sequence[str], dtype: str | None) -> list[SoftmaxProblem]:
        flags = Flags().parse_args(words)
        if min(flags.rows, flags.columns) < 1 or not 0 < flags.scale <= 1e6:
            raise ProblemError("--rows and --columns are at least 1; --scale is above 0 and at most 1e6")
        return [SoftmaxProblem(rows=flags.rows, columns=flags.columns, scale=flags.scale)]

    def format(self, problem: SoftmaxProblem) -> str:
        return f"softmax --rows {problem.rows} --columns {problem.columns} --scale {problem.scale}"

    def tensors(self, problem: SoftmaxProblem) -> list[Tensor]:
        shape, axes = (problem.rows, problem.columns), ("row", "column")
        return [
            Tensor(name="x", shape=shape, dtype=problem.dtype, access="in", axes=axes),
            Tensor(name="y", shape=shape, dtype=problem.dtype, access="out", axes=axes),
        ]

    def reference(self, problem: SoftmaxProblem, inputs: Arrays) -> Arrays:
        x = inputs["x"]
        terms = np.exp(problem.scale * (x - x.max(axis=1, keepdims=True)))
        return {"y": terms / terms.sum(axis=1, keepdims=True)}

    def magnitude(self, problem: SoftmaxProblem, inputs: Arrays) -> Arrays:
        # exp turns the rounding of its argument into a relative error. Below 2^-126 a GPU may give 0.
        x, y = inputs["x"], self.reference(problem, inputs)["y"]
        return {"y": y * (1 + problem.scale * (x.max(axis=1, keepdims=True) - x)) + 2.0**-108}

    def label(self, problem: SoftmaxProblem) -> str:
        return f"{problem.rows}x{problem.columns}_scale{problem.scale}"

    def edge_cases(self, seed: int, sizes: Sequence[int]) -> Iterator[SoftmaxProblem]:
        rng = random.Random(seed)
        for columns in sizes:
            # Inputs lie in (-1, 1). At a scale of 200, exp overflows unless the maximum is taken off.
            for scale in (1.0, 200.0):
                yield SoftmaxProblem(rows=rng.choice(sizes), columns=columns, scale=scale)
