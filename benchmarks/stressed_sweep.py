"""A sweep of 32 small cases with stress, warm, on PoCL: whole runs of pytest, without Oclgrind and with."""

import json
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any

from measuring import project, pytest

CASES, RUNS = 32, 5
HERE = Path(__file__).absolute().parent
ON_EVERY_CASE = {"fences", "poisoned-local-memory"}


def pytest_runtest_setup(item: Any) -> None:
    """Loaded as a plugin, this module leaves Oclgrind out: it takes only the cases marked smallest."""
    item.case = replace(item.case, smallest=False)


def main() -> None:
    words = [str(HERE.parent / "regressions/sweeps/rows.toml"), "-k", "rms-norm", "--kw-device=cpu"]
    words += ["--kw-results=results.json", "-pno:cacheprovider"]
    sides = {"without Oclgrind (target: 10 s)": [f"-p{Path(__file__).stem}"], "with Oclgrind": []}
    with project() as folder:
        for label, plugin in sides.items():
            _, *warm = (
                pytest(folder, *words, *plugin, env={"PYTHONPATH": str(HERE)}) for _ in range(RUNS + 1)
            )
            met = [set(one["stress"]) for one in json.loads((folder / "results.json").read_text())["results"]]
            simulated = sum("oclgrind" in conditions for conditions in met)
            assert all(run.count("passed") == CASES for run in warm)
            assert all(conditions >= ON_EVERY_CASE for conditions in met)
            assert bool(simulated) != bool(plugin)
            low, *_, high = seconds = sorted(run.seconds for run in warm)
            print(f"{label}: {statistics.median(seconds):.2f} s, from {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    main()
