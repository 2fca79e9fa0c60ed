"""Time the implicit GEMM solvers beside cuDNN, on the convolutions of ResNet-50 (v1.5).

Run, with an NVIDIA GPU and PyTorch installed: python benchmarks/versus_cudnn.py

Both sides get the same layout, random inputs, a warm cache, WARM_UP runs that are not counted, and the
median of REPEATS more. A run's time is that of its kernels on the device, so launch gaps count on neither
side. cuDNN picks its fastest algorithm, with TF32 off. Every variant of ours is verified before it is
timed, and the fastest is timed afresh, since the least of many noisy times flatters it.
"""

import argparse
import importlib
import itertools
import json
import os
import statistics
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from types import ModuleType

from verified_times import Crew

from kernward import Param
from kernward.model.entries import Case
from kernward.runner.discovery import discover, select
from kernward.suite.cases import cases_for_line
from kernward.suite.plugins import Registry, load_registry
from kernward_solvers.tiling import SPLITS

BATCH = 32
WARM_UP, REPEATS = 5, 20
TRIAL_RUNS = 4
TILE_PARAMS = ("tile_m", "tile_n", "tile_k")
DIRECTIONS = {"fwd": 1, "bwd": 2, "wrw": 4}

Layer = tuple[int, int, int, int, int]
"""Input channels, image side, output channels, filter side and stride."""

# Each shape once. The padding keeps the image's size, but for the stride.
LAYERS: Sequence[Layer] = (
    (3, 224, 64, 7, 2),
    *((64, 56, 64, 1, 1), (64, 56, 64, 3, 1), (64, 56, 256, 1, 1), (256, 56, 64, 1, 1)),
    *((256, 56, 128, 1, 1), (128, 56, 128, 3, 2), (256, 56, 512, 1, 2)),
    *((128, 28, 512, 1, 1), (512, 28, 128, 1, 1), (128, 28, 128, 3, 1)),
    *((512, 28, 256, 1, 1), (256, 28, 256, 3, 2), (512, 28, 1024, 1, 2)),
    *((256, 14, 1024, 1, 1), (1024, 14, 256, 1, 1), (256, 14, 256, 3, 1)),
    *((1024, 14, 512, 1, 1), (512, 14, 512, 3, 2), (1024, 14, 2048, 1, 2)),
    *((512, 7, 2048, 1, 1), (2048, 7, 512, 1, 1), (512, 7, 512, 3, 1)),
)


@dataclass(frozen=True)
class Suite:
    solver: str
    dtype: str
    layout: str
    tiles: str
    """Those that are searched, the most promising first."""


SUITES = {
    "float": Suite("ImplicitGemm", "float", "NCHW", "128x64x16 64x64x16 64x128x16 128x32x16 32x128x16"),
    # Channels last is cuDNN's better layout in half precision.
    "half": Suite("ImplicitGemmMma", "half", "NHWC", "128x64x32 64x64x32 128x128x32 128x64x16 128x32x32"),
}


@dataclass(frozen=True, kw_only=True)
class Row:
    """One layer in one direction. Times are in milliseconds."""

    layer: Layer
    direction: str
    cudnn: float
    default: float
    tuned: float
    params: Mapping[str, Param]
    cudnn_kernels: Sequence[str]
    trials: Sequence[tuple[float, Mapping[str, Param]]]


class Search:
    """`_trials` holds the timed variants of each case, by its name; `_seen`, the plans already tried."""

    def __init__(self, crew: Crew) -> None:
        self._crew = crew
        self._trials: dict[str, list[tuple[float, Case]]] = {}
        self._seen: set[tuple[str, object, int]] = set()

    def tune(self, cases: Sequence[Case], tiles: Sequence[str], seconds: float) -> None:
        """The defaults; then each tile with the solver's own split; then other splits of the best tiles."""
        self._try(cases, float("inf"))
        sizes = [dict(zip(TILE_PARAMS, map(int, tile.split("x")), strict=True)) for tile in tiles]
        self._try([replace(case, params=size) for size in sizes for case in cases], 0.8 * seconds)
        ranks = itertools.zip_longest(*(self._other_splits(case) for case in cases))
        self._try([case for rank in ranks for case in rank if case], 0.2 * seconds)

    def ranking(self, case: Case) -> list[tuple[float, Case]]:
        return sorted(self._trials.get(case.name, ()), key=lambda trial: trial[0])

    def params(self, case: Case) -> dict[str, Param]:
        """With those that the solver chose itself."""
        launch = self._crew.plan(case).launches[0]
        macros = dict(flag.removeprefix("-D").lower().split("=") for flag in launch.kernel.flags)
        return {**{name: int(macros[name]) for name in TILE_PARAMS}, "k_split": launch.args[-1].value}

    def _other_splits(self, case: Case) -> Iterator[Case]:
        best = [self.params(variant) for _, variant in self.ranking(case)[:3]]
        for step, params in itertools.product((-1, 1, -2, 2, -3, 3), best):
            if 0 <= (place := SPLITS.index(params["k_split"]) + step) < len(SPLITS):
                yield replace(case, params={**params, "k_split": SPLITS[place]})

    def _try(self, cases: Sequence[Case], seconds: float) -> None:
        """The most promising first: those that cannot be begun in time are left out."""
        new = [case for case in cases if self._is_new(case)]
        for case in self._crew.verify(new, time.monotonic() + seconds):
            quickest = min(self._crew.times(case, TRIAL_RUNS))
            self._trials.setdefault(case.name, []).append((quickest, case))

    def _is_new(self, case: Case) -> bool:
        launch = self._crew.plan(case).launches[0]
        mark = case.name, launch.kernel, launch.global_size[0]
        new = mark not in self._seen
        self._seen.add(mark)
        return new


