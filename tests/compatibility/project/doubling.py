"""A user's plugin. Do not edit it or its kernel: the stored fingerprints are digests of their bytes."""

from dataclasses import dataclass
from pathlib import Path

import kernward as kw

KERNEL = kw.Kernel(
    source=Path(__file__).with_suffix(".cl"),
    name="twice",
    args=[
        kw.Arg(name="y", type="float*", access="out", extent="n"),
        kw.Arg(name="x", type="float*", access="in", extent="n"),
        kw.Arg(name="n", type="int"),
        kw.Arg(name="error", type="int"),
        kw.Arg(name="spin", type="int"),
    ],
)


@dataclass(frozen=True, kw_only=True)
class Length(kw.Problem):
    n: int


class Twice(kw.Operation):
    name = "twice"

    def parse(self, words, dtype):
        return [Length(n=int(words[2]))]

    def format(self, problem):
        return f"twice -n {problem.n}"

    def tensors(self, problem):
        pairs = ("x", "in"), ("y", "out")
        return [kw.Tensor(name=name, shape=(problem.n,), dtype="float", access=how) for name, how in pairs]

    def reference(self, problem, inputs):
        return {"y": 2 * inputs["x"]}


class Doubler(kw.Solver):
    name, op = "Doubler", "twice"
    tunables = {"spin": (0,)}  # noqa: RUF012

    def plan(self, request):
        n = request.problem.n
        pointers = [kw.Pointer(buffer="y", access="out"), kw.Pointer(buffer="x", access="in")]
        # One size is computed wrongly, so that there are failures to record.
        args = [
            *pointers,
            *kw.scalars("int", n=n, error=int(n == 13), spin=request.params.get("spin", 20000)),
        ]
        launch = kw.Launch(kernel=KERNEL, args=args, global_size=[n + -n % 16], local_size=[16])
        return kw.Plan(steps=[launch], workspace=256)


@kw.hookimpl
def kernward_operations():
    return [Twice()]


@kw.hookimpl
def kernward_solvers():
    return [Doubler()]
