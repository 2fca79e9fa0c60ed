"""A small operation with one right solver, and one solver for each bug that the kit must find."""

import itertools
import os
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType

from kernward import (
    Arg,
    Buffer,
    Fill,
    Kernel,
    Launch,
    Operation,
    Plan,
    Pointer,
    Problem,
    ProblemError,
    Requires,
    Solver,
    Tensor,
    hookimpl,
    scalars,
)
from kernward_solvers.conv.solvers.direct import Direct

NONE, PAST_A_TILE, ONE_COLUMN, PRIME_ROWS, OVERRUN, IDLE, CLAMPED = range(7)


@dataclass(frozen=True, kw_only=True)
class Grid(Problem):
    rows: int
    columns: int


class Twice(Operation):
    name = "twice"

    def parse(self, words, dtype):
        if len(words) != 2 or not all(map(str.isdecimal, words)):
            raise ProblemError("expected rows and columns")
        return [Grid(rows=int(words[0]), columns=int(words[1]))]

    def format(self, problem):
        return f"{problem.rows} {problem.columns}"

    def tensors(self, problem):
        shape = (problem.rows, problem.columns)
        return [
            Tensor(name="x", shape=shape, dtype="float", access="in"),
            Tensor(name="y", shape=shape, dtype="float", access="out"),
        ]

    def reference(self, problem, inputs):
        return {"y": 2 * inputs["x"]}

    def edge_cases(self, seed, sizes):
        return [Grid(rows=rows, columns=columns) for rows, columns in itertools.product(sizes, repeat=2)]


def launch(problem, x="x", y="y", factor=2, bug=NONE, extent="rows * columns", group=16):
    kernel = Kernel(
        source=Path(__file__).with_name("planted.cl"),
        name="twice",
        args=[
            Arg(name="x", type="float*", access="in", extent=extent),
            Arg(name="y", type="float*", access="out", extent=extent),
            *(Arg(name=name, type="int") for name in ("rows", "columns", "factor", "bug")),
        ],
    )
    return Launch(
        kernel=kernel,
        args=[
            Pointer(name="x", buffer=x, type="float*", access="in"),
            Pointer(name="y", buffer=y, type="float*", access="out"),
            *scalars("int", rows=problem.rows, columns=problem.columns, factor=factor, bug=bug),
        ],
        global_size=[(problem.rows * problem.columns // group + 1) * group],
        local_size=[group],
    )


def staged(problem, workspace, *before, **options):
    """By way of the workspace."""
    steps = [launch(problem, y="workspace", **options), launch(problem, x="workspace", factor=1, **options)]
    return Plan(steps=[*before, *steps], workspace=workspace)


def size(problem):
    return 4 * problem.rows * problem.columns


class Right(Solver):
    name = "Right"
    op = "twice"
    tunables = MappingProxyType({"group": (16, 32)})

    def why_not(self, problem):
        return "its indices have 32 bits" if problem.rows * problem.columns >= 2**31 - 32 else None

    def plan(self, request):
        return staged(request.problem, size(request.problem), group=request.params.get("group", 16))


def planted(name, plan=None, **attributes):
    if plan:
        attributes["plan"] = lambda self, request: plan(request.problem, request.params)
    return type(name, (Right,), {"name": name, **attributes})()


def single(problem, **options):
    return Plan(steps=[launch(problem, **options)])


def operation(name, **methods):
    return type(name, (Twice,), {"name": name, **methods})()


def _fits_unsigned(problem):
    return max(problem.rows, problem.columns) < 2**31 and problem.rows * problem.columns < 2**32


class ZerosFor3x3(Direct):
    name = "ZerosFor3x3"

    def why_not(self, problem):
        return None if (problem.dtype, problem.direction) == ("float", "fwd") else "it is for float, forward"

    def plan(self, request):
        return Plan(steps=[Fill(buffer="y")]) if request.problem.filter == (3, 3) else super().plan(request)


class Only3x3(ZerosFor3x3):
    name = "Only3x3"
    plan = Direct.plan

    def why_not(self, problem):
        if (problem.filter, problem.strides, problem.dilations) != ((3, 3), (1, 1), (1, 1)):
            return "it is for 3x3 at stride 1"
        return "it needs channels in eights" if problem.c % 8 or problem.k % 8 else super().why_not(problem)


_calls = itertools.count()


@hookimpl
def kernward_operations():
    return [
        Twice(),
        operation("edgeless", edge_cases=Operation.edge_cases),
        operation("lossy", format=lambda self, problem: f"{problem.rows} 1"),
        operation("unreadable", format=lambda self, problem: "?"),
    ]


@hookimpl
def kernward_solvers():
    return [
        Right(),
        ZerosFor3x3(),
        Only3x3(),
        planted("SmallInputs", lambda p, _: single(p, bug=CLAMPED)),
        planted("PastATile", lambda p, _: single(p, bug=PAST_A_TILE)),
        planted("OneColumn", lambda p, _: single(p, bug=ONE_COLUMN)),
        planted("PrimeRows", lambda p, _: single(p, bug=PRIME_ROWS)),
        planted("Overrun", lambda p, _: single(p, bug=OVERRUN)),
        planted("Short", lambda p, _: staged(p, size(p) - 1)),
        planted("ShortUndeclared", lambda p, _: staged(p, max(4, size(p) - 4), extent=None)),
        planted("NeverPassed", lambda p, _: replace(single(p), workspace=64)),
        planted(
            "NeverWritten",
            lambda p, _: Plan(
                steps=[launch(p, y="spare", bug=IDLE), launch(p)],
                buffers=[Buffer(name="spare", dtype="float", size=size(p) // 4)],
            ),
        ),
        planted("Greedy", lambda p, _: staged(p, 4 * size(p), extent=None)),
        planted("GreedyAndCleared", lambda p, _: staged(p, 4 * size(p), Fill(buffer="workspace"))),
        planted("BadValue", lambda p, given: single(p, factor=3 if given.get("group") == 32 else 2)),
        planted("DeadTunable", lambda p, _: single(p)),
        planted("Untunable", tunables={}),
        planted("Counting", lambda p, _: single(p, group=16 << next(_calls) % 3)),
        planted("Hashing", lambda p, _: staged(p, size(p) + hash("tile") % 4096)),
        planted("Exiting", lambda p, _: os._exit(3)),
        planted("Overflowing", why_not=lambda self, p: None),
        planted("Unsigned", why_not=lambda self, p: None if _fits_unsigned(p) else "too large"),
        planted("Nowhere", why_not=lambda self, p: "it is never in the mood"),
        planted("Raising", why_not=lambda self, p: 1 // 0),
        planted("Elsewhere", requires=Requires(arch="gfx908")),
        planted("Edgeless", op="edgeless"),
        planted("Lossy", op="lossy"),
        planted("Unreadable", op="unreadable"),
    ]
