"""Convolution as a tiled matrix product whose matrices are never stored."""

import functools
from dataclasses import replace

from kernward import Arg, Kernel, Launch, Plan, Pointer, Request, Requires, Solver, scalars
from kernward_kernels import FOLDER
from kernward_solvers.conv.problem import ConvProblem, PlainConv
from kernward_solvers.conv.solvers import arguments
from kernward_solvers.conv.solvers.geometry import beyond_32_bits, result_size
from kernward_solvers.conv.solvers.matrices import orientation_of, product_of, vectors_of
from kernward_solvers.storage import pointer_type, storage_options
from kernward_solvers.tiling import FMA, MMA, ceil_div, group_size

_BUSY_ELEMENTS = 1 << 19
"""Sums in progress at once that keep a large GPU's memory busy."""


class ImplicitGemm(Solver[ConvProblem]):
    """One launch of igemm_fwd, igemm_bwd or igemm_wrw; then, if the depth was split, one of sum_splits."""

    name = "ImplicitGemm"
    op = "conv"
    family = "implicit_gemm"
    engine = FMA
    tunables = FMA.tunables

    def why_not(self, problem: ConvProblem) -> str | None:
        if problem.dtype == "int8":
            return "it sums in float, and int8 must be exact"
        return beyond_32_bits(problem.plain())

    def plan(self, request: Request[ConvProblem]) -> Plan:
        conv, dtype = request.problem.plain(), request.problem.dtype
        product = product_of(conv)
        tiling = self.engine.tiling(product, request)
        split = tiling.k_split > 1
        first, second, output = arguments.passed_buffers(conv)
        tap_masks = f"-DTAP_MASKS={int(sum(conv.filter) < 32)}"
        options = (*tiling.options(orientation_of(conv), vectors_of(conv), request.target), tap_masks)
        launch = Launch(
            kernel=_kernel(conv.direction, dtype, "float" if split else dtype, options),
            args=[
                first,
                second,
                replace(output, buffer="workspace", type="float*") if split else output,
                *arguments.passed_shape(conv, "int"),
                *scalars("int", k_split=tiling.k_split),
            ],
            global_size=[tiling.groups(product) * tiling.items],
            local_size=[tiling.items],
        )
        if not split:
            return Plan(steps=[launch])
        total = _sum_launch(conv, dtype, tiling.k_split, group_size(request.target))
        return Plan(steps=[launch, total], workspace=4 * tiling.k_split * result_size(conv))


class ImplicitGemmMma(ImplicitGemm):
    """The same kernels, with the tiles multiplied on NVIDIA's matrix cores."""

    name = "ImplicitGemmMma"
    requires = Requires(vendor="nvidia", arch="sm_80+")
    engine = MMA
    tunables = MMA.tunables

    def why_not(self, problem: ConvProblem) -> str | None:
        return super().why_not(problem) if problem.dtype == "half" else "it multiplies half values only"


@functools.cache
def _kernel(direction: str, dtype: str, out_dtype: str, tile_options: tuple[str, ...]) -> Kernel:
    return Kernel(
        source=FOLDER / f"igemm_{direction}.cl",
        name=f"igemm_{direction}",
        options=(*storage_options(dtype, out_dtype), *tile_options),
        args=(
            *arguments.declared_buffers(direction, dtype, out_dtype, copies="k_split"),
            *arguments.declared_shape("int"),
            Arg(name="k_split", type="int"),
        ),
    )


def _sum_launch(conv: PlainConv, dtype: str, k_split: int, group: int) -> Launch:
    kernel = Kernel(
        source=FOLDER / "sum_splits.cl",
        name="sum_splits",
        options=(*storage_options("float", dtype), f"-DGROUP={group}"),
        args=(
            Arg(name="partial", type="float*", access="in", extent="k_split * size"),
            Arg(name="out", type=pointer_type(dtype), access="out", extent="size"),
            Arg(name="size", type="int"),
            Arg(name="team", type="int"),
            Arg(name="k_split", type="int"),
        ),
    )
    # Many splits mean few elements, too few to keep a GPU busy unless several work-items share each.
    size = result_size(conv)
    sharing = max(1, min(k_split // 4, group // 8, _BUSY_ELEMENTS // size))
    team = 1 << sharing.bit_length() - 1
    return Launch(
        kernel=kernel,
        args=[
            Pointer(name="partial", buffer="workspace", type="float*", access="in"),
            Pointer(name="out", buffer=conv.result, access="out"),
            *scalars("int", size=size, team=team, k_split=k_split),
        ],
        global_size=[ceil_div(size * team, 4 * group) * group],
        local_size=[group],
    )
