"""MIOpen's convolution regressions: every direction and solver, verified, cold and warm.

The file has one test_conv2d or test_conv3d line for each test. Env prefixes are dropped, as they pin
MIOpen's own solvers, and so is --disable-validation.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measuring import Measured, project, pytest

WARM_RUNS = 3
UTILISATION = ("nvidia-smi", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits")


def case_seconds(folder: Path, words: list[str], env: dict[str, str], where: str) -> tuple[int, float]:
    pytest(folder, *words, "--kw-results=results.json", env=env | {"KERNWARD_VERIFY_ON": where})
    results = json.loads((folder / "results.json").read_text())["results"]
    ran = [result["seconds"] for result in results if result["verified"]]
    return len(ran), sum(ran)


def busy_seconds(start: Callable[[], Measured]) -> tuple[float, float]:
    """How long the run took, and for how long of that the card was running a kernel."""
    with subprocess.Popen([*UTILISATION, "--loop-ms=50"], stdout=subprocess.PIPE, text=True) as sampler:
        try:
            seconds = start().seconds
        finally:
            sampler.terminate()
        percents = map(int, sampler.communicate()[0].split())
    return seconds, seconds * statistics.fmean(percents) / 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--solver", action="append", default=[], help="only this solver's cases; repeatable")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check-only", action="store_true", help="time the contract checks alone")
    mode.add_argument("--hard", action="store_true", help="one run, in every family and under stress")
    mode.add_argument("--floor", action="store_true", help="also time an otherwise idle card's own work")
    mode.add_argument("--versus-host", action="store_true", help="also verify a tenth with NumPy")
    args = parser.parse_args()
    if args.floor and not (
        shutil.which(UTILISATION[0]) and len(subprocess.check_output(UTILISATION).split()) == 1
    ):
        parser.error("--floor needs nvidia-smi, and a machine with one NVIDIA card")
    written = filter(None, args.file.read_text().splitlines())
    lines = [re.sub(r"^(\w+=\S* )*| --disable-validation", "", line) for line in written]
    words = [f"--kw-device={args.device}", *["--kw-check-only"] * args.check_only]
    words += [f"--kw-solver={one}" for one in args.solver]
    with project(lines) as whole, project(lines[::10]) as tenth:
        env = {name: str(whole / name) for name in ("KERNWARD_HOME", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")}
        alone = partial(pytest, whole, *words, env=env)
        spread = partial(alone, "-n", "auto")
        first = spread(*["--kw-inputs=all", "--kw-stress"] * args.hard)
        print(f"{len(lines)} lines, cold: {first.seconds:.1f} s; {first.output.splitlines()[-1]}", flush=True)
        if args.hard:
            return
        warm = sorted(spread().seconds for _ in range(WARM_RUNS))
        print(f"warm: {statistics.median(warm):.1f} s, from {warm[0]:.1f} to {warm[-1]:.1f}", flush=True)
        if args.floor:
            # Processes take turns on a card, and the changes of turn count as busy too.
            for label, start in (("all workers", spread), ("one process", alone)):
                seconds, busy = busy_seconds(start)
                print(f"{label}: the card is busy for {busy:.1f} s of {seconds:.1f} s", flush=True)
        if args.versus_host:
            # One process, so that a case's time is its own and not also that of others on the GPU.
            (cases, device), (_, host) = (case_seconds(tenth, words, env, at) for at in ("device", "host"))
            print(f"every tenth line, {cases} cases: {device:.1f} s on the device, {host:.1f} s on the host")
            print(f"the device is {host / device:.1f} times faster (target: 20)")


if __name__ == "__main__":
    main()
