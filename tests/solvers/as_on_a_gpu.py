"""A plugin with copies of the built-in solvers that plan for a large GPU on whatever device they get.

They let a CPU run the tiles, teams, splits and folded grids that only a GPU is given, and the
emulated mma.sync.
"""

from dataclasses import replace

from kernward import Requires, hookimpl
from kernward_solvers.conv.solvers.direct import Direct
from kernward_solvers.conv.solvers.implicit_gemm import ImplicitGemm, ImplicitGemmMma


class AsOnAGpu:
    requires = Requires()

    def plan(self, request):
        target = replace(request.target, type="gpu", vendor="", compute_units=132)
        return super().plan(replace(request, target=target))


class GpuDirect(AsOnAGpu, Direct):
    name = "GpuDirect"
    most_groups = (2, 2)


class GpuImplicitGemm(AsOnAGpu, ImplicitGemm):
    name = "GpuImplicitGemm"


class EmulatedMma(ImplicitGemmMma):
    name = "EmulatedMma"
    requires = Requires()


@hookimpl
def kernward_solvers():
    return [GpuDirect(), GpuImplicitGemm(), EmulatedMma()]
