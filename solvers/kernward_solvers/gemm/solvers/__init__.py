"""The built-in solvers of the gemm operation."""

from typing import Any

from kernward import Solver
from kernward_solvers.gemm.solvers.tiled import TiledGemm

SOLVERS: tuple[Solver[Any], ...] = (TiledGemm(),)
