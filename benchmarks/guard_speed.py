"""`kernward trace --guard` against compute-sanitizer's memcheck: their speed, and the faults that each finds.

python benchmarks/guard_speed.py

It needs an NVIDIA GPU, nvcc, compute-sanitizer, PyTorch, torchvision and Triton. It exits 1 if guarding is
under 15 times faster, if it changes a result, or if plain tracing adds 10 microseconds to a launch.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import run

PROGRAMS = Path(__file__).parents[1] / "tests/tracing"
FRAMEWORKS = [sys.executable, str(PROGRAMS / "frameworks.py")]
TRACE = [sys.executable, "-m", "kernward", "trace", "--json"]
# Without this, memcheck sees one large allocation and none of the tensors in it. Guarding sets it too.
MEMCHECK = ["env", "PYTORCH_NO_CUDA_MEMORY_CACHING=1", "compute-sanitizer", "--error-exitcode=9"]
FAULTS = (
    "none store-past store-before short-workspace load-past load-just-past unset-output copy-past freed "
    "shared-past race"
)
SPEED_UP, MICROSECONDS = 15, 10


def printed(*words: str) -> list[str]:
    """The words of the program's line that begins with a time. The run must be clean."""
    done = run(*words)
    assert not done.returncode, done.stdout + done.stderr
    lines = (done.stdout + done.stderr).splitlines()
    return next(line for line in lines if line[:1].isdigit()).split()


def speeds() -> bool:
    print("| | bare | guarded | memcheck | memcheck over guarded | same results |\n|---|---|---|---|---|---|")
    met = True
    for name in ("product", "resnet"):
        runs = [printed(*tool, *FRAMEWORKS, name) for tool in ([], [*TRACE, "--guard"], MEMCHECK)]
        bare, guarded, memcheck = (float(one[0]) for one in runs)
        same = runs[0][1] == runs[1][1]
        times = f"{bare:.2f} ms | {guarded:.2f} ms | {memcheck:.1f} ms"
        print(f"| {name} | {times} | {memcheck / guarded:.1f} | {same} |")
        met &= same and memcheck >= SPEED_UP * guarded
    return met


def overhead(host: str) -> bool:
    rounds = [[float(printed(*tool, host, "timed")[0]) for tool in ([], TRACE)] for _ in range(3)]
    bare, traced = map(statistics.median, zip(*rounds, strict=True))
    print(f"\na launch takes {bare:.2f} us, and {traced:.2f} us traced: {traced - bare:+.2f}")
    return traced - bare < MICROSECONDS


def row(name: str, words: list[str]) -> str:
    findings = json.loads(run(*TRACE, "--guard", *words).stdout)["findings"]
    guard = next((one["code"] for one in findings if not one.get("warning")), "-")
    memcheck = "found" if run(*MEMCHECK, *words).returncode == 9 else "-"
    return f"| {name} | {'fails' if run(*words).returncode else '-'} | {guard} | {memcheck} |"


def faults(host: str) -> None:
    print("\n| fault | the program alone | guard | memcheck |\n|---|---|---|---|")
    programs = {"Triton, unmasked load": [*FRAMEWORKS, "unmasked"]} | {
        one: [host, one] for one in FAULTS.split()
    }
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        print(*pool.map(row, programs, programs.values()), sep="\n")


def main() -> int:
    print(run("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").stdout)
    with tempfile.TemporaryDirectory() as folder:
        host = f"{folder}/planted"
        subprocess.run(["nvcc", "-arch=native", PROGRAMS / "planted.cu", "-o", host, "-lcuda"], check=True)
        met = speeds() & overhead(host)
        faults(host)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
