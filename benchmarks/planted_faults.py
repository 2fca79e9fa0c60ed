"""Which faults of one kernel are found by Kernward under stress, by compute-sanitizer and by Oclgrind.

Kernward runs on each device named. A sanitizer that is on PATH runs the kernel with no Kernward about it,
and with all its checks on; compute-sanitizer needs nvcc and an NVIDIA GPU too.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from measuring import project, run

PEER = Path(__file__).absolute().parent / "peer"
PRELUDE = PEER.parents[1] / "harness/kernward/runtimes/module_api"
LENGTH = 101
"""Floats in a buffer. This leaves the most room between its end and a GPU's fence."""
FAULTS = {
    "NONE": "none",
    "STORE_PAST": "a store one past the end",
    "STORE_BEFORE": "a store one before the start",
    "LOAD_PAST": "a discarded load one past the end",
    "LOAD_FAR": "a discarded load four past the end",
    "LOAD_BEFORE": "a discarded load one before the start",
    "LOCAL_PAST": "a store one past a local array",
    "UNSET_LOCAL": "local memory read unset",
    "UNSET_OUTPUT": "an output added to before it is set",
    "SKIPPED": "an output's last element skipped",
    "ONE_WRONG": "one element 0.1% off",
    "CLOBBERS": "a changed input",
    "RACE": "no barrier between warps",
    "RACE_IN_WARP": "no barrier within a warp",
}
ENTRY = """\
[[entry]]
name = "{fault}"
stress = true
[entry.kernel]
source = "planted.cl"
name = "planted"
options = "-DFAULT={fault}"
global = [128]
local = [128]
reference = "refs.py:planted"
args = [
  {{ name = "y", access = "out", shape = [{length}] }},
  {{ name = "x", access = "in", shape = [{length}] }},
  {{ name = "n", value = {length} }},
  {{ name = "zero", value = 0 }},
]
"""
REFERENCE = """\
import numpy as np

def planted(x):
    pairs = np.pad(np.abs(x), (0, 128 - len(x))).reshape(-1, 2).max(axis=1).repeat(2)
    return {"y": np.maximum(pairs, pairs[::-1])[: len(x)]}
"""
SIMULATION = f"""\
{PEER}/planted.cl
planted
128 1 1
128 1 1
<size={4 * LENGTH} noinit>
<size={4 * LENGTH} fill=1>
<size=4> {LENGTH}
<size=4> 0
"""


@cache
def initcheck_options() -> list[str]:
    """Those that make it watch shared memory too, which not every release can."""
    option = "--initcheck-address-space"
    return [option, "all"] if option in run("compute-sanitizer", "--help").stdout else []


def kernward(folder: Path, device: str) -> list[str]:
    """The primary finding for each fault. On a CPU some are Oclgrind's reports, since stress runs it."""
    done = run(sys.executable, "-m", "pytest", f"--kw-device={device}", "--kw-results=r.json", cwd=folder)
    assert done.returncode == 1, done.stdout + done.stderr
    results = {one["entry"]: one for one in json.loads((folder / "r.json").read_text())["results"]}
    assert all(one["outcome"] in ("passed", "failed") for one in results.values()), done.stdout
    assert not any(one["stress_missing"] for one in results.values()), done.stdout
    found = ([one for one in results[fault]["findings"] if not one["warning"]] for fault in FAULTS)
    return [own[0]["code"] if own else "-" for own in found]


def compute_sanitizer(folder: Path, fault: str) -> str:
    """Those of its tools that report. Only the first does where the kernel dies."""
    host = folder / fault
    flags = ["-arch=native", f"-I{PRELUDE}", f"-DFAULT={fault}", f"-DLENGTH={LENGTH}"]
    subprocess.run(["nvcc", *flags, PEER / "planted_host.cu", "-o", host], check=True)
    found = []
    for tool in ("memcheck", "racecheck", "initcheck", "synccheck"):
        options = initcheck_options() if tool == "initcheck" else []
        done = run("compute-sanitizer", f"--tool={tool}", *options, host)
        counts = re.search(r"SUMMARY: (\d+)", done.stdout)
        assert counts, done.stdout + done.stderr
        found += [tool] * (counts[1] != "0")
        if done.returncode:
            break
    return ", ".join(found) or "-"


def oclgrind(folder: Path, fault: str) -> str:
    """The first words of each kind of report."""
    checks = ("--data-races", "--uninitialized")
    done = run("oclgrind-kernel", *checks, "--build-options", f"-DFAULT={fault}", folder / "planted.sim")
    assert not done.returncode, done.stdout + done.stderr
    return ", ".join(dict.fromkeys(re.findall(r"^(\S+ \S+).*\n\tKernel:", done.stderr, re.MULTILINE))) or "-"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="+", metavar="device", help="as for --kw-device")
    devices = parser.parse_args().devices
    peers: dict[str, Callable[[Path, str], str]] = {
        "compute-sanitizer": compute_sanitizer,
        "oclgrind-kernel": oclgrind,
    }
    with project() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        (folder / "regressions").mkdir()
        shutil.copy(PEER / "planted.cl", folder / "regressions")
        entries = (ENTRY.format(fault=one, length=LENGTH) for one in FAULTS)
        (folder / "regressions/planted.toml").write_text("".join(entries))
        (folder / "regressions/refs.py").write_text(REFERENCE)
        (folder / "planted.sim").write_text(SIMULATION)
        columns = {"planted fault": list(FAULTS.values())}
        columns |= {f"Kernward, {device}": kernward(folder, device) for device in devices}
        for name in filter(shutil.which, peers):
            version = re.findall(r"\d+\.\d[\d.]*", run(name, "--version").stdout)[0]
            columns[f"{name} {version}"] = list(pool.map(partial(peers[name], folder), FAULTS))
    for row in (columns, ["---"] * len(columns), *zip(*columns.values(), strict=True)):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
