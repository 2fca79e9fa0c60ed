"""Stress, on the twins of regressions/faults/stress.toml."""

import json
from dataclasses import replace

import pytest

from kernward.model.results import Condition
from kernward.runner import stress
from kernward.runner.runner import Runner, RunOptions
from kernward.runner.sanitizer import read_reports
from kernward.suite.cases import collect

RIGHT = [
    "neighbours",
    "aligned-vectors",
    "largest",
    "less-last",
    "waits-for-all",
    "compare-and-swap",
    "excused",
]


@pytest.fixture(scope="module")
def cases(checkout, registry):
    return {case.name: case for case in collect(checkout / "regressions/faults/stress.toml", registry)}


def changed(case, **keys):
    return replace(case, entry=replace(case.entry, **keys))


@pytest.fixture(scope="module")
def on_cpu(cpu, registry, tool):
    tool("oclgrind")
    with Runner([cpu], registry) as runner:
        yield runner


@pytest.fixture(scope="module", params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def runner(request, registry):
    if request.param == "cpu":
        yield request.getfixturevalue("on_cpu")
    else:
        with Runner([request.getfixturevalue("gpu")], registry) as runner:
            yield runner


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_kernel_notices_nothing(runner, cases, name):
    result = runner.run(cases[name])
    assert (result.outcome, result.findings, result.stress_missing) == ("passed", (), {})
    assert result.stress == stress.conditions_of(runner.devices[0])


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("load-past-the-end", "out-of-bounds", "neighbours reaches past the end of x"),
        ("load-before-the-start", "out-of-bounds", "neighbours reaches before the start of x"),
        ("unset-tail", "uninitialised", "with huge numbers in local memory"),
        ("replaced-early", "race", ""),
    ],
)
def test_a_fault_is_found(runner, cases, name, code, words):
    finding = runner.run(cases[name]).primary
    assert (finding.code, words in finding.message) == (code, True), finding
    assert "stress.cl" in finding.place


@pytest.mark.parametrize("name", ["load-past-the-end", "unset-tail"])
def test_the_option_serves_the_entries_that_do_not_say(on_cpu, cases, monkeypatch, name):
    def outcome(key):
        return on_cpu.run(changed(cases[name], stress=key, expect=())).outcome

    assert outcome(None) == "passed"
    monkeypatch.setattr(on_cpu, "options", RunOptions(stress=True))
    assert (outcome(None), outcome(False)) == ("failed", "passed")


def test_a_race_takes_the_place_of_its_effects(on_cpu, cases, run_entries):
    assert on_cpu.run(cases["divergent-barrier"]).outcome == "expected"
    # PoCL takes every work-item through a barrier that the first one reaches, or hangs.
    source = """
        __kernel void early(__global int* y, int n) {
            int i = get_local_id(0);
            if (i >= n) return;
            barrier(CLK_GLOBAL_MEM_FENCE);
            y[i] = 1;
        }
    """
    entry = """
        [[entry]]
        name = "it"
        stress = true
        timeout = 10
        [entry.kernel]
        source = "a.cl"
        name = "early"
        global = [128]
        local = [128]
        args = [{ type = "int*", access = "out", size = 100 }, { value = 100 }]
    """
    result = run_entries(entry, {"a.cl": source}, on_cpu)["it"]
    assert "divergence detected (barrier)" in result.primary.message
    assert result.notes[-1].startswith(("it also gave [out-of-bounds]", "it also gave [timeout]"))


def test_only_the_loop_of_a_compare_and_swap_is_excused(on_cpu, cases):
    result = on_cpu.run(cases["read-before-the-sum-ends"])
    assert [one.message.rpartition(": ")[2] for one in result.findings] == [
        "if (i == GROUP - 1) y[0] = as_float(total);"
    ]
    assert "was excused" in result.notes[0]
    assert on_cpu.run(changed(cases["excused"], benign_races=())).primary.code == "race"


@pytest.mark.parametrize("name", ["replaced-early", "unset-tail"])
def test_an_expected_finding_is_due_only_where_it_could_be_seen(on_cpu, cases, name):
    fixed = changed(cases["largest"], expect=cases[name].entry.expect)
    assert "there was no finding" in on_cpu.run(fixed).reason
    assert on_cpu.run(changed(fixed, stress=False)).outcome == "passed"


