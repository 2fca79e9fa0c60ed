"""A sweep of 32 small cases under stress on the CPU, warm: without Oclgrind, and with it."""

import json
import shutil
import statistics
from pathlib import Path

from measuring import project, pytest

CASES, RUNS = 32, 3
FAULTS = Path(__file__).absolute().parent.parent / "regressions/faults"
ENTRY = """
[[entry]]
name = "less-last"
sweep = { rows = { from = 1, to = 60 } }
[entry.kernel]
source = "stress.cl"
name = "less_last"
global = [128]
local = [128]
reference = "stress.py:less_last"
args = [
  { name = "y", access = "out", shape = ["rows", 128] },
  { name = "x", access = "in", shape = ["rows", 128] },
  { name = "rows", value = "rows" },
  { name = "step", value = 0 },
]
"""
WITHOUT_OCLGRIND = """
from kernward.runner import stress

stress.Stress._simulator = "left out"
"""


def main() -> None:
    with project() as folder:
        shutil.copytree(FAULTS, folder / "regressions", ignore=shutil.ignore_patterns("*.toml"))
        for label, entry, conftest in (
            ("no stress", ENTRY.replace("sweep =", "stress = false\nsweep ="), ""),
            ("stress, Oclgrind aside (target: 10 s)", ENTRY, WITHOUT_OCLGRIND),
            ("stress with Oclgrind", ENTRY, ""),
        ):
            (folder / "regressions/sweep.toml").write_text(entry)
            (folder / "conftest.py").write_text(conftest)
            _, *runs = (pytest(folder, "--kw-device=cpu", "--kw-results=r.json") for _ in range(1 + RUNS))
            assert all(run.count("passed") == CASES for run in runs)
            results = json.loads((folder / "r.json").read_text())["results"]
            met = ", ".join(sorted({one for result in results for one in result["stress"]})) or "none"
            print(f"{label}: {statistics.median(run.seconds for run in runs):.1f} s; conditions met: {met}")


if __name__ == "__main__":
    main()
