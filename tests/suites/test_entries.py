"""The keys of a live suite's entry, and the messages for a suite that cannot run."""

import pytest

from kernward import KernwardError
from kernward.cli.main import main
from kernward.model.results import Outcome
from kernward.suite.cases import collect

CTEST = 'ctest = "../build"\n'
TESTS = """\
enable_testing()
foreach(name conv_small conv_large gemm known_bug)
  add_test(NAME ${name} COMMAND sh -c "echo $ALL$OWN && test ${name} != known_bug")
endforeach()
set_tests_properties(gemm PROPERTIES LABELS blas ENVIRONMENT "ALL=x;OWN=y")
"""
OVERRIDES = """\
env = { ALL = "a" }
[[entry.tests]]
match = "^conv"
env = { OWN = "b" }
[[entry.tests]]
match = ["large", "huge"]
requires = { type = "gpu" }
guard = true
stage = "nightly"
[[entry.tests]]
match = "bug"
expect = { finding = "command-failed", reason = "known" }
[[entry.tests]]
label = "blas"
tags = ["mine"]
[[entry.tests]]
match = "only_in_other_builds"
optional = true
trace = true
"""


def test_keys_apply_to_all_tests_or_by_a_pattern(configure, run_suite, project, registry):
    configure(TESTS)
    assert {name: (one.outcome, one.output) for name, one in run_suite(CTEST + OVERRIDES).items()} == {
        "conv_small": (Outcome.PASSED, "ab"),
        "conv_large": (Outcome.NOT_RUN, ""),
        "gemm": (Outcome.PASSED, "ay"),
        "known_bug": (Outcome.EXPECTED, "a"),
    }
    small, large, gemm, _ = (
        case.entry for case in collect(project.root / "regressions/suite.toml", registry)
    )
    assert (large.env, large.stage, large.command.guard) == ({"ALL": "a", "OWN": "b"}, "nightly", True)
    assert (small.stage, small.command.guard, gemm.tags) == ("regression", False, ("mine", "blas"))


def test_a_program_that_a_test_builds_is_found_though_the_list_has_grown(configure, run_suite, project):
    project.write("make.sh", "cp /bin/false made; echo 'add_test(found /bin/true)' > found.cmake")
    project.write("first.cmake", f"include({project.root}/build/found.cmake OPTIONAL)")
    configure("""
        enable_testing()
        set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_SOURCE_DIR}/first.cmake)
        add_test(NAME builds COMMAND sh ../make.sh)
        add_test(NAME uses COMMAND ${CMAKE_BINARY_DIR}/made)
        set_tests_properties(uses PROPERTIES DEPENDS builds)
    """)
    assert run_suite('ctest = "../build"')["uses"].primary.message == "made exited with status 1"


def test_shrink_refuses_a_live_suite(configure, project, capsys):
    configure(TESTS)
    file = project.write("regressions/suite.toml", f'[[entry]]\nname = "s"\n{CTEST}')
    assert main(["shrink", str(file)]) == 2
    assert "is of a live suite" in capsys.readouterr().err


def test_a_new_test_needs_no_edit(configure, run_suite):
    configure(TESTS)
    before = run_suite(CTEST)
    configure(TESTS + "add_test(NAME added COMMAND true)")
    assert run_suite(CTEST).keys() - before.keys() == {"added"}


