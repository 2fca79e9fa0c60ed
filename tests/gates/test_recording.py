import json
import subprocess
import sys
import time
import xml.etree.ElementTree as ET

import pytest

from kernward.reports.results_file import read_results
from kernward.reports.run_status import problems

ENTRY = """
[[entry]]
name = "{name}"
issue = "https://example.org/?a=1&b=<2>"
env = {{ OWN = "mine" }}
[entry.kernel]
source = "k.cl"
name = "one"
global = [1]
args = [{{ type = "int*", access = "out", size = 1, want = [{want}] }}]
"""
CONFTEST = """
import os, time, pytest

def pytest_collection_modifyitems(items):
    for item in items:
        if item.name == "marked":
            item.add_marker(pytest.mark.skip(reason="not today"))

def pytest_runtest_call(item):
    if item.name == "fatal":
        os._exit(1)
    if item.name == "endless":
        open("reached", "w").close()
        time.sleep(600)
"""


def write(project, *names):
    project.write("regressions/k.cl", "kernel void one(global int* y) { y[0] = 1; }")
    project.write("conftest.py", CONFTEST)
    entries = (ENTRY.format(name=name, want=1 + (name == "wrong")) for name in names)
    project.write("regressions/a.toml", "".join(entries))


def properties(project):
    return {
        case.get("name"): {one.get("name"): one.get("value") for one in case.iter("property")}
        for case in ET.parse(project.root / "junit.xml").iter("testcase")
    }


@pytest.mark.parametrize("workers", ["0", "1"])
def test_results_and_junit_describe_each_case(project, tool, cpu, workers):
    write(project, "right", "wrong", "marked", *["fatal"] * (workers == "1"))
    project.write("test_plain.py", "import os\ndef test_plain(): assert not os.environ['TOKEN']")
    git = tool("git"), "-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"
    for words in (["init"], ["add", "."], ["commit", "-m", "first"]):
        project.run(*git, *words)
    if workers == "1":
        project.write("regressions/k.cl", "kernel void one(global int* y) { *y = 1; }")
    project.pytest("-n", workers, "--kw-results=new/folder/r.json", env={"TOKEN": "the-machines-own"})

    path = project.root / "new/folder/r.json"
    record = read_results(path)
    assert list(path.parent.iterdir()) == [path]
    assert (record.commit, record.dirty) == (
        project.run(*git, "rev-parse", "HEAD").out.strip(),
        workers == "1",
    )
    assert (record.finished, record.stage, record.devices) == (True, "regression", (cpu.model,))
    outcomes = {one.entry: one.outcome for one in record.results}
    assert outcomes.pop("fatal", "failed") == "failed"
    assert outcomes == {"right": "passed", "wrong": "failed", "marked": "not-run"}
    assert sorted(record.selected) == sorted(one.id for one in record.results)
    assert record.errors == ("test_plain.py::test_plain failed: test_plain.py, line 2",)
    assert record.results[0].env == {"OWN": "mine"}
    assert "the-machines-own" not in path.read_text()

    found = properties(project)
    common = {"device": cpu.name, "driver": cpu.driver, "issue": "https://example.org/?a=1&b=<2>"}
    assert found["right"] == common | {"outcome": "passed"}
    assert found["wrong"] == common | {"outcome": "failed", "finding": "mismatch"}
    assert found["test_plain"] == {}
    assert workers == "0" or found["fatal"]["issue"] == common["issue"]


def test_a_killed_job_leaves_what_it_finished_and_does_not_merge(project):
    write(project, "right", "endless")
    words = [sys.executable, "-m", "pytest", "--kw-device=cpu", "--kw-results=r.json", "--kw-shard=1/1"]
    with subprocess.Popen(words, cwd=project.root, env=project.environment()) as job:
        while not (project.root / "reached").exists() and job.poll() is None:
            time.sleep(0.05)
        job.kill()
    record = json.loads((project.root / "r.json").read_text())
    assert (record["finished"], len(record["selected"])) == (False, 2)
    assert [(one["entry"], one["outcome"]) for one in record["results"]] == [("right", "passed")]
    merged = project.kernward("merge", "r.json")
    assert merged.status == 1
    assert "r.json: unfinished, with 1 case done" in merged.out
    kept = project.write("r.json.previous", "the baseline that the killed job replaced")
    again = project.pytest("--kw-baseline=r.json", "--kw-results=r.json", "-k", "right")
    assert (again.status, kept.read_text()) == (4, "the baseline that the killed job replaced")
    assert "did not finish; copy r.json.previous over it" in again.out


@pytest.mark.parametrize("words", [("--continue-on-collection-errors",), ("-n1",)])
def test_a_collection_error_is_recorded(project, words):
    write(project, "right")
    project.write("regressions/b.toml", "[[entry]]\nname = 'b'\nop = 'nonesuch'")
    project.pytest("--kw-check-only", "--kw-results=r.json", *words)
    found = problems(read_results(project.root / "r.json"), require_all=False)
    assert any("regressions/b.toml could not be collected" in line and "nonesuch" in line for line in found)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--kw-results=conftest.py/r.json", "-n1"], "--kw-results conftest.py/r.json: cannot write"),
        (["--kw-results=r.json", "--kw-html=r.json"], "the page would replace a results file"),
        (["--kw-baseline=absent.json"], "absent.json: no such file"),
        (["--kw-shard=0/2", "-n1"], "expected K/N"),
        (["--kw-threshold=-3"], "expected a percentage"),
        (["--kw-reruns=-1"], "expected 0 or more"),
    ],
)
def test_a_bad_option_is_refused_before_any_case_runs(project, words, message):
    write(project, "right")
    done = project.pytest(*words)
    assert (done.status, done.outcomes) == (4, {})
    assert message in done.out
    assert "Traceback" not in done.out
