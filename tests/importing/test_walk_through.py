"""docs/existing-suites.md, followed to the letter."""

import re
import sys
from pathlib import Path

PROGRAM = """\
#!/bin/sh
echo "$MIOPEN_DEBUG_FIND_ONLY_SOLVER $*" >> "$CALLS"
[ "$1" != "$BROKEN" ] || echo "FAILED: 0.5"
"""


def test_from_a_cmake_block_to_a_green_run(project, checkout):
    page = (checkout / "docs/existing-suites.md").read_text()
    (cmake,), (importing, running), (solvers, programs) = (
        re.findall(f"```{language}\n(.*?)```", page, re.DOTALL) for language in ("cmake", "sh", "toml")
    )
    project.write("tests.cmake", cmake)
    project.write("build/bin/test_conv2d", PROGRAM).chmod(0o755)
    project.env |= {
        "PATH": f"{Path(sys.executable).parent}:{project.environment()['PATH']}",
        "CALLS": str(project.root / "calls"),
    }

    assert project.run("sh", "-ec", importing).status == 0
    assert (project.root / "regressions/solvers.toml").read_text() == solvers
    assert (project.root / "regressions/programs.toml").read_text() == programs

    checked, ran = (project.pytest(*line.split()[1:]) for line in running.splitlines())
    assert (checked.status, ran.status) == (0, 0)
    assert sum(outcome == "passed" for name, outcome in ran.outcomes.items() if "-wrw-" in name) >= 4
    calls = (project.root / "calls").read_text().splitlines()
    assert sorted(call.split()[1] for call in calls) == ["--float", "--float", "--half", "--half"]
    assert all(call.startswith("ConvAsmWrW1x1 ") for call in calls)

    broken = project.pytest("regressions/programs.toml", env={"BROKEN": "--half"})
    assert sorted(broken.outcomes.values()) == ["failed", "failed", "passed", "passed"]