@pytest.mark.parametrize(
    ("lines", "keys", "message"),
    [
        (None, CTEST, "does not exist; run `cmake -B "),
        (None, 'ctest = "."', "is not a CMake build folder; run `cmake -B "),
        (None, 'gtest = "../build/tests"', "there is no program .*; build it"),
        (None, 'gtest = "/bin/true"', "does not list its tests"),
        (None, 'gtest = "/bin/false"', "ended with status 1"),
        ("", 'ctest = ".."', "is a source folder; name the build folder"),
        ("", CTEST, r"testing is not enabled .* call enable_testing\(\)"),
        ("enable_testing()", CTEST, "lists no tests .*; call add_test"),
        ("enable_testing()\nadd_test(a ./a)", CTEST, "none of the test programs .* run `cmake --build "),
        (
            "enable_testing()\nadd_test(a true)\nset_tests_properties(a PROPERTIES DISABLED ON)",
            CTEST,
            "every test .* is DISABLED",
        ),
        (
            "enable_testing()\nset_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES absent.cmake)",
            CTEST,
            "ctest could not list the tests .*absent.cmake",
        ),
        (
            TESTS + "set_tests_properties(gemm known_bug PROPERTIES DEPENDS gemm\\;known_bug)",
            CTEST,
            "wait for each other|cycle",
        ),
        (TESTS, CTEST + '[[entry.tests]]\nmatch = "cnov"', ":4: .*matches no test"),
        (TESTS, CTEST + '[[entry.tests]]\nmatch = "*conv"', ":5: .*not a regular expression"),
        (TESTS, CTEST + '[[entry.tests]]\nmatch = "conv"\ntarce = true', ":6: .*did you mean 'trace'"),
        (TESTS, CTEST + "[[entry.tests]]\ntrace = true", "match is missing"),
        (TESTS, CTEST + "[[entry.tests]]\nmatch = []", ":5: .*empty"),
        pytest.param(None, f'ctest = "{"x" * 300}"', "cannot read .*too long", id="long-folder"),
        pytest.param(None, f'gtest = "{"x" * 300}"', "there is no program", id="long-program"),
        (TESTS, CTEST + 'cases = ["1"]', "cases is for op and command entries"),
    ],
)
def test_what_cannot_run_is_refused_with_the_remedy(configure, run_suite, lines, keys, message):
    if lines is not None:
        configure(lines)
    with pytest.raises(KernwardError, match=message):
        run_suite(keys)


def test_a_missing_build_is_red_with_workers_too(project):
    project.write("regressions/suite.toml", f'[[entry]]\nname = "s"\n{CTEST}')
    done = project.pytest("-n", "2", "--kw-check-only")
    assert (done.status != 0, "run `cmake -B " in done.out) == (True, True)


def test_a_rerun_sets_its_fixture_up_again(configure, project):
    configure("""\
        enable_testing()
        add_test(NAME up COMMAND sh -c "echo up >> log")
        add_test(NAME use COMMAND sh -c "echo use >> log && test $(grep -c use log) = 2")
        add_test(NAME down COMMAND sh -c "echo down >> log")
        set_tests_properties(up PROPERTIES FIXTURES_SETUP f)
        set_tests_properties(use PROPERTIES FIXTURES_REQUIRED f)
        set_tests_properties(down PROPERTIES FIXTURES_CLEANUP f)
    """)
    project.write("regressions/suite.toml", f'[[entry]]\nname = "s"\n{CTEST}')
    assert "[flaky]" in project.pytest("--kw-reruns=1").texts["s[use]"]
    assert (project.root / "build/log").read_text().split() == ["up", "use", "down"] * 2


def test_the_manuals_example_runs(configure, run_suite, checkout):
    configure(TESTS)
    example = (checkout / "docs/live-suites.md").read_text().split('name = "ctest"')[1].partition("```")[0]
    assert [one.outcome for one in run_suite(example).values()] == [
        "not-run",
        "not-run",
        "passed",
        "expected",
    ]


def test_workers_run_each_test_of_a_group_once(configure, project):
    names = ["up", *(f"use{number}" for number in range(8)), "down"]
    lines = [
        f'add_test(NAME {name} COMMAND sh -c "echo {name} >> log; test {name} != use3")' for name in names
    ]
    lines += [
        "set_tests_properties(up PROPERTIES FIXTURES_SETUP f)",
        f"set_tests_properties({' '.join(names[1:-1])} PROPERTIES FIXTURES_REQUIRED f SKIP_RETURN_CODE 1)",
        "set_tests_properties(down PROPERTIES FIXTURES_CLEANUP f)",
    ]
    configure("\n".join(["enable_testing()", *lines]))
    project.write("regressions/suite.toml", f'[[entry]]\nname = "s"\n{CTEST}')
    assert project.pytest("-n", "2").status == 0
    assert (project.root / "build/log").read_text().split() == names
