"""The child that is started ahead, and what a run leaves unimported."""

import subprocess
import sys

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


@pytest.mark.parametrize(("raised", "count"), [("ImportError", 1), ("OSError", 2)])
def test_that_child_is_kept_where_cudas_bindings_are_missing_not_broken(
    project, children, tool, raised, count
):
    library = project.root / "site/libcuda.so.1"
    subprocess.run([tool("gcc"), "-shared", "-x", "c", "-o", library, "-"], input=b"int any;", check=True)
    project.write("site/cuda.py", f"raise {raised}")
    assert project.pytest(env={"LD_LIBRARY_PATH": str(library.parent)}).status == 0
    assert len(children()) == count


@pytest.mark.parametrize("hook", ["pytest_collection_modifyitems", "pytest_runtest_setup"])
def test_a_variable_that_a_conftest_sets_late_reaches_the_child(project, children, hook):
    project.write("conftest.py", f"import os\ndef {hook}(): os.environ['WANTED'] = '1'")
    assert project.pytest(env={"WANTED": "2"}).outcomes == {"one": "passed"}


def test_a_limit_that_a_conftest_sets_reaches_the_child(project, children):
    project.write(
        "conftest.py",
        """
        import psutil, resource
        def pytest_configure(): resource.setrlimit(resource.RLIMIT_NOFILE, (501, 501))
        def pytest_runtest_teardown(): assert len(psutil.Process().children()) == 1
        """,
    )
    reference = "from resource import *\ndef one(): return {'y': [getrlimit(RLIMIT_NOFILE)[0] - 500]}"
    project.write("regressions/refs.py", reference)
    assert project.pytest().status == 0


def test_a_reference_imports_from_a_folder_that_is_made_during_the_run(project, children):
    project.env["PYTHONPATH"] = f"{project.root / 'made'}:{project.env['PYTHONPATH']}"
    project.write("regressions/refs.py", "def one():\n    from generated import Y\n    return {'y': [Y]}")
    project.write(
        "conftest.py",
        """
        import os, pathlib, time
        def pytest_runtest_setup():
            while not pathlib.Path(os.environ["STARTS"]).read_text():
                time.sleep(0.01)
            os.mkdir("made")
            pathlib.Path("made/generated.py").write_text("Y = 1")
        """,
    )
    assert project.pytest().outcomes == {"one": "passed"}


@pytest.mark.parametrize("entries", [False, True])
def test_a_run_of_no_case_has_no_child(project, children, entries):
    if not entries:
        (project.root / "regressions/one.toml").unlink()
    project.write(
        "regressions/test_own.py", "import psutil as p\ndef test_own(): assert not p.Process().children()"
    )
    assert project.pytest("-k", "test_own").outcomes == {"test_own": "passed"}
    assert entries or not children()


def test_a_program_that_calls_pytest_gets_its_collector_back(project, children):
    script = "import gc, pytest; was = gc.get_freeze_count(); assert not pytest.main([])"
    assert project.run(sys.executable, "-c", f"{script}; assert gc.get_freeze_count() <= was").status == 0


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
