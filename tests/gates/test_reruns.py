import json

import pytest

# The reference notes each process with the inputs that it first got, and is wrong in the first few.
# Later calls in a process only derive the bound.
REFERENCES = """
import os
from pathlib import Path

def wrong_at_first(name, times):
    def reference(x):
        log = Path(__file__).with_name(f"{name}.log")
        if not log.exists() or str(os.getpid()) not in log.read_text().split():
            with log.open("a") as stream:
                print(os.getpid(), x.tobytes().hex(), file=stream)
        early = len(log.read_text().splitlines()) <= times
        if early and name == "crashing":
            os.abort()
        return {"y": x + early}
    return reference

twice = wrong_at_first("twice", 2)
tolerated = wrong_at_first("tolerated", 1)
crashing = wrong_at_first("crashing", 1)
steady = wrong_at_first("steady", 99)
known = wrong_at_first("known", 1)
"""
ENTRY = """
[[entry]]
name = "{name}"
{keys}
[entry.kernel]
source = "copy.cl"
name = "copy"
reference = "refs.py:{reference}"
global = [4]
args = [
  {{ name = "y", type = "float*", access = "out", size = 4 }},
  {{ name = "x", type = "float*", access = "in", size = 4 }},
  {more}
]
"""


@pytest.fixture(scope="module")
def results(module_project):
    keys = {
        "twice": "timed = true",
        "tolerated": 'expect = { finding = "flaky" }',
        "crashing": "",
        "steady": "",
        "known": 'expect = { finding = "mismatch" }',
    }
    entries = [ENTRY.format(name=name, reference=name, keys=text, more="") for name, text in keys.items()]
    entries.append(
        ENTRY.format(name="contract", reference="known", keys="", more='{ type = "int", value = 1 }')
    )
    module_project.write("regressions/a.toml", "".join(entries))
    module_project.write("regressions/refs.py", REFERENCES)
    module_project.write(
        "regressions/copy.cl",
        "kernel void copy(global float* y, global const float* x) { int i = get_global_id(0); y[i] = x[i]; }",
    )
    done = module_project.pytest("--kw-reruns=2", "--kw-results=r.json")
    assert done.status == 1
    record = json.loads((module_project.root / "r.json").read_text())
    return {one["entry"]: one | {"text": done.texts[one["entry"]]} for one in record["results"]}


def attempts(project, name):
    return [line.split() for line in (project.root / f"regressions/{name}.log").read_text().splitlines()]


def codes(result):
    return [finding["code"] for finding in result["findings"]]


def test_a_pass_on_a_rerun_fails_as_flaky_and_shows_the_first_failure(results):
    result = results["twice"]
    assert (result["outcome"], codes(result), result["timing"]) == ("failed", ["flaky"], None)
    assert result["text"].startswith("[flaky] rerun 2 of 2 passed, after [mismatch]")
    assert "after [crash]" in results["crashing"]["text"]


def test_each_rerun_has_a_new_process_and_the_same_inputs(results, module_project):
    processes, inputs = zip(*attempts(module_project, "twice"), strict=True)
    assert (len(set(processes)), len(set(inputs))) == (3, 1)


def test_an_entry_may_expect_to_be_flaky(results):
    assert (results["tolerated"]["outcome"], codes(results["tolerated"])) == ("expected", ["flaky"])


def test_a_steady_failure_keeps_its_finding(results, module_project):
    assert codes(results["steady"]) == ["mismatch"]
    assert results["steady"]["notes"] == ["it failed again in 2 reruns (mismatch)"]
    assert len(attempts(module_project, "steady")) == 3


def test_expected_failures_and_contract_findings_are_not_rerun(results, module_project):
    assert results["known"]["outcome"] == "expected"
    assert len(attempts(module_project, "known")) == 1
    assert (codes(results["contract"]), results["contract"]["notes"]) == (["arg-count"], [])


def test_a_reference_that_does_not_repeat_gets_no_derived_bound(run_entries):
    files = {
        "copy.cl": "kernel void copy(global float* y, global const float* x) { y[0] = x[0]; }",
        "refs.py": "import numpy as np\n\ndef noisy(x): return x + 1 + np.random.default_rng().random()",
    }
    text = ENTRY.format(name="noisy", reference="noisy", keys="", more="").replace("4", "1")
    assert [finding.code for finding in run_entries(text, files)["noisy"].findings] == ["mismatch"]
