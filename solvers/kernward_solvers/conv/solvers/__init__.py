"""The built-in solvers of the conv operation."""

from typing import Any

from kernward import Solver
from kernward_solvers.conv.solvers.direct import Direct
from kernward_solvers.conv.solvers.implicit_gemm import ImplicitGemm

SOLVERS: tuple[Solver[Any], ...] = (Direct(), ImplicitGemm())
