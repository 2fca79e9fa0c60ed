"""Two solvers with a fault each."""

from dataclasses import replace
from pathlib import Path

from kernward import Arg, Kernel, Launch, Plan, Pointer, Solver, hookimpl, scalars
from kernward_solvers.conv.solvers.direct import Direct


class GroupedWrw(Direct):
    """Passes two arguments that its kernel never got."""

    name = "GroupedWrw"

    def plan(self, request):
        (launch,) = super().plan(request).launches
        return Plan(steps=[replace(launch, args=[*launch.args, *scalars("int", group=1, ho_padded=7)])])


class BlockedGemm(Solver):
    name = "BlockedGemm"
    op = "gemm"
    family = "gemm"

    def plan(self, request):
        problem = request.problem
        buffers = {"a": ("in", "m * k"), "b": ("in", "k * n"), "c": ("out", "m * n")}
        kernel = Kernel(
            source=Path(__file__).with_name("blocked_gemm.cl"),
            name="blocked_gemm",
            args=(
                *(
                    Arg(name=name, type="float*", access=how, extent=size)
                    for name, (how, size) in buffers.items()
                ),
                *(Arg(name=name, type="int") for name in "mnk"),
            ),
        )
        args = [
            *(Pointer(name=name, buffer=name, access=how) for name, (how, _) in buffers.items()),
            *scalars("int", m=problem.m, n=problem.n, k=problem.k),
        ]
        return Plan(
            steps=[Launch(kernel=kernel, args=args, global_size=[problem.n, problem.m], local_size=[1, 1])]
        )


@hookimpl
def kernward_solvers():
    return [GroupedWrw(), BlockedGemm()]
