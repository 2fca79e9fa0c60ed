"""Each check of the kit fails on the bug that it is there for, and passes a right solver."""

import re
from pathlib import Path

import pytest

from kernward.reports.results_file import read_results

FAILING = {
    ("PastATile", "shapes"): r"\[unwritten\]",
    ("OneColumn", "shapes"): r'\[mismatch\].*args = "1 1"',
    ("PrimeRows", "shapes"): r'\[mismatch\].*args = "13 ',
    ("Overrun", "shapes"): r"\[out-of-bounds\] 1 element written past the end of y",
    ("Short", "shapes"): r"\[buffer-size\].*workspace has 3 bytes",
    ("ShortUndeclared", "shapes"): r"\[out-of-bounds\].*past the end of workspace",
    ("NeverPassed", "shapes"): r"\[buffer-size\].*64 bytes of workspace, and no launch is given it",
    ("NeverWritten", "shapes"): r"\[buffer-size\].*of spare, and nothing writes to it",
    ("Greedy", "shapes"): r"\[buffer-size\].*of workspace, and at most [\d,]+ are written",
    ("GreedyAndCleared", "shapes"): r"\[buffer-size\].*declared extents end at byte",
    ("BadValue", "tunables"): r"\[mismatch\].*params = \{ group = 32 \}",
    ("DeadTunable", "tunables"): r"the tunable group has no effect",
    ("Counting", "plans"): r"not repeatable: plan.steps\[0\].global_size\[0\] was \d+, and then \d+",
    ("Hashing", "plans"): r"not repeatable: plan.workspace was",
    ("Exiting", "plans"): r"\[crash\] the process exited with status 3",
    ("Overflowing", "indices"): r"\[arg-range\].*check_only = true",
    ("Unsigned", "indices"): r"\[arg-range\].*more than the kernel's int indices reach",
    ("Nowhere", "shapes"): r"applies to none of \d+ edge shapes.*it is never in the mood",
    ("Raising", "shapes"): r"\[solver-error\] Raising.why_not raised ZeroDivisionError",
    ("Elsewhere", "shapes"): r"nothing ran for Elsewhere.*needs gfx908",
    ("Edgeless", "shapes"): r"edgeless.edge_cases gives no problems",
    ("Lossy", "shapes"): r"lossy.format gives '1 1' for Grid.*columns=2\), and parse reads that as",
    ("Unreadable", "shapes"): r"unreadable.format gives '\?'.*expected rows and columns",
    ("ZerosFor3x3", "shapes"): r"\[mismatch\].*-y 3 -x 3",
    ("SmallInputs", "shapes"): r'\[mismatch\].*inputs = "(large|offset)"',
    ("Declining", "shapes"): r"the line '-y 5' is declined by Only3x3: it is for 3x3",
    ("Rihgt", "shapes"): r"unknown solver 'Rihgt'; did you mean 'Right'\?",
}
PASSING = [
    *(("Right", check) for check in ("shapes", "tunables", "plans", "indices")),
    ("BadValue", "shapes"),
    ("Only3x3", "shapes"),
    ("Fixed", "shapes"),
    ("Stressed", "shapes"),
    ("Elsewhere", "indices"),
]
OTHERS = [("Untunable", "tunables"), ("TileNotGiven", "shapes")]
OWN_ARGUMENTS = {
    "ZerosFor3x3": '"ZerosFor3x3", stress=False',
    "Only3x3": '"Only3x3", problems=12, stress=False',
    "Fixed": '"ZerosFor3x3", problems=4, stress=False, inputs="ties", args="-y 2 -x 2", cases=["-n 1 -k 77"]',
    "Declining": '"Only3x3", args="-F 1", cases="-y 5"',
    "Stressed": '"Right", problems=5',
    "Lossy": '"Lossy"',
}


def item(solver, check):
    return f"test_{solver}[{check}]"


def run(project, chosen, *options, env=None):
    return project.pytest(*(f"test_kit.py::{item(*pair)}" for pair in chosen), *options, env=env)


