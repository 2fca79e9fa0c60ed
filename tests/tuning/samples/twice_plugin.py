"""y = 2 x, with a solver for each way to be quick, slow or broken."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from twice_sizes import WORKSPACE

import kernward as kw

__version__ = os.environ.get("TWICE_VERSION", "1")

KERNEL = kw.Kernel(
    source=Path(__file__).with_name("twice.cl"),
    name="twice",
    args=[
        kw.Arg(name="y", type="float*", access="out", extent="n"),
        kw.Arg(name="x", type="float*", access="in", extent="n"),
        *(kw.Arg(name=name, type="int") for name in ("n", "spin", "fault")),
    ],
)
LONG = 1_500_000


@dataclass(frozen=True, kw_only=True)
class Length(kw.Problem):
    n: int


class Twice(kw.Operation):
    name = "twice"

    def parse(self, words, dtype):
        if words[:2] != ["twice", "-n"]:
            raise kw.ProblemError("write twice -n N")
        return [Length(n=int(words[2]))]

    def format(self, problem):
        return f"twice -n {problem.n}"

    def tensors(self, problem):
        pairs = ("x", "in"), ("y", "out")
        return [kw.Tensor(name=name, shape=(problem.n,), dtype="float", access=how) for name, how in pairs]

    def reference(self, problem, inputs):
        return {"y": 2 * inputs["x"]}


class Doubler(kw.Solver):
    op = "twice"

    def __init__(self, name, family="", tunables=None, **defaults):
        self.name, self.family, self.tunables, self.defaults = name, family, tunables or {}, defaults

    def plan(self, request):
        values = {"spin": 0, "fault": 0, **self.defaults, **request.params}
        if values["fault"] == "exit":
            os._exit(3)
        if values["fault"] == "sleep":
            time.sleep(3600)
        if values["fault"] == "raise":
            raise ValueError("no plan today")
        workspace, n = values.pop("workspace", 0), request.problem.n
        args = [kw.Pointer(buffer="y", access="out"), kw.Pointer(buffer="x", access="in")]
        launch = kw.Launch(
            kernel=KERNEL,
            args=[*args, *kw.scalars("int", n=n, **values)],
            global_size=[n + -n % 64],
            local_size=[64],
        )
        return kw.Plan(steps=[launch], workspace=workspace)


@kw.hookimpl
def kernward_operations():
    return [Twice()]


@kw.hookimpl
def kernward_solvers():
    return [
        Doubler("Quick", workspace=WORKSPACE),
        Doubler("Dawdling", spin=LONG),
        Doubler("Wrong", fault=1),
        Doubler("Overrun", fault=2),
        Doubler("Gappy", fault=3),
        Doubler("Exiting", fault="exit"),
        Doubler("Sleeping", fault="sleep"),
        Doubler("Raising", fault="raise"),
        Doubler("Extra", extra=1),
        Doubler("Tunable", tunables={"spin": (LONG, 0)}, spin=LONG),
        Doubler("Treacherous", tunables={"fault": (1, "exit", 0)}, spin=1),
        Doubler("Hopeless", tunables={"spin": (0, 1)}, fault=1),
        Doubler("FirstGemm", family="implicit_gemm", fault=1),
        Doubler("SecondGemm", family="implicit_gemm"),
        Doubler("ThirdGemm", family="implicit_gemm"),
    ]
