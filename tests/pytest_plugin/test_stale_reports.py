"""A run that never began leaves no older run's verdict in its files, and costs no baseline."""

import pytest

from kernward.model.results import Outcome, Result, RunRecord
from kernward.reports.page import write_page
from kernward.reports.results_file import read_results, write_results

GREEN = RunRecord(selected=("a",), results=(Result(id="a", outcome=Outcome.PASSED),))
FILES = ("--kw-results", "r.json", "--kw-html=r.html")


@pytest.fixture
def after_green(project):
    project.write("regressions/a.toml", '[[entry]]\nname = "a"\ncommand = "true"')
    project.write("broken/conftest.py", "import nonesuch")
    write_results(project.root / "r.json", GREEN)
    write_page(project.root / "r.html", GREEN, [])
    return project


def assert_withdrawn(project, cause):
    record = read_results(project.root / "r.json")
    assert (record.finished, record.results) == (False, ())
    assert cause in record.errors[0]
    assert "<h1>Failed</h1>" in (project.root / "r.html").read_text()


@pytest.mark.parametrize(
    ("word", "cause"),
    [
        ("--kw-shard=3/2", "expected K/N"),
        ("--kw-baseline=absent.json", "no such file"),
        ("--kw-nodes=absent.toml", "absent.toml: cannot be read"),
        ("--kw-stage=weekly", "invalid choice"),
        ("--kw-nonesuch", "unrecognized arguments"),
        ("broken", "nonesuch"),
    ],
)
def test_a_usage_error_withdraws_the_last_runs_reports(after_green, word, cause):
    assert after_green.pytest(*FILES, word).status == pytest.ExitCode.USAGE_ERROR
    assert_withdrawn(after_green, cause)


def test_the_files_may_be_named_in_the_configuration(after_green):
    after_green.write("pytest.ini", "[pytest]\naddopts = --kw-results=r.json")
    after_green.pytest(
        "--kw-shard=3/2", env={"PYTEST_ADDOPTS": "--kw-html=r.html", "PYTEST_XDIST_WORKER": "gw0"}
    )
    assert_withdrawn(after_green, "expected K/N")
    assert after_green.kernward("merge", "r.json").status == 1


def test_a_merge_that_lacks_a_file_withdraws_its_reports(after_green):
    assert after_green.kernward("merge", "absent.json", "-o", "r.json", "--html=r.html").status == 2
    assert_withdrawn(after_green, "absent.json")


@pytest.mark.parametrize("words", [("--help",), ("--collect-only",), ("--kw-basline", "./r.json")])
def test_a_baseline_is_kept_and_so_are_results_that_no_run_was_to_replace(after_green, words):
    after_green.pytest(*FILES, *words)
    assert read_results(after_green.root / "r.json") == GREEN