@pytest.fixture(scope="module")
def kit(module_project):
    here = Path(__file__).parent
    module_project.plugin("planted", (here / "planted.py").read_text())
    module_project.write("plugins/planted.cl", (here / "planted.cl").read_text())
    lines = [
        "from kernward.testing import conformance",
        'test_TileNotGiven = conformance("PastATile", stress=False)',
        *(f"test_{name} = conformance({arguments})" for name, arguments in OWN_ARGUMENTS.items()),
        *{
            f'test_{name} = conformance("{name}", tiles=[48], problems=40, stress=False)'
            for name, _ in [*FAILING, *PASSING, OTHERS[0]]
            if name not in OWN_ARGUMENTS
        },
    ]
    module_project.write("test_kit.py", "\n".join(lines))
    return module_project


@pytest.fixture(scope="module")
def finished(kit):
    return run(kit, [*FAILING, *PASSING, *OTHERS], "-rP", "--kw-results=all.json")


def test_each_planted_bug_is_found_and_named(finished):
    missed = {
        pair: finished.texts[item(*pair)]
        for pair, pattern in FAILING.items()
        if finished.outcomes[item(*pair)] != "failed"
        or not re.search(pattern, finished.texts[item(*pair)], re.DOTALL)
    }
    assert not missed
    assert "harness/kernward" not in "".join(finished.texts[item(*pair)] for pair in FAILING)

    assert {finished.outcomes[item(*pair)] for pair in PASSING} == {"passed"}
    assert re.search(r"Right on .*: \d\d+ passed, 0 checked only\n", finished.out)
    assert finished.outcomes[item("Untunable", "tunables")] == "skipped"
    # It is the tile that leads the kit to 49 columns.
    assert finished.outcomes[item("TileNotGiven", "shapes")] == "passed"


def test_what_was_covered_is_printed(finished):
    covered = finished.out.partition("shapes covered")[2]
    assert re.search(r"Only3x3 on .*: 12 passed.*\n(  .*\n)*  filter: 3x3\n(  .*\n)*  strides: 1x1", covered)
    assert re.search(r"  inputs: plain 1, large 1, tiny 1, offset 1, ties 1\n  stress: fences 5", covered)


def test_the_results_file_has_each_case_with_the_authors_flags_and_lines(kit, finished):
    record = read_results(kit.root / "all.json")
    assert sorted(record.selected) == sorted(result.id for result in record.results)
    fixed = [result for result in record.results if result.entry == item("Fixed", "shapes")]
    assert {(result.outcome, result.family, result.verified) for result in fixed} == {
        ("passed", "ties", True)
    }
    assert ["-y 2 -x 2" in result.problem for result in fixed] == [True] * 5
    assert sum("-k 77" in result.problem for result in fixed) == 1
    wasteful = next(result for result in record.results if result.solver == "NeverPassed")
    assert (wasteful.outcome, wasteful.primary.code) == ("failed", "buffer-size")


def test_a_pasted_entry_fails_in_the_same_words(kit, finished):
    chosen = [("PrimeRows", "shapes"), ("BadValue", "tunables"), ("Overflowing", "indices")]
    texts = [finished.texts[item(*pair)] for pair in chosen]
    kit.write("pasted.toml", "\n\n".join(text.split("\n\n")[1] for text in texts))
    pasted = kit.pytest("pasted.toml")
    assert list(pasted.outcomes.values()) == ["failed"] * 3
    for text, again in zip(texts, pasted.texts.values(), strict=True):
        assert again.partition("\n  reproduce:")[0] == text.partition("\nTo keep")[0]


def test_the_device_option_is_obeyed(kit):
    finished = run(kit, [("Right", "shapes")], "--kw-device=no such card")
    assert finished.status != 0
    assert "no device matches 'no such card'" in finished.out


def test_check_only_launches_nothing_and_other_solvers_can_be_left_out(kit):
    names = ["Overrun", "Elsewhere", "Short", "NeverPassed", "Right"]
    chosen = [(name, "shapes") for name in names]
    finished = run(kit, chosen, "--kw-check-only", f"--kw-solver={','.join(names[:-1])}")
    outcomes = [finished.outcomes[item(*pair)] for pair in chosen]
    assert outcomes == ["passed", "passed", "failed", "failed", "skipped"]


def test_the_results_file_has_a_failures_finding(kit):
    run(kit, [("OneColumn", "shapes")], "--kw-results=kit.json", "-n1")
    assert "test_OneColumn[shapes] failed: [mismatch]" in (kit.root / "kit.json").read_text()
    assert read_results(kit.root / "kit.json").results[0].primary.code == "mismatch"
