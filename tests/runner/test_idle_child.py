import os
import signal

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


def test_a_case_that_was_checked_with_no_device_says_why(run_entries):
    result = run_entries(ENTRY.format('check_only = true\n    requires = { arch = "gfx908" }'), FILES)["one"]
    assert (result.outcome, result.device) == ("checked", "")
    assert result.reason.startswith("checked with no device: needs gfx908, the device is ")
    assert run_entries(ENTRY.format("check_only = true"), FILES)["one"].reason == ""
