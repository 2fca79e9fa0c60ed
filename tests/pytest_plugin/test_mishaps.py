"""What other plugins, debuggers and terminals do to a run is survived and explained."""

import sys

import pytest

from kernward.reports.results_file import read_results

ENTRIES = r"""
    [[entry]]
    name = "fails-once"
    tags = ["flaky"]
    command = ["sh", "-c", "test -e tried || { touch tried; false; }"]

    [[entry]]
    name = "steady"
    tags = ["flaky"]
    command = "true"

    [[entry]]
    name = "colours"
    command = ["sh", "-c", 'printf "\033]0;title\007\033[31mred\033c\n"; false']

    [[entry]]
    name = "sleeps"
    command = "sleep 600"

    [[entry]]
    name = "stops"
    op = "gemm"
    args = "-m 2 -n 2 -k 2"
    solvers = ["Stopping"]
"""
SOLVER = """
    from kernward import Solver, hookimpl

    class Stopping(Solver):
        name, op = "Stopping", "gemm"

        def plan(self, request):
            breakpoint()
            return None

    @hookimpl
    def kernward_solvers():
        return [Stopping()]
"""
CONFTEST = """
    import pytest

    def pytest_itemcollected(item):
        if item.name == "sleeps":
            method = "thread" if hasattr(item.config, "workerinput") else "signal"
            item.add_marker(pytest.mark.timeout(0.5, method=method))
"""


@pytest.fixture(scope="module", params=["0", "1"])
def mishaps(module_project, request):
    project = module_project
    project.write("regressions/a.toml", ENTRIES)
    project.write("conftest.py", CONFTEST)
    project.env = {"KERNWARD_VERIFY_ON": "host"}
    project.plugin("stopping", SOLVER)
    (project.root / "regressions/tried").unlink(missing_ok=True)
    done = project.pytest("-n", request.param, "--kw-results=r.json")
    record = read_results(project.root / "r.json")
    assert (done.status, record.errors, len(record.results)) == (1, (), 5)
    return done, {result.entry: result for result in record.results}


def test_a_rerun_by_another_plugin_cannot_hide_a_failure(mishaps):
    done, results = mishaps
    assert " 4 failed, 1 passed, 1 rerun " in done.out
    assert (results["fails-once"].outcome, results["steady"].outcome) == ("failed", "passed")
    assert "--kw-reruns" in results["fails-once"].notes[0]


def test_escape_codes_do_not_reach_the_terminal(mishaps):
    done, results = mishaps
    assert "\x1b" not in done.out
    assert "| red\\x1bc" in done.out
    assert "\x1b[31m" in results["colours"].output


def test_pytest_timeout_is_explained(mishaps):
    done, results = mishaps
    finding = results["sleeps"].primary
    assert finding.code == "timeout"
    assert "pytest-timeout" in finding.message
    assert "the entry's `timeout`" in done.texts["sleeps"]


def test_a_breakpoint_gets_advice(mishaps):
    finding = mishaps[1]["stops"].primary
    assert finding.message == "Stopping.plan failed: it reached a breakpoint"
    assert "stopping.py:" in finding.place
    assert "no terminal" in finding.hint


def test_the_reproducing_command_has_the_plugins_and_settings(mishaps):
    assert mishaps[1]["stops"].reproduce.startswith(
        "KERNWARD_PLUGINS=stopping KERNWARD_VERIFY_ON=host pytest "
    )


@pytest.mark.parametrize("words", ["--help", "solvers --json"])
def test_a_full_stdout_gets_one_line(project, words):
    done = project.run("sh", "-c", f"{sys.executable} -m kernward {words} >/dev/full")
    assert (done.status, done.out) == (2, "kernward: cannot write the output: No space left on device\n")
