"""Ordinary tests that pass must not hide that no kernel was tested."""

import pytest

ENTRY = '[[entry]]\nname = "usual"\nop = "gemm"\nargs = "-m 2 -n 2 -k 2"'
KIT = 'from kernward.testing import conformance\ntest_kit = conformance("Direct", problems=1)'


@pytest.fixture
def mixed(project):
    project.write("tests/test_plain.py", "def test_plain(): assert True")
    return project


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_stage_that_selects_no_case_fails(mixed, workers):
    mixed.write("regressions/a.toml", ENTRY)
    done = mixed.pytest("--kw-stage", "smoke", "-n", workers)
    assert (done.status, done.outcomes) == (1, {"test_plain": "passed"})
    assert "FAILED: no case was selected, so nothing was tested\n" in done.out


def test_a_misnamed_folder_fails_where_cases_are_required(mixed):
    mixed.write("regression/a.toml", ENTRY)
    mixed.write("pytest.ini", "[pytest]\naddopts = --kw-require-all")
    done = mixed.pytest()
    assert done.status == 1
    assert "no entry file was found: they are *.toml in a folder named regressions" in done.out


def test_options_in_the_configuration_leave_ordinary_tests_alone(mixed):
    mixed.write("regressions/a.toml", ENTRY)
    mixed.write("pytest.ini", "[pytest]\naddopts = --kw-stage smoke --kw-results r.json")
    assert mixed.pytest("tests").status == 0


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("testpaths = tests", "the entries in regressions were not collected"),
        (
            "kernward_paths = regresions",
            "*.toml in a folder named regresions",
        ),
    ],
)
def test_entries_that_the_configuration_hides_are_pointed_out(mixed, setting, words):
    mixed.write("regressions/a.toml", ENTRY)
    mixed.write("pytest.ini", f"[pytest]\n{setting}")
    assert words in mixed.pytest().out
    assert words not in mixed.pytest("tests").out


@pytest.mark.parametrize("workers", ["0", "1"])
def test_the_kit_counts_as_testing_unless_it_is_skipped(mixed, workers):
    mixed.write("tests/test_kit.py", KIT)
    words = "-k", "plain or shapes", "--kw-check-only", "-n", workers
    assert mixed.pytest(*words).status == 0
    skipped = mixed.pytest("-n", workers, env={"KERNWARD_FIND_ONLY_SOLVER": "ImplicitGemm"})
    assert skipped.status == 1
    assert "FAILED: every item of the conformance kit was skipped" in skipped.out


@pytest.mark.parametrize("mode", ["--collect-only", "--fixtures", "--cache-show"])
def test_a_run_that_only_informs_needs_no_case(mixed, mode):
    done = mixed.pytest(mode, "--kw-require-all")
    assert (done.status, "FAILED" in done.out) == (0, False)
