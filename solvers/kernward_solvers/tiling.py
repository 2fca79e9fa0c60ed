"""How a matrix product is cut into tiles, for the kernels built on tile.h."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from kernward import KernwardError, Request, Target
from kernward_solvers.storage import INT_MAX

SPLITS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 192, 256, 384, 512)

RUN = 4
"""The elements of a vector access."""

OVERHANG = 32 * SPLITS[-1] + 128
"""How far a row, column or depth number may run past its end: a step for each split, and a tile."""

_WORKSPACE_ELEMENTS = 1 << 26
"""Partial sums that a split may take unless it was asked for: 256 MiB."""


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def group_size(target: Target) -> int:
    """Work-items in a group of a kernel that has no tiles: a power of two, the same for every shape."""
    return min(32 if target.type == "cpu" else 256, 1 << target.work_group.bit_length() - 1)


@dataclass(frozen=True, kw_only=True)
class Product:
    """`count` independent products of a rows x depth matrix with a depth x columns one."""

    rows: int
    columns: int
    depth: int
    count: int = 1
    splittable: bool = False

    @property
    def outputs(self) -> int:
        return self.rows * self.columns * self.count


@dataclass(frozen=True, kw_only=True)
class Orientation:
    """Which way each matrix is contiguous in memory. A wrong guess costs time, and nothing else."""

    a_along_rows: bool
    b_along_columns: bool
    out_along_rows: bool


@dataclass(frozen=True, kw_only=True)
class Vectors:
    """Which matrices are made of aligned vectors of RUN elements, none partly in the padding."""

    a: bool = False
    b: bool = False
    out: bool = False


@dataclass(frozen=True, kw_only=True)
class Tiling:
    tile_m: int
    tile_n: int
    tile_k: int
    run: int = 1
    """The elements of one access, where a matrix is made of vectors."""
    k_split: int = 1
    matrix_cores: bool = False

    @property
    def items(self) -> int:
        """Work-items in a group: ITEMS in tile_fma.h and tile_mma.h."""
        if self.matrix_cores:
            return 2 * self.tile_n
        return max(self.tile_m // 8, 8) * max(self.tile_n // 8, 8)

    @property
    def local_bytes(self) -> int:
        """The size of `Shared` in tile.h, at most."""
        lines = self.tile_m + self.tile_n
        stage = 2 * (lines + 10) if self.matrix_cores else 4 * (lines + 8)
        return 2 * stage * self.tile_k + 20 * (self.tile_m + 128)

    def fits(self, target: Target) -> bool:
        return self.items <= target.work_group and self.local_bytes <= target.local_memory

    def groups(self, product: Product) -> int:
        tiles = ceil_div(product.rows, self.tile_m) * ceil_div(product.columns, self.tile_n)
        return tiles * product.count * self.k_split

    def options(self, orientation: Orientation, vectors: Vectors, target: Target) -> tuple[str, ...]:
        nvidia = target.vendor == "nvidia"
        macros = {
            "TILE_M": self.tile_m,
            "TILE_N": self.tile_n,
            "TILE_K": self.tile_k,
            "MATRIX_CORES": self.matrix_cores,
            "NATIVE_MMA": nvidia and not re.fullmatch(r"sm_[1-7]\d", target.arch),
            "FOR_CPU": target.type == "cpu",
            "A_ALONG_ROWS": orientation.a_along_rows,
            "B_ALONG_COLUMNS": orientation.b_along_columns,
            "OUT_ALONG_ROWS": orientation.out_along_rows,
            "A_RUN": self._run(vectors.a and self._has_runs(self.tile_m), orientation.a_along_rows),
            "B_RUN": self._run(vectors.b and self._has_runs(self.tile_n), orientation.b_along_columns),
            "OUT_RUN": self._run(vectors.out, orientation.out_along_rows),
        }
        return tuple(f"-D{name}={int(value)}" for name, value in macros.items())

    def _run(self, possible: bool, across_fragments: bool) -> int:
        """The matrix cores' fragments hold neighbouring depths, and their sums neighbouring columns."""
        return self.run if possible and not (self.matrix_cores and across_fragments) else 1

    def _has_runs(self, lines: int) -> bool:
        """Whether a staged tile of so many lines has a whole run for every item."""
        return lines * self.tile_k >= RUN * self.items