def test_an_output_with_no_reference_must_not_follow_the_poison(on_cpu, run_entries, checkout):
    entry = f"""
        [[entry]]
        name = "it"
        stress = true
        [entry.kernel]
        source = "{checkout}/regressions/faults/stress.cl"
        name = "largest"
        options = "-DFAULT"
        global = [128]
        local = [128]
        args = [{{ access = "out", size = 1 }}, {{ access = "in", size = 9 }}, {{ value = 9 }}, {{value = 0}}]
    """
    assert run_entries(entry, runner=on_cpu)["it"].primary.code == "uninitialised"
    assert run_entries(entry.replace("FAULT", "RIGHT"), runner=on_cpu)["it"].outcome == "passed"


def test_a_condition_that_shows_nothing_is_named_and_not_claimed(project):
    project.write("regressions/a.toml", '[[entry]]\nname = "a"\nop = "gemm"\nargs = "-m 64 -n 64 -k 512"')
    blind = """
        import sys

        if "kernward.child" in sys.orig_argv:
            from kernward.runtimes.opencl import fences

            fences._PROT_NONE = 3
    """
    project.write("site/sitecustomize.py", blind)
    done = project.pytest(
        "--kw-stress", "--kw-results=r.json", env={"PYTHONPATH": str(project.root / "site")}
    )
    assert done.status == 0
    assert "stress went without fences: the self-test's planted fault went unseen" in done.out
    for result in json.loads((project.root / "r.json").read_text())["results"]:
        assert result["stress"] == [Condition.POISON]
        assert set(result["stress_missing"]) == {"fences", "oclgrind"}


def test_the_smallest_cases_of_each_build_go_to_oclgrind(project, checkout, registry):
    entry = f"""
        [[entry]]
        name = "copy"
        sweep = {{ n = {{ from = 1, to = 100000 }}, D = [1, 2] }}
        [entry.kernel]
        source = "{checkout}/regressions/faults/stress.cl"
        name = "any_winner"
        options = "-DD={{D}}"
        global = [1]
        args = [{{ type = "float*", access = "out", size = "n" }}]
    """
    every = collect(project.write("a.toml", entry), registry)
    for build in (1, 2):
        own = [case for case in every if case.entry.kernel.swept["D"] == build]
        chosen = sorted(case.cost for case in own if case.smallest)
        assert chosen[0] == min(case.cost for case in own) < chosen[-1] <= 8192
        assert len(chosen) == 2


def test_a_long_sum_is_not_small_however_few_its_outputs(project, registry, run_entries, tool):
    tool("oclgrind")
    entry = '[[entry]]\nname = "e"\nop = "gemm"\nstress = true\ncases = ["-m 3 -n 2 -k 5003", OTHERS]'
    lines = entry.replace("OTHERS", '"-m 1 -n 1 -k 1", "-m 9 -n 9 -k 9"')
    assert {
        case.problem.k for case in collect(project.write("a.toml", lines), registry) if case.smallest
    } == {1, 9}
    (alone,) = run_entries(entry.replace("OTHERS", "")).values()
    assert alone.outcome == "passed"
    assert "2,048 terms" in alone.stress_missing[Condition.OCLGRIND]


def test_the_sanitizer_hears_every_report(project, tool):
    tool("oclgrind")
    source = """
        __kernel void diverges(__global int* y) { if (get_local_id(0)) barrier(CLK_LOCAL_MEM_FENCE); }
        __kernel void races(__global int* y) { y[0] = get_local_id(0); }
        __kernel void hangs(__global volatile int* y) { while (y[1] != 1) y[0] = y[2]; }
    """
    entries = "".join(
        f"""
        [[entry]]
        name = "{name}"
        timeout = 2
        [entry.kernel]
        source = "a.cl"
        name = "{name}"
        global = [{size}]
        local = [4]
        args = [{{ type = "int*", access = "inout", data = [0, 0] }}]
        """
        for name, size in (("diverges", 400), ("races", 4), ("hangs", 4))
    )
    project.write("regressions/a.cl", source)
    project.write("regressions/a.toml", entries)
    texts = project.pytest("--kw-sanitize").texts
    assert texts["diverges"].startswith("[race] diverges: work-group divergence")
    assert texts["races"].startswith("[race] races: write-write data race")
    assert texts["hangs"].startswith("[out-of-bounds] hangs: invalid read")
    assert "it also gave [timeout]" in texts["hangs"]


def test_reports_of_unknown_kinds_count_and_printing_does_not():
    printed = "a table\n\t1\t2\n\nOCLGRIND FATAL ERROR (a.cpp:1)\nNo such builtin\n\tKernel:   k\n"
    assert [one.message for one in read_reports(printed, {}).findings] == ["k: no such builtin"]
