"""A plugin with the operation y = x in every element type. Its command line says what is to go wrong.

copy n=100 fault=before at=1
"""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

from kernward import Kernel, Launch, Operation, Plan, Pointer, Problem, Solver, Tensor, hookimpl, scalars

FAULTS = ["none", "before", "past", "before-input", "skip", "offset", "narrow"]
TYPES = [
    "char",
    "uchar",
    "short",
    "ushort",
    "int",
    "uint",
    "long",
    "ulong",
    "half",
    "bfloat16",
    "float",
    "double",
    "fp8_e4m3",
    "fp8_e5m2",
    "bool",
]
FIELDS = {"n": int, "fault": str, "at": int, "by": float, "inflation": float, "numpy": int}


@dataclass(frozen=True, kw_only=True)
class CopyProblem(Problem):
    n: int = 5000
    fault: str = "none"
    at: int = 1
    by: float = 0
    inflation: float = 1
    """Multiplies the device reference's magnitudes, and so its error bounds."""
    numpy: int = 0
    """Whether NumPy may compute the whole reference. If not, a pass shows that the device did the work."""


def launch(name, problem, args):
    kernel = Kernel(source=Path(__file__).with_suffix(".cl"), name=name)
    return Launch(kernel=kernel, args=args, global_size=[problem.n + -problem.n % 64], local_size=[64])


class Copy(Operation):
    name, dtypes = "copy", TYPES

    def parse(self, words, dtype):
        given = dict(word.split("=") for word in words[1:])
        return [CopyProblem(dtype=dtype or "float", **{key: FIELDS[key](given[key]) for key in given})]

    def format(self, problem):
        return " ".join(["copy", *(f"{name}={getattr(problem, name)}" for name in FIELDS)])

    def tensors(self, problem):
        pairs = ("x", "in"), ("y", "out")
        return [Tensor(name=name, shape=(problem.n,), dtype=problem.dtype, access=how) for name, how in pairs]

    def reference(self, problem, inputs):
        assert problem.numpy, "the whole reference was computed on the host"
        return {"y": inputs["x"]}

    def magnitude(self, problem, inputs):
        return {"y": abs(inputs["x"])}

    def reference_at(self, problem, inputs, output, positions):
        return inputs["x"].take(positions)

    def device_reference(self, problem):
        args = [
            *(Pointer(buffer=name, access="out") for name in ("y.want", "y.magnitude")),
            Pointer(buffer="x", access="in"),
            *scalars("int", n=problem.n, type=TYPES.index(problem.dtype)),
            *scalars("float", inflation=problem.inflation),
        ]
        return Plan(steps=[launch("reference", problem, args)])


class Copier(Solver):
    name, op = "Copier", "copy"

    def plan(self, request):
        log_allocations()
        problem = request.problem
        size = Copy().tensors(problem)[0].element.size
        args = [
            Pointer(buffer="y", access="out"),
            Pointer(buffer="x", access="in"),
            *scalars("int", n=problem.n, bytes=size, fault=FAULTS.index(problem.fault), at=problem.at),
            *scalars("float", by=problem.by),
        ]
        return Plan(steps=[launch("copy", problem, args)])


@functools.cache
def log_allocations():
    """Writes each allocation's size to a file. Nothing else tells a reused buffer from a new one."""
    import pyopencl

    import kernward.runtimes.opencl.fences  # noqa: F401  Its subclass must be of the real one.

    real = pyopencl.Buffer

    # Its constructor is compiled and cannot be wrapped, so a look-alike takes the class's place.
    class Logging(type):
        def __call__(cls, *args, **keywords):
            buffer = real(*args, **keywords)
            with Path(os.environ["ALLOCATION_LOG"]).open("a") as log:
                print(buffer.size, file=log)
            return buffer

        def __instancecheck__(cls, value):
            return isinstance(value, real)

    pyopencl.Buffer = Logging("Buffer", (), {})


@hookimpl
def kernward_operations():
    return [Copy()]


@hookimpl
def kernward_solvers():
    return [Copier()]