@dataclass(frozen=True, kw_only=True, eq=False)
class Engine:
    """One way to multiply tiles, and what the choice of a tiling needs to know about it."""

    tunables: Mapping[str, Sequence[int]]
    rates: Mapping[Tiling, float]
    """The tilings chosen from by default, each with its multiply-adds a cycle and compute unit."""
    small: Tiling
    """For a device that none of those fits, and for a CPU, where a further build costs more than it saves."""

    def tiling(self, product: Product, request: Request[Any]) -> Tiling:
        """The tiling with the request's parameters that is expected to finish first."""
        chosen = []
        for name, values in self.tunables.items():
            if name in request.params:
                if (value := request.params[name]) not in values:
                    raise KernwardError(f"{name} is {value!r}; the choices are {', '.join(map(str, values))}")
                chosen.append((name, int(value)))
        return _fastest(self, product, request.target, tuple(chosen))


_SIDES = (32, 64, 128)


def _tunables(depths: tuple[int, ...]) -> Mapping[str, Sequence[int]]:
    return MappingProxyType(
        {"tile_m": _SIDES, "tile_n": _SIDES, "tile_k": depths, "run": (1, RUN), "k_split": SPLITS}
    )


FMA = Engine(
    tunables=_tunables((8, 16)),
    # Each pattern of vectors is a build of its own, so only the usual tile has them by default.
    rates={
        Tiling(tile_m=128, tile_n=64, tile_k=16, run=RUN): 77,
        Tiling(tile_m=64, tile_n=64, tile_k=16): 71,
        Tiling(tile_m=128, tile_n=32, tile_k=16): 63,
        Tiling(tile_m=32, tile_n=128, tile_k=16): 64,
    },
    small=Tiling(tile_m=64, tile_n=64, tile_k=8),
)

MMA = Engine(
    tunables=_tunables((16, 32)),
    rates={
        Tiling(tile_m=128, tile_n=128, tile_k=32, run=RUN, matrix_cores=True): 205,
        Tiling(tile_m=128, tile_n=64, tile_k=32, run=RUN, matrix_cores=True): 195,
        Tiling(tile_m=64, tile_n=64, tile_k=32, run=RUN, matrix_cores=True): 178,
    },
    small=Tiling(tile_m=64, tile_n=64, tile_k=16, matrix_cores=True),
)


@functools.lru_cache(maxsize=4096)
def _fastest(engine: Engine, product: Product, target: Target, chosen: tuple[tuple[str, int], ...]) -> Tiling:
    fixed: dict[str, Any] = dict(chosen)
    splits = _splits(product, fixed.pop("k_split", None))
    wanted = ((replace(tiling, **fixed), rate) for tiling, rate in engine.rates.items())
    fitting = [(tiling, rate) for tiling, rate in wanted if target.type != "cpu" and tiling.fits(target)]
    # If that does not fit either, the contract check says so in its own words.
    small = replace(engine.small, **fixed), min(engine.rates.values())
    candidates = ((replace(one, k_split=split), rate) for one, rate in fitting or [small] for split in splits)
    return min(candidates, key=lambda candidate: _cycles(candidate[0], candidate[1], product, target))[0]


def _splits(product: Product, asked: int | None) -> list[int]:
    if not product.splittable:
        return [1]
    if asked is not None:
        return [max(1, min(asked, (INT_MAX - OVERHANG) // product.outputs))]
    most = max(1, min(product.depth // 64, _WORKSPACE_ELEMENTS // product.outputs))
    return [split for split in SPLITS if split <= most]


def _cycles(tiling: Tiling, rate: float, product: Product, target: Target) -> float:
    """A rough model of the busiest compute unit. Only the order that it puts tilings in matters.

    Its constants for a GPU, and the engines' rates, are fitted to ResNet-50's layers on an H100.
    """
    groups = ceil_div(tiling.groups(product), target.compute_units)
    # Placing the rows, filling the pipeline and storing the tile cost about as much as 16 more depths.
    depth = ceil_div(product.depth, tiling.k_split * tiling.tile_k) * tiling.tile_k + 16
    group_cycles = tiling.tile_m * tiling.tile_n * depth / rate
    if target.type == "cpu":
        return groups * group_cycles + (tiling.k_split > 1) * (200_000 + tiling.k_split * product.outputs)
    # Registers let a unit hold about 12 warps. A last wave with fewer hides less of memory's latency.
    resident = max(1, 12 * 32 // tiling.items)
    waves, rest = divmod(groups, resident)
    cycles = group_cycles * resident * (waves + math.pow(rest / resident, 0.6))
    if tiling.k_split > 1:
        # A further launch, and the partial sums' trip to memory and back.
        cycles += 20_000 + tiling.k_split * product.outputs / (3 * target.compute_units)
    return cycles
