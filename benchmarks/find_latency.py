"""How long Find takes: with empty stores, after `precompile`, and on a find-db hit.

    python benchmarks/find_latency.py [--device gpu] [--repeats 5] ["LINE"]

It uses stores of its own, and exits 1 if a median misses its target. The targets are for an H100 or H200.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import kernward

LINE = "conv -n 16 -c 64 -H 56 -W 56 -k 64 -y 1 -x 1 -F 1"
TARGET_MS = {"normal": 100, "hybrid": 5}


def command(name: str, args: argparse.Namespace) -> dict:
    words = [sys.executable, "-m", "kernward", name, args.line, "--json", "--device", args.device]
    return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)


def timed_call(args: argparse.Namespace) -> tuple[float, int]:
    started = time.perf_counter()
    found = kernward.find(args.line, device=args.device)
    return time.perf_counter() - started, found.compiles


def report(what: str, samples: list[tuple[float, int]], target: float) -> bool:
    times, compiles = [1000 * seconds for seconds, _ in samples], sum(count for _, count in samples)
    met = statistics.median(times) < target and not compiles
    figures = f"median {statistics.median(times):.2f} ms, {min(times):.2f} to {max(times):.2f}"
    print(f"{what}: {figures}, {compiles} compiles; target {target} ms {'met' if met else 'MISSED'}")
    return met


def measure(args: argparse.Namespace) -> bool:
    cold = command("precompile", args)["problems"][0]
    print(f"{cold['key']} on {cold['device']}")
    print(", ".join(f"{one['name']} {one['time_ms']:.4g} ms" for one in cold["solvers"]))
    print(f"precompile, empty stores: {cold['seconds']:.2f} s, {cold['compiles']} compiles")
    met = []
    for mode, target in TARGET_MS.items():
        os.environ["KERNWARD_FIND_MODE"] = mode
        runs = [command("find", args) for _ in range(args.repeats)]
        samples = [(run["seconds"], run["compiles"]) for run in runs]
        met.append(report(f"{mode}, `seconds` of a new process's first Find", samples, target))
        print("   ", ", ".join(f"{one['stage']} {1000 * one['seconds']:.2f}" for one in runs[-1]["spent"]))
        timed_call(args)
        samples = [timed_call(args) for _ in range(4 * args.repeats)]
        met.append(report(f"{mode}, wall time of a later kernward.find", samples, target))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("line", nargs="?", default=LINE)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["KERNWARD_HOME"] = home
        return 0 if measure(args) else 1


if __name__ == "__main__":
    sys.exit(main())
