"""Whole pytest runs, as a user makes them."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

ENTRIES = """
    [defaults]
    op = "conv"
    args = "conv -n 1 -c 2 -H 3 -W 3 -k 2 -y 2 -x 2 -F 4"

    [[entry]]
    name = "quick"
    stage = "smoke"
    tags = ["tiny"]

    [[entry]]
    name = "usual"

    [[entry]]
    name = "long"
    stage = "nightly"

    [[entry]]
    name = "elsewhere"
    requires = { arch = "gfx908" }
    solvers = "Direct"
"""


@pytest.fixture
def suite(project):
    project.write("regressions/suite.toml", ENTRIES)
    return project


def short(name):
    return f"{name.partition('[')[0]}-{name.rpartition('-')[2][:-1]}"


def collected(project, *words, env=None):
    lines = project.pytest("--collect-only", "-q", *words, env=env).out.splitlines()
    return {short(line.partition("::")[2]) for line in lines if "::" in line}


def test_a_run_names_its_device_and_lists_what_did_not_run(suite, cpu):
    done = suite.pytest("-n", "auto")
    assert done.status == 0
    assert {short(name): outcome for name, outcome in done.outcomes.items()} == {
        **dict.fromkeys(
            ["quick-Direct", "quick-ImplicitGemm", "usual-Direct", "usual-ImplicitGemm"], "passed"
        ),
        "elsewhere-Direct": "skipped",
    }
    assert f"{cpu}, cpu; no GPU was found" in done.out
    assert "not run (1): needs gfx908, the device is " in done.out


@pytest.mark.parametrize(
    ("words", "env", "expected"),
    [
        (["--kw-stage", "SMOKE"], {}, {"quick-Direct", "quick-ImplicitGemm"}),
        (
            ["--kw-stage=nightly", "--kw-solver=implicitgemm"],
            {},
            {f"{name}-ImplicitGemm" for name in ("quick", "usual", "long")},
        ),
        (["-m", "tiny", "--strict-markers"], {"MIOPEN_DEBUG_CONV_DIRECT": "0"}, {"quick-ImplicitGemm"}),
    ],
)
def test_selection(suite, words, env, expected):
    assert collected(suite, *words, env=env) == expected


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["-k", "elsewhere"], "every case was skipped"),
        (["--kw-require-all", "--kw-solver=Direct"], "ran on no device"),
    ],
)
def test_skips_can_fail_a_run(suite, words, reason):
    done = suite.pytest(*words)
    assert done.status == 1
    assert "failed" not in done.outcomes.values()
    assert reason in done.out


def test_check_only_covers_every_stage_and_any_size_under_a_gpus_limits(suite):
    suite.write("regressions/k.cl", "__kernel void k(__global float* y, int rows) { y[rows] = 0; }")
    kernel = """
        [[entry]]
        name = "{name}"
        [entry.kernel]
        source = "k.cl"
        name = "k"
        global = [{group}]
        local = [{group}]
        args = [{{ type = "float*", access = "out", size = {size} }}, {{ type = "int", value = 1 }}]
    """
    shapes = {"large": (64, 2**31), "too-large": (64, 2**31 + 1), "too-wide": (2048, 1)}
    text = "".join(kernel.format(name=name, group=group, size=size) for name, (group, size) in shapes.items())
    suite.write("regressions/k.toml", text)
    done = suite.pytest("--kw-check-only", "--kw-limits=gfx908")
    assert {name: text[:11] for name, text in done.texts.items() if text} == {
        "too-large": "[arg-range]",
        "too-wide": "[geometry] ",
    }
    assert list(done.outcomes.values()).count("passed") == 8


@pytest.mark.parametrize(
    ("words", "env", "message"),
    [
        (["--kw-device=radeon"], {}, "no device matches 'radeon'"),
        (["-n", "auto", "--kw-device=gpu"], {}, "no device matches 'gpu'"),
        (["-n", "2", "--kw-solver=Direkt"], {}, "did you mean 'Direct'?"),
        (["--kw-limits=gfx909"], {}, "unknown GPU 'gfx909'; did you mean"),
        ([], {"KERNWARD_FIND_MOD": "fast"}, "did you mean 'KERNWARD_FIND_MODE'?"),
    ],
)
def test_bad_options_are_usage_errors(suite, words, env, message):
    done = suite.pytest(*words, env=env)
    assert done.status == pytest.ExitCode.USAGE_ERROR
    assert message in done.out
    assert "Traceback" not in done.out


def test_a_bad_file_gives_its_line_and_no_traceback(project):
    project.write("named.toml", '[[entry]]\nname = "e"\nop = "conv"\nstgae = "smoke"\n')
    done = project.pytest("named.toml")
    assert done.status == pytest.ExitCode.INTERRUPTED
    assert "named.toml:4: entry 'e': unknown key 'stgae'; did you mean 'stage'?" in done.out
    assert "Traceback" not in done.out


def test_entries_can_live_in_another_folder(project):
    project.write("pytest.ini", "[pytest]\nkernward_paths = checks/gpu\n")
    project.write("checks/gpu/deep/suite.toml", ENTRIES)
    project.write("regressions/unrelated.toml", "x = 1")
    assert len(collected(project)) == 5


def test_a_project_without_entries_is_left_alone(project):
    project.write(
        "test_plain.py",
        """
        import sys

        def test_nothing_heavy_is_loaded():
            assert not {"pyopencl", "numpy", "kernward.model"} & set(sys.modules)
        """,
    )
    done = project.pytest("-n", "auto", env={"PYTEST_XDIST_AUTO_NUM_WORKERS": "1"})
    assert done.outcomes == {"test_nothing_heavy_is_loaded": "passed"}
    assert "kernward:" not in done.out


@pytest.mark.parametrize(
    ("ending", "workers"), [(signal.SIGINT, "1"), (signal.SIGINT, "0"), (signal.SIGKILL, "0")]
)
def test_no_process_outlives_an_interrupted_run(project, ending, workers, eventually, gone):
    project.write(
        "regressions/spin.cl", "__kernel void spin(volatile __global const int* x) { while (*x) {} }"
    )
    project.write(
        "regressions/spin.toml",
        """
        [[entry]]
        name = "spin"
        requires = { type = "cpu" }
        [entry.kernel]
        source = "spin.cl"
        name = "spin"
        global = [1]
        args = [{ type = "int*", access = "in", data = [1] }]
        """,
    )
    cache = project.root / "cache"
    command = [sys.executable, "-m", "pytest", "--kw-device=cpu", "-n", workers]
    env = project.environment({"POCL_CACHE_DIR": str(cache)})
    # A shell starts background jobs with SIGINT ignored, and this run must hear it.
    hear = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, cwd=project.root, env=env, start_new_session=True, preexec_fn=hear) as run:
        try:
            eventually(lambda: any(cache.rglob("spin.so")))
            family = psutil.Process(run.pid).children(recursive=True)
            os.killpg(run.pid, ending)
            run.wait(120)
        finally:
            run.kill()
    assert family
    eventually(lambda: all(gone(process.pid) for process in family))
