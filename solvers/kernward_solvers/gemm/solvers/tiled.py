"""The tiled GEMM, and the launch of its kernel, which the im2col convolution uses too."""

import functools
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from kernward import Arg, Kernel, Launch, Plan, Pointer, Request, Solver, scalars
from kernward_kernels import FOLDER
from kernward_solvers.gemm.problem import GemmProblem
from kernward_solvers.storage import INT_MAX, pointer_type, storage_options
from kernward_solvers.tiling import FMA, OVERHANG, Orientation, Product, Vectors

TUNABLES = MappingProxyType({name: FMA.tunables[name] for name in ("tile_m", "tile_n", "tile_k")})

_A = "(a_count - 1) * a_batch_stride + (m - 1) * a_m_stride + (k - 1) * a_k_stride + 1"
_B = "(batch - 1) * b_batch_stride + (k - 1) * b_k_stride + (n - 1) * b_n_stride + 1"
_C = "c_offset + (batch - 1) * c_batch_stride + (m - 1) * c_m_stride + n"
_LAYOUT = (
    "a_m_stride a_k_stride a_batch_stride a_count b_k_stride b_n_stride b_batch_stride "
    "c_m_stride c_batch_stride c_offset"
)


@dataclass(frozen=True, kw_only=True)
class Operands:
    """Where a problem's matrices are."""

    a: str = "a"
    b: str = "b"
    c: str = "c"
    a_count: int | None = None
    """The batch's a repeats after this many matrices. Default: never."""
    c_offset: int = 0
    """Elements."""


class TiledGemm(Solver[GemmProblem]):
    name = "TiledGemm"
    op = "gemm"
    family = "gemm"
    tunables = TUNABLES

    def why_not(self, problem: GemmProblem) -> str | None:
        strides = _batch_strides(problem)
        reach = problem.batch * max(strides) + OVERHANG
        return f"its offsets would reach {reach:,}, and have 32 bits" if reach > INT_MAX else None

    def plan(self, request: Request[GemmProblem]) -> Plan:
        return Plan(steps=[gemm_launch(request.problem, Operands(), request)])


def gemm_launch(problem: GemmProblem, operands: Operands, request: Request[Any]) -> Launch:
    """The launch that computes `problem`, tiled for the request's target and parameters."""
    product = Product(rows=problem.m, columns=problem.n, depth=problem.k, count=problem.batch)
    tiling = FMA.tiling(product, request)
    orientation = Orientation(
        a_along_rows=problem.trans_a, b_along_columns=not problem.trans_b, out_along_rows=False
    )
    a_m, a_k = (1, problem.lda) if problem.trans_a else (problem.lda, 1)
    b_k, b_n = (1, problem.ldb) if problem.trans_b else (problem.ldb, 1)
    a_batch, b_batch, c_batch = _batch_strides(problem)
    element, options = pointer_type(problem.dtype), tiling.options(orientation, Vectors(), request.target)
    return Launch(
        kernel=_kernel(problem.dtype, bool(problem.beta), options),
        args=[
            Pointer(name="a", buffer=operands.a, type=element, access="in"),
            Pointer(name="b", buffer=operands.b, type=element, access="in"),
            Pointer(name="c", buffer=operands.c, type=element, access="inout" if problem.beta else "out"),
            *scalars("int", m=problem.m, n=problem.n, k=problem.k, batch=problem.batch),
            *scalars("float", alpha=problem.alpha, beta=problem.beta),
            *scalars("int", a_m_stride=a_m, a_k_stride=a_k, a_batch_stride=a_batch),
            *scalars("int", a_count=operands.a_count or problem.batch),
            *scalars("int", b_k_stride=b_k, b_n_stride=b_n, b_batch_stride=b_batch),
            *scalars("int", c_m_stride=problem.ldc, c_batch_stride=c_batch, c_offset=operands.c_offset),
        ],
        global_size=[tiling.groups(product) * tiling.items],
        local_size=[tiling.items],
    )


def _batch_strides(problem: GemmProblem) -> tuple[int, int, int]:
    a_rows, b_rows = problem.k if problem.trans_a else problem.m, problem.n if problem.trans_b else problem.k
    return a_rows * problem.lda, b_rows * problem.ldb, problem.m * problem.ldc


@functools.cache
def _kernel(dtype: str, reads_c: bool, tile_options: tuple[str, ...]) -> Kernel:
    element = pointer_type(dtype)
    return Kernel(
        source=FOLDER / "gemm.cl",
        name="gemm",
        options=(*storage_options(dtype, dtype), *tile_options),
        args=(
            Arg(name="a", type=element, access="in", extent=_A),
            Arg(name="b", type=element, access="in", extent=_B),
            Arg(name="c", type=element, access="inout" if reads_c else "out", extent=_C),
            *(Arg(name=name, type="int") for name in ("m", "n", "k", "batch")),
            *(Arg(name=name, type="float") for name in ("alpha", "beta")),
            *(Arg(name=name, type="int") for name in _LAYOUT.split()),
        ),
    )
