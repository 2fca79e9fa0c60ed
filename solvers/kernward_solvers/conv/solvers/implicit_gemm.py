"""Convolution as a tiled matrix product whose matrices are never stored."""

import functools
import math
from dataclasses import replace

from kernward import Arg, Kernel, Launch, Plan, Pointer, Request, Requires, Solver, scalars
from kernward_kernels import FOLDER
from kernward_solvers.conv.problem import ConvProblem, PlainConv
from kernward_solvers.conv.solvers import arguments
from kernward_solvers.conv.solvers.geometry import beyond_32_bits, channels_adjacent, result_size
from kernward_solvers.storage import pointer_type, storage_options
from kernward_solvers.tiling import FMA, MMA, Orientation, Product, ceil_div, group_size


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
        product = _product(conv)
        tiling = self.engine.tiling(product, request)
        split = tiling.k_split > 1
        first, second, output = arguments.passed_buffers(conv)
        options = tiling.options(_orientation(conv), request.target)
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
    # Many splits mean few elements, too few to keep a GPU busy with one work-item each.
    size, team = result_size(conv), min(8, group) if k_split >= 32 else 1
    return Launch(
        kernel=kernel,
        args=[
            Pointer(name="partial", buffer="workspace", type="float*", access="in"),
            Pointer(name="out", buffer=conv.result, access="out"),
            *scalars("int", size=size, team=team, k_split=k_split),
        ],
        global_size=[ceil_div(size * team, group) * group],
        local_size=[group],
    )


def _product(conv: PlainConv) -> Product:
    """The matrices, as the comment at the top of each kernel defines them."""
    group_c, group_k = conv.c // conv.groups, conv.k // conv.groups
    pixels, taps = conv.n * math.prod(conv.output), group_c * math.prod(conv.filter)
    if conv.direction == "fwd":
        return Product(rows=pixels, columns=group_k, depth=taps, count=conv.groups, splittable=True)
    if conv.direction == "wrw":
        return Product(rows=taps, columns=group_k, depth=pixels, count=conv.groups, splittable=True)
    phases = math.prod(map(min, conv.strides, conv.image))
    return Product(
        rows=conv.n * math.prod(map(ceil_div, conv.image, conv.strides)),
        columns=group_c,
        depth=ceil_div(group_k * math.prod(conv.filter), phases),  # on average
        count=conv.groups * phases,
        splittable=True,
    )


def _orientation(conv: PlainConv) -> Orientation:
    x, w, y = map(channels_adjacent, (conv.x_strides, conv.w_strides, conv.y_strides))
    if conv.direction == "fwd":
        return Orientation(a_along_rows=not x, b_along_columns=False, out_along_rows=not y)
    if conv.direction == "wrw":
        return Orientation(a_along_rows=x, b_along_columns=y, out_along_rows=True)
    one_tap = conv.filter == (1, 1, 1)
    return Orientation(a_along_rows=not y, b_along_columns=w or one_tap, out_along_rows=not x)
