"""The child that is started ahead, and what a run leaves unimported."""

import pytest

ENTRY = """
    [[entry]]
    name = "one"
    [entry.kernel]
    source = "k.cl"
    name = "one"
    global = [1]
    reference = "refs.py:one"
    args = [{ name = "y", type = "int*", access = "out", size = 1 }]
"""
# Python runs this in every process of the run.
WITNESS = """
    import os, sys
    if "kernward.child" in sys.orig_argv:
        with open(os.environ["STARTS"], "a") as starts:
            print(os.getpid(), file=starts)
"""


@pytest.fixture
def children(project):
    """Writes an entry that wants the value of WANTED, and gives the ids of the children that have started."""
    project.write("regressions/one.toml", ENTRY)
    project.write("regressions/k.cl", "kernel void one(global int* y) { y[0] = 1; }")
    project.write("regressions/refs.py", "import os\ndef one(): return {'y': [int(os.environ['WANTED'])]}")
    project.write("site/sitecustomize.py", WITNESS)
    starts = project.write("starts", "")
    project.env |= {"PYTHONPATH": str(project.root / "site"), "STARTS": str(starts), "WANTED": "1"}
    return lambda: starts.read_text().split()


@pytest.mark.parametrize(
    ("words", "count"), [([], 1), (["-n", "1"], 2), (["--collect-only"], 0), (["-h"], 0)]
)
def test_one_child_lists_the_devices_and_runs_the_cases(project, children, gone, words, count):
    assert project.pytest(*words).status == 0
    assert len(children()) == count
    assert all(map(gone, children()))


@pytest.mark.parametrize("hook", ["pytest_collection_modifyitems", "pytest_runtest_setup"])
def test_a_variable_that_a_conftest_sets_late_reaches_the_child(project, children, hook):
    project.write("conftest.py", f"import os\ndef {hook}(): os.environ['WANTED'] = '1'")
    assert project.pytest(env={"WANTED": "2"}).outcomes == {"one": "passed"}


def test_pytest_itself_imports_no_numpy_and_leaves_other_tests_their_collector(project, children):
    project.write(
        "test_after.py",
        """
        import gc, sys
        def test_after():
            assert not {"numpy", "kernward.tracing", "kernward.tuning"} & set(sys.modules)
            assert gc.get_threshold()[0] < 50_000 and not gc.get_freeze_count() > 10_000
        """,
    )
    assert project.pytest("regressions", "test_after.py").outcomes == {
        "one": "passed",
        "test_after": "passed",
    }


def test_pytest_rewrites_the_asserts_of_tests_but_not_kernwards_own(project, children):
    project.write(
        "test_after.py",
        """
        from kernward.runner import runner
        def test_after():
            assert "@pytest_ar" in globals() and "@pytest_ar" not in vars(runner)
        """,
    )
    assert project.pytest("regressions", "test_after.py").outcomes["test_after"] == "passed"
