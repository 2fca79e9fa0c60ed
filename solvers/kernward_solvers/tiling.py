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
class Tiling:
    tile_m: int
    tile_n: int
    tile_k: int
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
        """The size of `Shared` in tile.h."""
        lines = self.tile_m + self.tile_n
        stage = 2 * (lines + 16) if self.matrix_cores else 4 * (lines + 8)
        return 2 * stage * self.tile_k + 20 * (self.tile_m + 128)

    def groups(self, product: Product) -> int:
        tiles = ceil_div(product.rows, self.tile_m) * ceil_div(product.columns, self.tile_n)
        return tiles * product.count * self.k_split

    def options(self, orientation: Orientation, target: Target) -> tuple[str, ...]:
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
        }
        return tuple(f"-D{name}={int(value)}" for name, value in macros.items())


@dataclass(frozen=True, kw_only=True, eq=False)
class Engine:
    """One way to multiply tiles, and what the choice of a tiling needs to know about it."""

    tunables: Mapping[str, Sequence[int]]
    rates: Mapping[Tiling, float]
    """The tilings chosen from by default, each with an estimate of its multiply-adds a cycle and unit."""
    cpu: Tiling
    """A CPU always gets this one: there a further build costs more than a better tile saves."""

    def tiling(self, product: Product, request: Request[Any]) -> Tiling:
        """The tiling with the request's parameters that is expected to finish first."""
        chosen = []
        for name, values in self.tunables.items():
            if name in request.params:
                if (value := request.params[name]) not in values:
                    raise KernwardError(f"{name} is {value!r}; the choices are {', '.join(map(str, values))}")
                chosen.append((name, int(value)))
        return _fastest(self, product, request.target, tuple(chosen))


FMA = Engine(
    tunables=MappingProxyType(
        {"tile_m": (32, 64, 128), "tile_n": (32, 64, 128), "tile_k": (8, 16), "k_split": SPLITS}
    ),
    # 128 x 128 is left to tuning: it needs about 128 registers, and one more halves the groups on a unit.
    rates={
        Tiling(tile_m=128, tile_n=64, tile_k=8): 86,
        Tiling(tile_m=64, tile_n=128, tile_k=8): 86,
        Tiling(tile_m=64, tile_n=64, tile_k=8): 76,
        Tiling(tile_m=128, tile_n=32, tile_k=8): 60,
        Tiling(tile_m=32, tile_n=128, tile_k=8): 60,
    },
    cpu=Tiling(tile_m=64, tile_n=64, tile_k=8),
)

MMA = Engine(
    tunables=MappingProxyType(
        {"tile_m": (32, 64, 128), "tile_n": (32, 64, 128), "tile_k": (16, 32), "k_split": SPLITS}
    ),
    rates={
        Tiling(tile_m=128, tile_n=128, tile_k=16, matrix_cores=True): 320,
        Tiling(tile_m=128, tile_n=64, tile_k=16, matrix_cores=True): 270,
        Tiling(tile_m=64, tile_n=64, tile_k=16, matrix_cores=True): 200,
    },
    cpu=Tiling(tile_m=64, tile_n=64, tile_k=16, matrix_cores=True),
)


@functools.lru_cache(maxsize=4096)
def _fastest(engine: Engine, product: Product, target: Target, chosen: tuple[tuple[str, int], ...]) -> Tiling:
    fixed: dict[str, Any] = dict(chosen)
    splits = _splits(product, fixed.pop("k_split", None))
    rates = {engine.cpu: engine.rates[engine.cpu]} if target.type == "cpu" else engine.rates
    candidates = [
        (replace(tiling, k_split=split, **fixed), rate) for tiling, rate in rates.items() for split in splits
    ]

    def rank(candidate: tuple[Tiling, float]) -> tuple[bool, float]:
        # If nothing fits the target, the contract check says so in its own words.
        tiling, rate = candidate
        too_large = tiling.items > target.work_group or tiling.local_bytes > target.local_memory
        return too_large, _cycles(tiling, rate, product, target)

    return min(candidates, key=rank)[0]


def _splits(product: Product, asked: int | None) -> list[int]:
    if not product.splittable:
        return [1]
    if asked is not None:
        return [max(1, min(asked, (INT_MAX - OVERHANG) // product.outputs))]
    most = max(1, min(product.depth // 64, _WORKSPACE_ELEMENTS // product.outputs))
    return [split for split in SPLITS if split <= most]


def _cycles(tiling: Tiling, rate: float, product: Product, target: Target) -> float:
    """A rough model of the busiest compute unit. Only the order that it puts tilings in matters."""
    groups = ceil_div(tiling.groups(product), target.compute_units)
    # Placing the rows, filling the pipeline and storing the tile cost about as much as 24 more depths.
    depth = ceil_div(product.depth, tiling.k_split * tiling.tile_k) * tiling.tile_k + 24
    group_cycles = tiling.tile_m * tiling.tile_n * depth / rate
    if target.type == "cpu":
        return groups * group_cycles + (tiling.k_split > 1) * (200_000 + tiling.k_split * product.outputs)
    # Registers let a unit hold about 12 warps. A last wave with fewer hides less of memory's latency.
    resident = max(1, 12 * 32 // tiling.items)
    waves, rest = divmod(groups, resident)
    cycles = group_cycles * resident * (waves + math.sqrt(rest / resident))
    if tiling.k_split > 1:
        # A further launch, and the partial sums' trip to memory and back.
        cycles += 7000 + tiling.k_split * product.outputs / (2.5 * target.compute_units)
    return cycles
