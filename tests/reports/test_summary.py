"""The terminal's summary, and the folding of pytest's own sections."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from kernward.model.findings import Code, Finding
from kernward.model.results import Outcome, Result, RunRecord
from kernward.reports.run_status import shortfall
from kernward.reports.summary import summary_lines

TABLE_ROW = "ho_padded = (int) 7"


def result(name, outcome=Outcome.PASSED, **fields):
    known = {"device": "H100", "driver": "580", "verified": True, "reproduce": f"pytest a.toml::{name}"}
    return Result(id=f"a.toml::{name}", outcome=outcome, **{**known, **fields})


def wrong(name, kernel="k", message="y is wrong"):
    finding = Finding(code=Code.MISMATCH, message=message, kernel=kernel, subject="y")
    return result(name, Outcome.FAILED, solver="Direct", findings=(finding,))


def test_one_bad_kernel_in_300_cases_is_one_entry():
    assert list(summary_lines([result("ok"), *(wrong(f"c{number}") for number in range(300))])) == [
        "H100 (580): 1 passed, 300 failed",
        "failed (300 cases): [mismatch] y is wrong",
        "  kernel: k",
        "  solver: Direct",
        "  first: a.toml::c0",
        "  reproduce: pytest a.toml::c0",
    ]


def test_every_cause_is_named_and_verbose_gives_every_command():
    results = [wrong(f"c{number}", f"k{number}") for number in range(25)]
    brief, whole = ("\n".join(summary_lines(results, everything)) for everything in (False, True))
    assert (brief.count("failed (1 case)"), brief.count("reproduce:")) == (25, 10)
    assert whole.count("reproduce:") == 25


def test_many_reasons_not_to_run_are_cut_short():
    results = [result(f"c{size}", Outcome.NOT_RUN, reason=f"too large: {size} GiB") for size in range(100)]
    assert list(summary_lines(results))[-1] == "not run (90): for 90 other reasons; -v lists them all"
    assert "  a.toml::c99" in summary_lines(results, everything=True)


def test_warnings_come_before_notes_and_are_counted():
    warning = Finding(code=Code.ARG_TYPE, message="odd", warning=True)
    noted = [result(f"c{number}", notes=("validation is off",), verified=False) for number in range(40)]
    assert list(summary_lines([*noted, result("w", findings=(warning,))])) == [
        "H100 (580): 41 passed (40 without a comparison)",
        "warning (arg-type): odd",
        "note: validation is off (40 cases)",
    ]


def test_a_message_cannot_repaint_the_terminal():
    assert "failed (1 case): [mismatch] a\\rb" in summary_lines([wrong("c", message="\x1b[2Ja\rb")])


def test_shortfall():
    def of(*results, require_all=False, may_idle=False):
        return shortfall(RunRecord(results=results), require_all, may_idle)

    skipped = result("c", Outcome.NOT_RUN)
    assert "nothing was tested" in of(skipped)
    assert of(skipped, may_idle=True) is of(skipped, result("d")) is None
    assert of(skipped, result("d"), require_all=True) == "1 case ran on no device: a.toml::c"
    assert "ran on no device" in of(skipped, require_all=True, may_idle=True)
    assert of(skipped, replace(skipped, outcome=Outcome.PASSED), require_all=True) is None
    assert of(replace(skipped, check_only=True), result("d"), require_all=True) is None


@pytest.fixture(scope="module")
def planted(module_project):
    shutil.copytree(Path(__file__).with_name("planted"), module_project.root, dirs_exist_ok=True)
    module_project.env = {"PYTHONPATH": str(module_project.root), "KERNWARD_PLUGINS": "planted_solvers"}
    module_project.write("test_plain.py", "def test_plain():\n    assert 1 + 1 == 3, 'an ordinary failure'\n")
    module_project.write(
        "conftest.py",
        f"""
        def pytest_terminal_summary(terminalreporter):
            whole = sum({TABLE_ROW!r} in one.longreprtext for one in terminalreporter.stats["failed"])
            terminalreporter.line(f"another plugin sees {{whole}} tables")
        """,
    )
    return module_project


def test_pytest_shows_three_of_a_cause_in_full_and_junit_all(planted):
    # In CI, pytest's short summary would print every text again.
    run = planted.pytest("entries.toml", "test_plain.py", "--kw-check-only", "-n1", env={"CI": "1"})
    assert run.status == 1
    assert run.out.count(TABLE_ROW) == 3
    assert "and 4 more cases with this cause" in run.out
    assert "E       AssertionError: an ordinary failure" in run.out
    assert run.out.count("FAILED entries.toml::weights-1x1[") == 7
    assert "another plugin sees 7 tables" in run.out
    assert " 8 failed, 6 passed" in run.out
    assert run.out.index("failed (7 cases): [arg-count]") > run.out.rindex("FAILED entries.toml")
    assert sum(TABLE_ROW in text for text in run.texts.values()) == 7
    assert not any("more cases" in text for text in run.texts.values())


def test_verbose_shows_all_in_full(planted):
    run = planted.pytest("entries.toml", "-k", "weights", "--kw-check-only", "-v", "-rN")
    assert run.out.count(TABLE_ROW) == 7
    assert run.out.count("failed (7 cases)") == 1
