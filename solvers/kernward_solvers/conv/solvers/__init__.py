"""The built-in solvers of the conv operation."""

from typing import Any

from kernward import Solver
from kernward_solvers.conv.solvers.direct import Direct
from kernward_solvers.conv.solvers.im2col_gemm import Im2colGemm
from kernward_solvers.conv.solvers.implicit_gemm import ImplicitGemm, ImplicitGemmMma
from kernward_solvers.conv.solvers.implicit_gemm_cxx import ImplicitGemmCxx
from kernward_solvers.conv.solvers.pointwise_ptx import PointwisePtx

SOLVERS: tuple[Solver[Any], ...] = (
    Direct(),
    ImplicitGemm(),
    ImplicitGemmMma(),
    Im2colGemm(),
    PointwisePtx(),
    ImplicitGemmCxx(),
)
