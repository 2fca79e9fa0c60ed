"""Supervision: what a case does to its child stays with that case."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from kernward.runner.runner import Runner, RunOptions
from kernward.suite.plugins import load_registry
from kernward.tuning.find import find
from kernward.tuning.queries import queries_for_line
from kernward.tuning.session import FindSession

TINY = "conv -n 1 -c 2 -H 3 -W 3 -k 2 -y 1 -x 1 -F 1"


@pytest.fixture(scope="module")
def make_runner(cpu):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        patch.setenv("KERNWARD_PLUGINS", "unruly")
        registry = load_registry()
        yield lambda devices=(cpu,), **options: Runner(devices, registry, RunOptions(**options))


@pytest.fixture(scope="module")
def run(make_runner, run_entries):
    with make_runner() as shared:

        def one(env="", more="", solver="Unruly", line=TINY, runner=shared):
            text = f'[[entry]]\nname = "e"\nop = "conv"\nargs = "{line}"\nsolvers = "{solver}"\n'
            text += f"env = {{ {env} }}\n{more}"
            (result,) = run_entries(text, runner=runner).values()
            return result

        yield one


@pytest.mark.parametrize(
    ("deed", "code", "words"),
    [
        ("abort", "crash", "died of SIGABRT in the plan of Unruly on "),
        ("exit", "crash", "exited with status 3"),
        ("sleep", "timeout", "no end after 1 s in the plan of Unruly"),
        ("raise", "solver-error", "Unruly.plan failed: ValueError: no tile fits"),
        ("nothing", "solver-error", "it returned None, not a Plan"),
    ],
)
def test_a_fault_fails_its_own_case_and_no_other(run, deed, code, words):
    result = run(f'DEED = "{deed}"', "timeout = 1" * (deed == "sleep"))
    assert (result.outcome, result.primary.code) == ("failed", code)
    assert words in result.primary.message
    assert run().outcome == "passed"


def test_a_crash_names_the_device_and_keeps_the_output(run, cpu):
    finding = run('DEED = "abort", COLOUR = "red"').primary
    assert cpu.driver in finding.message
    assert "red None hybrid" in finding.output
    assert "unruly.py" in finding.output


def test_a_compiler_that_aborts_is_a_crash_of_the_build(run_entries):
    text = """
        [[entry]]
        name = "e"
        kernel = { source = "k.cl", name = "k", global = [1], args = [{ type = "int", value = 1 }] }
    """
    finding = run_entries(text, {"k.cl": "#pragma clang __debug crash\n__kernel void k(int n) {}"})[
        "e"
    ].primary
    assert (finding.code, finding.kernel) == ("crash", "k")
    assert "in the build of k in " in finding.message


def test_env_reaches_its_own_case_alone(run):
    plain, setting, variable, again = (
        run(env).output.splitlines()[0].split()
        for env in ("", 'MIOPEN_FIND_MODE = "fast"', 'COLOUR = "red"', "")
    )
    assert setting == [plain[0], "None", "fast", "fast"]  # A setting needs no new process.
    assert variable[0] != plain[0]
    assert variable[1:] == ["red", "None", "hybrid"]
    assert again == plain == [plain[0], "None", "None", "hybrid"]


def test_a_worker_keeps_few_children_and_closes_them(run, make_runner):
    with make_runner(check_only=True) as runner:
        pids = [int(run(f"COLOUR = {number}", runner=runner).output.split()[0]) for number in range(4)]
        assert [psutil.pid_exists(pid) for pid in pids] == [False, True, True, True]
    assert not any(map(psutil.pid_exists, pids))


def test_output_is_bounded_and_keeps_its_end(run):
    output = run('DEED = "flood"').output
    assert len(output) < 100_000
    assert "bytes left out" in output
    assert "the end" in output


def test_a_case_too_large_for_the_device_is_not_run(run):
    huge = "conv -n 65536 -c 512 -H 256 -W 256 -k 512 -y 1 -x 1 -F 1"
    result = run(line=huge)
    assert result.outcome == "not-run"
    assert result.reason.startswith("too large")
    assert run(line=huge, more="check_only = true").outcome == "checked"


def test_another_vendors_source_is_held_to_its_declaration(run):
    result = run(solver="OtherVendor")
    assert (result.outcome, result.device) == ("not-run", "")
    assert result.reason == "needs vendor amd, the device's is pocl"
    assert "against its declaration alone" in result.notes[0]
    assert run('DEED = "forget"', solver="OtherVendor").primary.code == "arg-count"


def test_with_no_device_at_all_a_launch_is_still_checked(run, make_runner):
    with make_runner([], check_only=True) as runner:
        assert run(runner=runner).outcome == "checked"
        assert run('DEED = "forget"', solver="OtherVendor", runner=runner).primary.code == "arg-count"


def test_a_case_goes_to_the_device_that_fits(run, make_runner, cpu):
    with make_runner([cpu, replace(cpu, node="far", labels=frozenset({"big"}))]) as runner:
        assert run(more='requires = { labels = "big" }', runner=runner).node == "far"


def test_a_device_that_fails_its_self_test_passes_nothing(run, make_runner, monkeypatch):
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-Dget_global_id=[")
    with make_runner() as runner:
        result = run(runner=runner)
    assert result.outcome == "failed"
    assert "failed its self-test" in result.reason


def test_a_missing_toolchain_costs_only_its_own_cases(run, make_runner, cpu, monkeypatch, tmp_path):
    two_runtimes = cpu.joined(replace(cpu, runtime="hip"))
    (tmp_path / "ld").symlink_to(shutil.which("ld"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with make_runner([two_runtimes]) as runner:
        result = run(solver="ImplicitGemmCxx", runner=runner)
        assert (result.outcome, runner.faults) == ("not-run", {})
        assert re.fullmatch(r".*: install ROCm.*", result.reason)
        assert run(runner=runner).outcome == "passed"
        (query,) = queries_for_line(TINY, runner.registry, solvers=["Direct", "ImplicitGemmCxx"])
        found = find(FindSession(runner, two_runtimes), query)
    assert ([one.name for one in found.solvers], found.failures) == (["Direct"], ())
    assert "ImplicitGemmCxx" in found.skipped


def test_a_broken_further_runtime_fails_only_its_own_cases(run, make_runner, cpu):
    """The toolchain is there, but no CUDA driver knows this device."""
    pytest.importorskip("cuda.bindings")
    with make_runner([cpu.joined(replace(cpu, runtime="cuda"))]) as runner:
        result = run(solver="ImplicitGemmCxx", runner=runner)
        assert result.outcome == "failed"
        assert "under cuda" in result.reason
        assert run(runner=runner).outcome == "passed"


def test_a_child_that_cannot_start_is_not_the_crash_that_an_entry_expects(run):
    result = run('PYTHONHOME = "/nonexistent"', 'expect = { finding = "crash", reason = "known" }')
    assert (result.outcome, result.primary.code) == ("failed", "crash")
    assert "never tried" in result.reason


def test_a_case_that_only_a_faulty_device_could_hold_fails(run, make_runner, cpu):
    large = replace(cpu, node="large")
    with make_runner([large, cpu]) as runner:
        runner.faults[large] = "an overrun went unseen"
        assert run(runner=runner).outcome == "passed"
        result = run(line="conv -n 65536 -c 512 -H 256 -W 256 -k 512 -y 1 -x 1 -F 1", runner=runner)
    assert (result.outcome, result.node) == ("failed", "large")
