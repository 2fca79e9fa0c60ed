"""How well and how fast cases are scheduled.

python benchmarks/scheduling.py simulate    the policy on 64 nodes of 8 GPUs, with 100,000 cases
python benchmarks/scheduling.py overhead    1,000 tiny cases on 2 workers, against xdist's own scheduling
"""

import argparse
import heapq
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from kernward.distributed.pending import PendingResults
from kernward.distributed.routing import RoutingInfo
from kernward.distributed.slots import WorkerSlot
from kernward.model.devices import Device, Requires

ARCHITECTURES = ("gfx908", "gfx90a", "sm_90")
TIED = 0.3


@dataclass(frozen=True)
class Simulated:
    makespan: float
    lower_bound: float
    scheduling_seconds: float
    """Processor time, that of the simulation itself included."""
    runs: list[tuple[int, Device]]
    routings: list[RoutingInfo]


def simulate(nodes: int = 64, gpus: int = 8, cases: int = 100_000, seed: int = 0) -> Simulated:
    """Lengths are log-normal, from milliseconds to minutes, and each estimate is off by up to 2 times."""
    draw = random.Random(seed)
    devices = [_gpu(node, index) for node in range(nodes) for index in range(gpus)]
    lengths = [min(draw.lognormvariate(0, 1.5), 300) for _ in range(cases)]
    tied = (Requires(arch=ARCHITECTURES[-1]),)
    routings = [
        RoutingInfo(
            "", True, tied * (draw.random() < TIED), 0, f"{draw.randrange(20)}", f"{draw.randrange(30)}"
        )
        for _ in lengths
    ]
    estimates = [{"": length * 2 ** draw.uniform(-1, 1)} for length in lengths]
    started = time.process_time()
    pending = PendingResults([WorkerSlot(node=one.node, devices=(one,), threads=1) for one in devices], False)
    pending.open(routings, estimates)
    makespan, runs = _play(pending, lengths)
    tied_work = sum(length for length, routing in zip(lengths, routings, strict=True) if routing.requires)
    tied_devices = sum(device.arch == ARCHITECTURES[-1] for device in devices)
    bound = max(sum(lengths) / len(devices), tied_work / tied_devices, max(lengths))
    return Simulated(makespan, bound, time.process_time() - started, runs, routings)


def _gpu(node: int, index: int) -> Device:
    arch = ARCHITECTURES[node % len(ARCHITECTURES)]
    return Device(
        name=arch, type="gpu", vendor="", arch=arch, platform="", driver="", index=index, node=f"{node}"
    )


def _play(pending: PendingResults, lengths: list[float]) -> tuple[float, list[tuple[int, Device]]]:
    policy, now, runs = pending.policy, 0.0, []
    ends: list[tuple[float, int, int]] = []

    def start_next(slot: int) -> None:
        pending.tickets(slot)
        if not policy.queues[slot] and (recall := policy.recall(slot)):
            pending.give_back(*recall)
            pending.tickets(slot)
        if (number := next(iter(policy.queues[slot]), None)) is not None:
            heapq.heappush(ends, (now + lengths[pending.item_of(number)], slot, number))

    for slot in range(len(pending.slots)):
        start_next(slot)
    while ends:
        now, slot, number = heapq.heappop(ends)
        pending.finish(slot, number, declined=False)
        runs.append((pending.item_of(number), pending.slots[slot].devices[0]))
        start_next(slot)
    return now, runs


_ENTRY = """[[entry]]
name = "tiny-{}"
[entry.kernel]
source = "fill.cl"
name = "fill"
global = [1]
args = [{{ type = "int*", access = "out", size = 1, want = [2] }}]
"""
# With no entry file in sight the controller is left to xdist, and each worker finds its device itself.
# That controller loads nothing of Kernward and prints no summary, so it starts sooner.
_STOCK = "import kernward.pytest_plugin as plugin\nplugin.has_entry_files = lambda config: False\n"
_CONTROLLER = """import os, time

marks = []

def pytest_runtest_logfinish():
    marks.append((time.perf_counter(), time.process_time()))

def pytest_unconfigure():
    if "PYTEST_XDIST_WORKER" not in os.environ:
        print(*((last - first) / len(marks) * 1e3 for first, last in zip(marks[0], marks[-1])))
"""


def overhead(cases: int, repeats: int) -> None:
    times: dict[str, list[tuple[float, ...]]] = {"kernward": [], "xdist": []}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "fill.cl").write_text("__kernel void fill(__global int* y) { y[0] = 2; }")
        (folder / "tiny.toml").write_text("".join(map(_ENTRY.format, range(cases))))
        for _ in range(repeats + 1):
            for scheduler, measured in times.items():
                (folder / "conftest.py").write_text(_CONTROLLER + _STOCK * (scheduler == "xdist"))
                measured.append(_timed_run(folder))
    for scheduler, measured in times.items():
        wall, used, each, controller = map(statistics.median, zip(*measured[1:], strict=True))
        print(
            f"{scheduler:9} {wall:.2f} s wall, "
            f"{used:.2f} s of processor; from the first report "
            f"to the last, {each:.2f} ms a case, and {controller:.2f} ms of the controller's processor"
        )


def _timed_run(folder: Path) -> tuple[float, ...]:
    before, started = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    out = subprocess.check_output(
        [sys.executable, "-m", "pytest", "-q", "-n", "2", "tiny.toml"],
        cwd=folder,
        env={**os.environ, "KERNWARD_HOME": str(folder / "home")},
        text=True,
    )
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return time.perf_counter() - started, used, *map(float, out.split()[-2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=("simulate", "overhead"))
    parser.add_argument("--cases", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    if args.what == "overhead":
        overhead(args.cases or 1000, args.repeats)
        return
    for seed in range(args.repeats):
        result = simulate(cases=args.cases or 100_000, seed=seed)
        excess, each = result.makespan / result.lower_bound - 1, result.scheduling_seconds / len(result.runs)
        print(f"seed {seed}: {excess:.2%} over the lower bound, {each * 1e3:.3f} ms of scheduling a case")


if __name__ == "__main__":
    main()
