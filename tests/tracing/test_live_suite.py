"""`trace` for all the tests of a CTest suite."""

from kernward.commands.suites import Suites
from kernward.model.findings import Code
from kernward.model.results import Outcome
from kernward.runner.runner import Runner, RunOptions


def test_only_a_wrong_launch_fails_and_a_skip_does_not_hide_it(build, tool, cpu, registry, run_entries):
    tool("ctest")
    broken, fixed = (build("issue_1012.c", *flags, "-l:libOpenCL.so.1") for flags in ([], ["-DFIXED"]))
    tests = f"""
        add_test(broken {broken})
        add_test(fixed {fixed})
        add_test(host true)
        add_test(broken_skips sh -c "{broken}; exit 77")
        add_test(fixed_skips sh -c "{fixed}; exit 77")
        set_tests_properties(broken_skips fixed_skips PROPERTIES SKIP_RETURN_CODE 77)
    """
    entry = '[[entry]]\nname = "s"\nctest = "build"\ntrace = true'
    with Runner([cpu], registry, RunOptions(steps=(Suites(),))) as runner:
        results = run_entries(entry, {"build/CTestTestfile.cmake": tests}, runner)
    assert {name: one.primary.code if one.primary else one.outcome for name, one in results.items()} == {
        "s[broken]": Code.ARG_COUNT,
        "s[fixed]": Outcome.PASSED,
        "s[host]": Outcome.PASSED,
        "s[broken_skips]": Code.ARG_COUNT,
        "s[fixed_skips]": Outcome.NOT_RUN,
    }
    assert "nothing was checked" in results["s[host]"].notes[0]
