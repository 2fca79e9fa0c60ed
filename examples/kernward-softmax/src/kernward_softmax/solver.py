"""How it is computed: one work-group for each row."""

from pathlib import Path
from types import MappingProxyType

from kernward import Arg, Kernel, Launch, Local, Plan, Pointer, Request, Solver, scalars

from kernward_softmax.operation import SoftmaxProblem

KERNEL = Kernel(
    source=Path(__file__).with_name("row_softmax.cl"),
    name="row_softmax",
    args=[
        Arg(name="x", type="float*", access="in", extent="rows * columns"),
        Arg(name="y", type="float*", access="out", extent="rows * columns"),
        Arg(name="partial", type="local", extent="4 * tile"),
        Arg(name="rows", type="int"),
        Arg(name="columns", type="int"),
        Arg(name="tile", type="int"),
        Arg(name="scale", type="float"),
    ],
)


class RowSoftmax(Solver[SoftmaxProblem]):
    name = "RowSoftmax"
    op = "softmax"
    tunables = MappingProxyType({"tile": (32, 64, 256)})

    def why_not(self, problem: SoftmaxProblem) -> str | None:
        # The kernel's loops count up to one tile past the end of a row.
        if problem.rows * problem.columns + 256 >= 2**31:
            return "its indices have 32 bits"
        return None

    def plan(self, request: Request[SoftmaxProblem]) -> Plan:
        problem = request.problem
        tile = int(request.params.get("tile", 64))
        launch = Launch(
            kernel=KERNEL,
            args=[
                Pointer(name="x", buffer="x", access="in"),
                Pointer(name="y", buffer="y", access="out"),
                Local(name="partial", bytes=4 * tile),
                *scalars("int", rows=problem.rows, columns=problem.columns, tile=tile),
                *scalars("float", scale=problem.scale),
            ],
            global_size=[problem.rows * tile],
            local_size=[tile],
        )
        return Plan(steps=[launch])
