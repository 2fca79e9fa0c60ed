"""How often the timing gate cries wolf, and how often it catches a kernel that is 10% slower.

    python benchmarks/timing_gate.py [--device gpu] [--small] [--keep FOLDER]

It times built-in solvers and three synthetic kernels twice, then the synthetic ones with a tenth more work,
and holds the runs against each other with `kernward compare` at its default threshold.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).with_suffix(".cl").absolute()
LONG_MS = 0.1
FEWEST_CASES, MOST_UNCLEAR, LEAST_CAUGHT = 100, 0.1, 0.9

# N, C, H and W, K, filter: from a few microseconds to about a millisecond on an H100.
CONVOLUTIONS = [
    (1, 8, 7, 8, 3),
    (4, 32, 14, 32, 1),
    (8, 64, 14, 64, 3),
    (128, 832, 7, 32, 1),
    (16, 192, 28, 64, 1),
    (8, 64, 56, 64, 3),
]
PRODUCTS = [16, 64, 200, 512, 1000, 1536]


def solver_entries(small: bool) -> str:
    convolutions = [
        f"conv -n {n} -c {c} -H {side} -W {side} -k {k} -y {window} -x {window}"
        for n, c, side, k, window in CONVOLUTIONS[: 1 if small else None]
    ]
    products = [f"-m {size} -n {size} -k {size}" for size in PRODUCTS[: 2 if small else None]]
    return "".join(
        f'[[entry]]\nname = "{op}"\nop = "{op}"\ntimed = true\ncases = {json.dumps(cases)}\n'
        for op, cases in (("conv", convolutions), ("gemm", products))
    )


def synthetic_entries(small: bool, tenths: int) -> str:
    items = 1 << (10 if small else 19)
    inputs = (1 << 16,) if small else (1 << 18, 1 << 22, 1 << 24)
    lengths = (2, 5) if small else (1, 2, 3, 5, 7, 10)
    return "".join(
        f"""
[[entry]]
name = "synthetic-{kernel}-{size}-{length}"
timed = true
[entry.kernel]
source = {json.dumps(str(SOURCE))}
name = "{kernel}"
global = [{items}]
local = [256]
args = [
  {{ name = "y", type = "float*", access = "out", size = {items} }},
  {{ name = "x", type = "float*", access = "in", size = {size} }},
  {{ name = "n", type = "int", value = {size} }},
  {{ name = "steps", type = "int", value = {length * tenths} }},
]
"""
        for kernel, size, length in itertools.product(
            ("arithmetic", "streaming", "exchange"), inputs, lengths
        )
    )


def run(folder: Path, name: str, entries: str, device: str) -> Path:
    (folder / "timed.toml").write_text(entries)
    results, started = folder / f"{name}.json", time.monotonic()
    words = ["-q", "-n", "auto", "-p", "no:cacheprovider", f"--rootdir={folder}", f"--kw-device={device}"]
    command = [sys.executable, "-m", "pytest", *words, f"--kw-results={results}", "timed.toml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout[-4000:] + done.stderr[-4000:])
    print(f"{name}: {time.monotonic() - started:.1f} s")
    return results


def changes(old: Path, new: Path) -> list[dict[str, Any]]:
    command = [sys.executable, "-m", "kernward", "compare", "--json", str(old), str(new)]
    timings: list[dict[str, Any]] = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)[
        "timings"
    ]
    return timings


def show(title: str, timings: list[dict[str, Any]], wanted: str) -> Counter[str]:
    counts = Counter(one["pace"] for one in timings)
    ratios, times = (sorted(one[key] for one in timings) for key in ("ratio", "old_ms"))
    print(f"{title}: {len(timings)} cases, {dict(counts)}")
    if timings:
        spread = ", ".join(f"{ratio - 1:+.1%}" for ratio in (ratios[0], ratios[len(ratios) // 2], ratios[-1]))
        print(f"  {times[0]:.4f} to {times[-1]:.4f} ms; least, median and most change: {spread}")
    for one in [one for one in timings if one["pace"] != wanted][:12]:
        interval = f"{one['low'] - 1:+.1%} to {one['high'] - 1:+.1%}"
        print(f"  {one['pace']}: {one['old_ms']:.4f} ms, {interval}, {one['id'].partition('::')[2]}")
    return counts


def measure(folder: Path, device: str, small: bool) -> bool:
    entries = solver_entries(small) + synthetic_entries(small, 10)
    first, second = (run(folder, name, entries, device) for name in ("first", "second"))
    slowed = run(folder, "slowed", synthetic_entries(small, 11), device)
    itself = show("against itself", changes(first, second), "same")
    long = show("10% slower", [one for one in changes(first, slowed) if one["old_ms"] > LONG_MS], "slower")
    targets = {
        f"at least {FEWEST_CASES} cases": itself.total() >= FEWEST_CASES,
        "none slower than itself": not itself["slower"],
        f"at most {MOST_UNCLEAR:.0%} unclear": itself["unclear"] <= MOST_UNCLEAR * itself.total(),
        f"{LEAST_CAUGHT:.0%} caught above {LONG_MS} ms": long["slower"] >= LEAST_CAUGHT * long.total() > 0,
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return all(targets.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--small", action="store_true", help="a few small cases, to try it on a CPU")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the results files here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        return int(not measure(folder, args.device, args.small))


if __name__ == "__main__":
    sys.exit(main())
