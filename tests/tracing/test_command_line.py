"""`kernward trace` and `trace = true`, as users run them."""

import json
import signal
import subprocess
import sys

import pytest

from kernward.cli.main import main


@pytest.fixture(scope="module")
def twins(build):
    loader = "-l:libOpenCL.so.1"
    return build("issue_1012.c", loader), build("issue_1012.c", "-DFIXED", loader)


def test_issue_1012_fails_and_its_fixed_twin_passes(project, twins):
    broken = project.kernward("trace", "--", twins[0])
    assert broken.status == 1
    assert "[arg-count] igemm_wrw declares 19 arguments, the launch passes 21" in broken.out
    assert broken.out.count("<- not declared") == 2
    fixed = project.kernward("trace", "--launches", "--", twins[1])
    assert fixed.status == 0
    printed, launch, summary = fixed.out.splitlines()[-3:]
    assert printed == "p_wei[0] = 128"
    assert launch.startswith("igemm_wrw(p_in = buffer 1 (4096 bytes, read-only), p_wei = buffer 2")
    assert launch.endswith("x = 1, k_split = 0) global [64], local [16]")
    assert summary.startswith("kernward trace: 1 launch of 1 kernel on ")
    assert summary.endswith(", no findings")


def test_json_is_alone_on_stdout_and_a_failing_program_is_a_finding(twins, capfd):
    assert main(["trace", "--json", "sh", "-c", f"{twins[1]}; {twins[1]}; exit 3"]) == 1
    out, err = capfd.readouterr()
    report = json.loads(out)
    assert (report["status"], report["launches"], report["kernels"]) == (3, 2, {"igemm_wrw": 2})
    assert [one["message"] for one in report["findings"]] == ["sh exited with status 3"]
    assert err.count("p_wei[0] = 128") == 2


@pytest.mark.parametrize(
    ("words", "message"), [([], "name a program"), (["--", "./absent"], "does not exist")]
)
def test_bad_usage(capsys, words, message):
    assert main(["trace", *words]) == 2
    assert message in capsys.readouterr().err


def test_a_terminated_trace_ends_its_program_and_still_reports(twins):
    words = [sys.executable, "-m", "kernward", "trace", "sh", "-c", f"{twins[0]}; echo up; exec sleep 600"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        assert "up\n" in iter(process.stdout.readline, "")
        process.send_signal(signal.SIGTERM)
        report = process.stdout.read()
    assert "[arg-count]" in report
    assert "note: sh was interrupted" in report
    assert process.returncode == 130


def test_entries(project, twins, scenes):
    project.write(
        "regressions/traced.toml",
        f"""
        [defaults]
        trace = true
        [[entry]]
        name = "broken"
        command = "{twins[0]}"
        [[entry]]
        name = "expected"
        command = "{twins[0]}"
        expect = {{ finding = "arg-count", reason = "not fixed yet" }}
        [[entry]]
        name = "fixed"
        command = "{twins[1]}"
        pass_on = "= 128"
        [[entry]]
        name = "limited"
        command = "{twins[1]}"
        limits = {{ work_group = 8 }}
        [[entry]]
        name = "idle"
        command = "true"
        [[entry]]
        name = "aborts"
        command = "{scenes} abort-compiler"
        """,
    )
    run = project.pytest()
    assert (run.outcomes["fixed"], run.outcomes["expected"]) == ("passed", "xfailed")
    assert run.texts["broken"].startswith("[arg-count] igemm_wrw declares 19 arguments, the launch passes 21")
    assert run.texts["limited"].startswith("[geometry] igemm_wrw: a group has 16 work-items")
    assert run.texts["idle"].startswith("[command-failed] the traced program launched no OpenCL kernel")
    assert run.texts["aborts"].startswith("[crash] a process died in the build of ")
