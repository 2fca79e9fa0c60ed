import os
import signal
import sys

import pytest

from kernward.child import service
from kernward.child.service import Call
from kernward.runner.runner import Runner
from kernward.runner.supervisor import Child

ENTRY = """
    [[entry]]
    name = "one"
    {}
    [entry.kernel]
    source = "k.cl"
    name = "one"
    global = [1]
    args = [{{ type = "int*", access = "out", want = [1] }}]
"""
FILES = {"k.cl": "kernel void one(global int* y) { y[0] = 1; }"}


def test_a_child_killed_while_idle_costs_no_case(run_entries, cpu, registry):
    with Runner([cpu], registry) as runner:
        for _ in range(3):
            assert run_entries(ENTRY.format(""), FILES, runner)["one"].outcome == "passed"
            os.kill(runner.pool.child(cpu)._interpreter.process.pid, signal.SIGKILL)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP])
def test_a_call_that_a_child_never_took_up_goes_to_another(monkeypatch, ending):
    monkeypatch.setattr("kernward.runner.supervisor._WAKING_SECONDS", 0)
    with Child(None) as child:
        first = child.call(Call(service.list_devices, "opencl"))
        process = child._interpreter.process
        process.send_signal(ending)
        assert child.call(Call(service.list_devices, "opencl")) == first
        assert process.poll() == -signal.SIGKILL


def test_a_stopped_child_is_replaced_though_the_call_is_too_large_to_be_sent(monkeypatch):
    monkeypatch.setattr("kernward.runner.supervisor._WAKING_SECONDS", 0)
    with Child(None) as child:
        first = child.call(Call(service.list_devices, "opencl"))
        child._interpreter.process.send_signal(signal.SIGSTOP)
        assert child.call(Call(service.list_devices, "opencl"), env={"LARGE": "x" * (4 << 20)}) == first


def test_a_fork_leaves_its_parents_spare_alone(project):
    script = """
        import os, psutil
        from kernward.runner.interpreters import close_spare, interpreter_for, start_spare
        start_spare(None, for_cases=False)
        print(psutil.Process().children()[0].pid, flush=True)
        if not os.fork():
            close_spare()
            os._exit(0)
        os.wait()
        print(interpreter_for({}).process.pid)
    """
    started, taken = project.run(sys.executable, project.write("forks.py", script)).out.split()
    assert started == taken


def test_a_case_that_was_checked_with_no_device_says_why(run_entries):
    result = run_entries(ENTRY.format('check_only = true\n    requires = { arch = "gfx908" }'), FILES)["one"]
    assert (result.outcome, result.device) == ("checked", "")
    assert result.reason.startswith("checked with no device: needs gfx908, the device is ")
    assert run_entries(ENTRY.format("check_only = true"), FILES)["one"].reason == ""
