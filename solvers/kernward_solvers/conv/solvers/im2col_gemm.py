"""Forward convolution by copying each image's windows into a matrix, and multiplying that."""

import functools
import math

from kernward import Arg, Kernel, Launch, Plan, Pointer, Request, Solver, scalars
from kernward_kernels import FOLDER
from kernward_solvers.conv.problem import ConvProblem, PlainConv, channels_last
from kernward_solvers.conv.solvers import arguments
from kernward_solvers.conv.solvers.geometry import beyond_32_bits, is_pointwise
from kernward_solvers.gemm.problem import GemmProblem
from kernward_solvers.gemm.solvers.tiled import TUNABLES, Operands, gemm_launch
from kernward_solvers.storage import pointer_type, storage_options
from kernward_solvers.tiling import ceil_div, group_size

_USUAL_WORKSPACE = 32 << 20
_LARGEST_WORKSPACE = 1 << 30
_MOST_PASSES = 128


class Im2colGemm(Solver[ConvProblem]):
    """Each pass is an im2col of as many images as the workspace holds, then one batched GEMM."""

    name = "Im2colGemm"
    op = "conv"
    family = "gemm"
    tunables = TUNABLES

    def why_not(self, problem: ConvProblem) -> str | None:
        conv = problem.plain()
        if conv.direction != "fwd":
            return "it computes forward convolutions only (backward data, if transposed)"
        if problem.dtype == "int8":
            return "it sums in float, and int8 must be exact"
        if any(map(channels_last, problem.layouts)):
            return "it needs channels first in every tensor"
        if (workspace := _workspace(conv, problem.dtype)) > _LARGEST_WORKSPACE:
            return f"its workspace would be {workspace:,} bytes, and is limited to 1 GiB"
        return beyond_32_bits(conv)

    def plan(self, request: Request[ConvProblem]) -> Plan:
        conv, dtype = request.problem.plain(), request.problem.dtype
        if is_pointwise(conv):
            # The images are their own matrices.
            return Plan(steps=[_gemm(conv, conv.x, 0, conv.n, request)])
        steps = []
        most, group = _images_per_pass(conv, dtype), group_size(request.target)
        shape = arguments.passed_shape(conv, "int")
        for first in range(0, conv.n, most):
            images = min(most, conv.n - first)
            items = images * conv.c * math.prod(conv.output)
            im2col = Launch(
                kernel=_im2col_kernel(dtype, group),
                args=[
                    Pointer(name="x", buffer=conv.x, access="in"),
                    Pointer(name="columns", buffer="workspace", type=pointer_type(dtype), access="out"),
                    *shape,
                    *scalars("int", first_image=first, images=images),
                ],
                global_size=[ceil_div(items, group) * group],
                local_size=[group],
            )
            steps += [im2col, _gemm(conv, "workspace", first, images, request)]
        return Plan(steps=steps, workspace=_workspace(conv, dtype))


def _image_bytes(conv: PlainConv, dtype: str) -> int:
    return conv.c * math.prod(conv.filter) * math.prod(conv.output) * (4 if dtype == "float" else 2)


def _images_per_pass(conv: PlainConv, dtype: str) -> int:
    fitting = min(conv.n, _USUAL_WORKSPACE // _image_bytes(conv, dtype))
    return max(fitting, ceil_div(conv.n, _MOST_PASSES))


def _workspace(conv: PlainConv, dtype: str) -> int:
    return 0 if is_pointwise(conv) else _images_per_pass(conv, dtype) * _image_bytes(conv, dtype)


def _gemm(conv: PlainConv, columns: str, first: int, images: int, request: Request[ConvProblem]) -> Launch:
    """y[image][group] = w[group] @ columns[image][group], for `images` images from `first`."""
    pixels, taps = math.prod(conv.output), conv.c // conv.groups * math.prod(conv.filter)
    problem = GemmProblem(
        dtype=request.problem.dtype,
        m=conv.k // conv.groups,
        n=pixels,
        k=taps,
        lda=taps,
        ldb=pixels,
        ldc=pixels,
        batch=images * conv.groups,
    )
    operands = Operands(
        a=conv.w, b=columns, c=conv.y, a_count=conv.groups, c_offset=first * conv.y_strides[0]
    )
    return gemm_launch(problem, operands, request)


@functools.cache
def _im2col_kernel(dtype: str, group: int) -> Kernel:
    read = "(first_image + images) * c * in_d * in_h * in_w"
    written = "images * c * fil_d * fil_h * fil_w * out_d * out_h * out_w"
    return Kernel(
        source=FOLDER / "im2col.cl",
        name="im2col",
        options=(*storage_options(dtype, dtype), f"-DGROUP={group}"),
        args=(
            Arg(name="x", type=pointer_type(dtype), access="in", extent=read),
            Arg(name="columns", type=pointer_type(dtype), access="out", extent=written),
            *arguments.declared_shape("int"),
            Arg(name="first_image", type="int"),
            Arg(name="images", type="int"),
        ),
    )
