import json
import threading

import pytest

from kernward.child.reservations import MemoryReservations
from kernward.runner.runner import Runner, RunOptions
from kernward.runner.timing import Baseline, TimingGate, measure
from kernward.runner.verdict import NO_BASELINE
from kernward.suite.cases import collect
from kernward.suite.plugins import load_registry

KERNELS = """
kernel void spin(global float* y, int steps) {
    float v = get_global_id(0);
    for (int step = 0; step < steps; ++step) v = v * 0.999f + 0.001f;
    y[get_global_id(0)] = v;
}

// Safe only from the given values: with any others, or with those that it left, it writes through null.
kernel void append(global int* count, global const int* step, ulong null) {
    if (count[0] != 7 || step[0] != 3) *(global volatile int*)null = 1;
    count[0] += step[0];
}
"""
SPIN = """
[[entry]]
name = "{name}"
timed = {timed}
{expect}
[entry.kernel]
source = "k.cl"
name = "spin"
global = [2]
args = [{{ type = "float*", access = "out", size = 2 {want} }}, {{ type = "int", value = {steps} }}]
"""
APPEND = """
[[entry]]
name = "append"
timed = true
[entry.kernel]
source = "k.cl"
name = "append"
global = [1]
args = [
  { type = "int*", access = "inout", data = [7], want = [10] },
  { type = "int*", access = "in", data = [3] },
  { type = "ulong", value = 0 },
]

[[entry]]
name = "product"
op = "gemm"
timed = true
args = "-m 3 -n 3 -k 3"
"""


def spin(name, steps=10, timed="true", want="", expect=""):
    return SPIN.format(name=name, steps=steps, timed=timed, want=want, expect=expect)


def by_entry(path):
    return {one["entry"]: one for one in json.loads(path.read_text())["results"]}


@pytest.fixture(scope="module")
def first(module_project):
    module_project.write("regressions/k.cl", KERNELS)
    others = spin("untimed", timed="false") + spin("wrong", want=", want = [5, 5]")
    module_project.write("regressions/a.toml", spin("spin", 2000) + others + APPEND)
    module_project.pytest("--kw-results=old.json")
    return by_entry(module_project.root / "old.json")


def test_only_timed_cases_that_pass_are_timed(first):
    assert {name for name, one in first.items() if one["timing"]} == {"spin", "append", "product"}
    timing = first["spin"]["timing"]
    assert 0 < timing["low"] < timing["ms"] < timing["high"]
    assert timing["samples"] >= len(timing["rounds"]) >= 5


def test_every_timed_run_starts_from_the_given_values(first):
    assert first["append"]["outcome"] == "passed"


def test_a_slower_kernel_fails_against_a_baseline_that_the_run_replaces(first, module_project):
    root = module_project.root
    (root / "both.json").write_text((root / "old.json").read_text())
    # So wide a margin holds on a machine under any load.
    module_project.write("regressions/a.toml", spin("spin", 4_000_000) + spin("wrong") + APPEND)
    words = "--kw-baseline=both.json", "--kw-results=both.json", "--kw-threshold=2000", "--kw-html=r.html"
    done = module_project.pytest(*words, "-n1", "--kw-reruns=1")
    assert done.status == 1
    assert [name for name, outcome in done.outcomes.items() if outcome != "passed"] == ["spin"]
    assert done.texts["spin"].startswith("[slow] slower than the baseline: +")
    comparison = json.loads((root / "both.json").read_text())["comparison"]
    assert [one["id"] for one in comparison["timings"] if one["pace"] == "slower"] == [first["spin"]["id"]]
    assert [one["id"] for one in comparison["weakened"]] == [first["wrong"]["id"]]
    assert [one["id"] for one in comparison["vanished"]] == [first["untimed"]["id"]]
    assert "slower than the baseline" in (root / "r.html").read_text()
    assert by_entry(root / "both.json.previous") == first
    compared = module_project.kernward("compare", "old.json", "both.json", "--threshold=2000")
    assert compared.status == 1
    assert compared.out.endswith("FAILED: 1 case got slower\n")


def test_a_baseline_from_another_device_fails_the_run(first, module_project):
    root = module_project.root
    (root / "other.json").write_text((root / "old.json").read_text().replace("PoCL", "Another"))
    done = module_project.pytest("--kw-baseline=other.json", "-k", "append")
    assert (done.status, done.outcomes) == (1, {"append": "passed"})
    assert "FAILED: --kw-baseline: nothing was compared" in done.out


def test_an_expected_slow_is_demanded_only_against_a_baseline(project, cpu):
    project.write("k.cl", KERNELS)
    registry, gate = load_registry(), TimingGate(id="spin")
    [case] = collect(project.write("a.toml", spin("spin", expect='expect = { finding = "slow" }')), registry)
    with Runner([cpu], registry, RunOptions(steps=(gate,))) as runner:
        alone = runner.run(case)
        gate.baseline = Baseline(timings={("spin", cpu.name, cpu.driver): alone.timing}, threshold=1e9)
        held = runner.run(case)
    assert (alone.outcome, alone.notes[-1]) == ("passed", NO_BASELINE)
    assert held.reason.startswith("the entry expects [slow]")


def test_timing_waits_until_the_device_is_free(project, cpu, monkeypatch):
    monkeypatch.setenv("KERNWARD_HOME", str(project.root / "home"))
    project.write("k.cl", KERNELS)
    registry, timings = load_registry(), []
    [case] = collect(project.write("a.toml", spin("spin")), registry)
    with Runner([cpu], registry) as runner:
        measure(runner, case, cpu)
        timer = threading.Thread(target=lambda: timings.append(measure(runner, case, cpu)))
        with MemoryReservations(cpu).hold(1, pytest.fail):
            timer.start()
            timer.join(1.5)
            assert not timings
        timer.join()
    assert timings