def case_for(suite: Suite, layer: Layer, direction: str, registry: Registry) -> Case:
    c, side, k, size, stride = layer
    line = (
        f"conv --{suite.dtype} -n {BATCH} -c {c} -H {side} -W {side} -k {k} -y {size} -x {size} "
        f"-p {size // 2} -q {size // 2} -u {stride} -v {stride} -F {DIRECTIONS[direction]} "
        f"-I {suite.layout} -f {suite.layout} -O {suite.layout}"
    )
    return next(case for case in cases_for_line(line, registry) if case.solver == suite.solver)


def load_cudnn() -> ModuleType:
    cudnn = importlib.import_module("cudnn_times")
    cudnn.load_libraries()
    return cudnn


def measure(
    suite: Suite, crew: Crew, registry: Registry, loading: Future[ModuleType], seconds: float
) -> Iterator[Row]:
    def median(case: Case) -> float:
        return statistics.median(crew.times(case, WARM_UP + REPEATS)[WARM_UP:])

    cases = {key: case_for(suite, *key, registry) for key in itertools.product(LAYERS, DIRECTIONS)}
    search = Search(crew)
    search.tune(list(cases.values()), suite.tiles.split(), seconds)
    cudnn = loading.result()
    for (layer, direction), case in cases.items():
        ranking = search.ranking(case)
        if all(variant.params for _, variant in ranking):
            continue  # The defaults failed, and are among the crew's failures.
        call = cudnn.convolution(layer, BATCH, suite.dtype, suite.layout, direction)
        times, kernels = cudnn.device_times(call, WARM_UP, REPEATS)
        yield Row(
            layer=layer,
            direction=direction,
            cudnn=statistics.median(times),
            default=median(case),
            tuned=median(ranking[0][1]),
            params=search.params(ranking[0][1]),
            cudnn_kernels=kernels,
            trials=[(ms, search.params(variant)) for ms, variant in ranking],
        )


def print_rows(suite: Suite, rows: Sequence[Row]) -> None:
    print(f"{suite.solver}, {suite.dtype}, {suite.layout}, batch {BATCH}. Speed is cuDNN's time over ours.")
    for direction in DIRECTIONS:
        own = [row for row in rows if row.direction == direction]
        print(f"\n{direction:<24}cuDNN us  tuned us  speed  default  tile, split")
        for row in own:
            layer = "{0}x{1}x{1} k{2} {3}x{3}/{4}".format(*row.layer)
            print(
                f"{layer:<24}{1e3 * row.cudnn:8.1f}{1e3 * row.tuned:10.1f}{row.cudnn / row.tuned:7.2f}"
                f"{row.cudnn / row.default:9.2f}  "
                + "{tile_m}x{tile_n}x{tile_k}, {k_split}".format(**row.params)
            )
        if own:
            tuned = statistics.geometric_mean(row.cudnn / row.tuned for row in own)
            default = statistics.geometric_mean(row.cudnn / row.default for row in own)
            print(f"{f'geometric mean of {len(own)} layers':<42}{tuned:7.2f}{default:9.2f}")
    print(f"\n{sum(len(row.trials) for row in rows)} variants were verified and timed.", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--dtypes", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--device", default="gpu")
    parser.add_argument(
        "--seconds", type=float, default=120, help="to build and verify variants, for each type"
    )
    parser.add_argument("--workers", type=int, default=min(12, os.cpu_count() or 1))
    parser.add_argument("--output", type=Path, help="a file for every figure, as lines of JSON")
    options = parser.parse_args()

    with ThreadPoolExecutor(1) as background:
        loading = background.submit(load_cudnn)
        registry, device = load_registry(), select(discover(), [options.device])[0]
        with closing(Crew(device, registry, options.workers)) as crew:
            for suite in map(SUITES.__getitem__, options.dtypes):
                rows = []
                for row in measure(suite, crew, registry, loading, options.seconds):
                    rows.append(row)
                    if options.output:
                        with options.output.open("a") as output:
                            print(json.dumps({"dtype": suite.dtype, **asdict(row)}), file=output)
                print(f"\n{device.model}, beside {loading.result().versions()}")
                print_rows(suite, rows)
    for failure in crew.failures:
        print(f"\nFAILED {failure}")
    return 1 if crew.failures else 0


if __name__ == "__main__":
    sys.exit(main())
