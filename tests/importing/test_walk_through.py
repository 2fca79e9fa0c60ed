"""The manual's ways to bring an existing suite, followed to the letter."""

import re
import sys
from pathlib import Path

SUITE = """\
cmake_minimum_required(VERSION 3.16)
project(scale C)
enable_testing()
add_executable(test_scale test_scale.c)
add_test(NAME small COMMAND test_scale 16)
set_tests_properties(small PROPERTIES FAIL_REGULAR_EXPRESSION "WRONG" TIMEOUT 20)
"""
PROGRAM = """\
#!/bin/sh
echo "$MIOPEN_DEBUG_FIND_ONLY_SOLVER $*" >> "$CALLS"
[ "$1" != "$BROKEN" ] || echo "FAILED: 0.5"
"""


def examples(page, heading):
    section = page.read_text().split(f"## {heading}")[1].split("\n## ")[0]
    return [
        re.findall(f"```{language}\n(.*?)```", section, re.DOTALL) for language in ("cmake", "sh", "toml")
    ]


def test_from_a_ctest_suite_to_a_green_run(project, checkout, tool):
    for name in ("cmake", "make", "gcc"):
        tool(name)
    _, (steps,), _ = examples(checkout / "docs/live-suites.md", "From a CTest suite")
    project.write("CMakeLists.txt", SUITE)
    project.write("test_scale.c", "int main(int argc, char **argv) { return argc != 2; }")
    project.env["PATH"] = f"{Path(sys.executable).parent}:{project.environment()['PATH']}"

    done = project.run("sh", "-ec", steps, env={"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": ""})
    assert (done.status, "1 passed" in done.out) == (0, True)
    assert (project.root / "regressions/ctest.toml").exists()


def test_from_a_cmake_block_to_a_green_run(project, checkout):
    (cmake,), (importing, running), (solvers, programs) = examples(
        checkout / "docs/importing.md", "From a MIOpen block"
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
