"""Operations and solvers as another package would write them, on the public API alone.

gather 70000 8      so many rows of that width, from which 64 are picked
layer_norm 4 300    so many rows of that length
argmax 64 30        the position of each row's largest value, among as many as its length says
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernward import (
    Bound,
    Kernel,
    Launch,
    Operation,
    Plan,
    Pointer,
    Problem,
    ProblemError,
    Solver,
    Tensor,
    hookimpl,
    scalars,
)

PICKED, EPSILON = 64, 1e-5


@dataclass(frozen=True, kw_only=True)
class Rows(Problem):
    rows: int
    n: int


class OnRows(Operation):
    def parse(self, words, dtype):
        if words[0] != self.name:
            raise ProblemError(f"expected {self.name}")
        return [Rows(rows=int(words[1]), n=int(words[2]))]

    def format(self, problem):
        return f"{self.name} {problem.rows} {problem.n}"


class Gather(OnRows):
    name = "gather"

    def tensors(self, p):
        return [
            Tensor(name="y", shape=(PICKED, p.n), dtype="float", access="out", exact=True),
            Tensor(name="table", shape=(p.rows, p.n), dtype="float", access="in"),
            Tensor(name="index", shape=(PICKED,), dtype="int", access="in", values=(0, p.rows - 1)),
        ]

    def reference(self, problem, inputs):
        return {"y": inputs["table"][inputs["index"].astype(int)]}


class LayerNorm(OnRows):
    name = "layer_norm"

    def tensors(self, p):
        return [
            Tensor(name="y", shape=(p.rows, p.n), dtype="float", access="out"),
            Tensor(name="x", shape=(p.rows, p.n), dtype="float", access="in"),
            Tensor(name="gain", shape=(p.n,), dtype="float", access="in"),
        ]

    def reference(self, problem, inputs):
        x = inputs["x"]
        return {
            "y": (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + EPSILON) * inputs["gain"]
        }


class Argmax(OnRows):
    name = "argmax"

    def tensors(self, p):
        return [
            Tensor(name="y", shape=(p.rows,), dtype="int", access="out"),
            Tensor(name="x", shape=(p.rows, p.n), dtype="float", access="in"),
            Tensor(name="lengths", shape=(p.rows,), dtype="int", access="in"),
        ]

    def inputs(self, problem, rng, family):
        return {"lengths": rng.integers(1, problem.n + 1, problem.rows)}

    def _masked(self, problem, inputs):
        return np.where(np.arange(problem.n) < inputs["lengths"][:, None], inputs["x"], -np.inf)

    def reference(self, problem, inputs):
        return {"y": self._masked(problem, inputs).argmax(1)}

    def accepts(self, problem, inputs, output, got):
        x = self._masked(problem, inputs)
        return ((np.arange(problem.n) == got[:, None]) & (x == x.max(1, keepdims=True))).any(1)


def plan(name, inputs, numbers, global_size):
    pointers = [Pointer(buffer="y", access="out"), *(Pointer(buffer=one, access="in") for one in inputs)]
    kernel = Kernel(source=Path(__file__).with_suffix(".cl"), name=name)
    return Plan(steps=[Launch(kernel=kernel, args=[*pointers, *numbers], global_size=global_size)])


class Gatherer(Solver):
    op = "gather"

    def __init__(self, name, cut=0, factor=1):
        self.name, self.cut, self.factor = name, cut, factor

    def plan(self, request):
        n = request.problem.n
        numbers = [*scalars("int", width=n, cut=self.cut), *scalars("float", factor=self.factor)]
        return plan("gather", ["table", "index"], numbers, [n, PICKED])


class Normaliser(Solver):
    op = "layer_norm"

    def __init__(self, name, epsilon=EPSILON, one_pass=0):
        self.name, self.epsilon, self.one_pass = name, epsilon, one_pass

    def plan(self, request):
        numbers = [*scalars("int", n=request.problem.n), *scalars("float", epsilon=self.epsilon)]
        numbers += scalars("int", one_pass=self.one_pass)
        return plan("layer_norm", ["x", "gain"], numbers, [request.problem.rows])


class Chooser(Solver):
    op = "argmax"

    def __init__(self, name, skipped=0):
        self.name, self.skipped = name, skipped

    def plan(self, request):
        numbers = scalars("int", n=request.problem.n, skipped=self.skipped)
        return plan("argmax", ["x", "lengths"], numbers, [request.problem.rows])


class Winograd(Solver):
    """For square images, and filters of 3 x 3 with a stride of 1."""

    op = "conv"

    def __init__(self, name, own=None, last_tap=1):
        self.name, self.own, self.last_tap = name, own, last_tap

    def bound(self, problem):
        return self.own

    def plan(self, request):
        p = request.problem
        numbers = scalars("int", c=p.c, k=p.k, side=p.image[0], pad=p.pads[0], out=p.output[0])
        tiles = -(-p.output[0] // 4)
        grid = [tiles, tiles, p.n * p.k]
        return plan("winograd", ["x", "w"], [*numbers, *scalars("float", last_tap=self.last_tap)], grid)


@hookimpl
def kernward_operations():
    return [Gather(), LayerNorm(), Argmax()]


@hookimpl
def kernward_solvers():
    mixing = Bound(of_largest=2**-16)
    return [
        Gatherer("Gather"),
        Gatherer("ShortIndex", cut=1),
        Gatherer("OneUlpOff", factor=1 + 2**-23),
        Normaliser("TwoPass"),
        Normaliser("OnePass", one_pass=1),
        Normaliser("WrongEpsilon", epsilon=1e-6),
        Chooser("LastOfEquals"),
        Chooser("SkipsTheLast", skipped=1),
        Winograd("Winograd", mixing),
        Winograd("WinogradWithNoBound"),
        Winograd("WinogradOff", mixing, last_tap=0.999),
    ]
