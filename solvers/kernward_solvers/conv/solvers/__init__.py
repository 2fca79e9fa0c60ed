"""The built-in solvers of the conv operation."""

from typing import Any

from kernward import Solver

SOLVERS: tuple[Solver[Any], ...] = ()
