"""`skip_on`, `device_args` and `time_from`."""

import json
import re

import pytest

from kernward import KernwardError
from kernward.commands.printed_times import PrintedTimes
from kernward.commands.step import observe_command
from kernward.model.findings import Code
from kernward.model.results import Outcome, RunRecord
from kernward.runner.runner import Runner, RunOptions
from kernward.runner.timing import Baseline, TimingGate


@pytest.fixture(scope="module")
def gate():
    return TimingGate(id="one")


@pytest.fixture(scope="module")
def run(cpu, registry, run_entries, gate):
    with Runner([cpu], registry, RunOptions(steps=(gate, observe_command))) as runner:

        def result(script, keys):
            command = json.dumps(["sh", "-c", script, "sh"])
            return run_entries(f'[[entry]]\nname = "one"\ncommand = {command}\n{keys}', runner=runner)["one"]

        yield result


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("echo fine", Outcome.PASSED),
        ("echo fp64 skipped", Outcome.NOT_RUN),
        ("echo fp64 skipped; exit 77", Outcome.NOT_RUN),
        ("echo fp64 skipped; echo WRONG", Outcome.FAILED),
        ("echo fp64 skipped; kill -SEGV $$", Outcome.FAILED),
    ],
)
def test_skip_on_hides_neither_fail_on_nor_a_crash(run, script, outcome):
    result = run(script, 'skip_on = "skipped"\nfail_on = "WRONG"\npass_on = "fine"')
    assert result.outcome is outcome
    assert ("'fp64 skipped'" in result.reason) == (outcome is Outcome.NOT_RUN)


def test_device_args_name_the_workers_device_as_a_c_program_sees_it(run, cpu, tool, system_pocl, tmp_path):
    """Beside Oclgrind, which takes one of the two platform numbers."""
    tool("oclgrind")
    (tmp_path / "a.icd").write_text("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
    (tmp_path / "b.icd").write_text("libpocl.so.2")
    keys = f'device_args = "-d {{platform}}:{{device}}"\nenv = {{ OCL_ICD_VENDORS = "{tmp_path}" }}'
    result = run(f'{tool("clinfo")} -l; echo CHOSEN; {tool("clinfo")} -l "$@"', keys)
    listed, chosen = result.output.split("CHOSEN")
    assert "Oclgrind" in listed
    assert (cpu.platform in chosen, "Oclgrind" in chosen) == (True, False)


@pytest.mark.parametrize(
    ("printed", "ms"),
    [
        ("took 1.5", 1.5),
        ("took 1.5 ms\r\ntook 2e-3s", 3.5),
        ("took 1,250 us, warm", 1.25),
        ("took 2 seconds", 2000),
        ("took 3 samples", 3),
        ("took nan", None),
    ],
)
def test_printed_times_are_summed_in_milliseconds(printed, ms):
    times = PrintedTimes(r"took ([\d.,e-]+|nan)")
    for byte in printed.encode():
        times.feed(bytes([byte]))
    assert times.total_ms() == pytest.approx(ms)


def test_time_from_feeds_the_timing_gate(run, gate, monkeypatch):
    keys = "time_from = 'Elapsed: ([0-9.]+)'"
    old = run("echo Elapsed: 10 ms", keys)
    assert (old.timing.ms, old.timing.samples) == (pytest.approx(10), 5)
    monkeypatch.setattr(gate, "baseline", Baseline.of(RunRecord(results=(old,)), 5))
    assert run("echo Elapsed: 10.1 ms", keys).outcome is Outcome.PASSED
    assert run("echo Elapsed: 20 ms", keys).primary.code is Code.SLOW
    assert "gives a time for time_from" in run("echo Took 10 ms", keys).primary.message


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('time_from = "Elapsed"', "needs a group round the number"),
        ('time_from = ["(1)", "(2)"]', "expected a string"),
        ('device_args = "-d {devcie}"', "did you mean '{device}'"),
        ('skip_on = "("', "not a regular expression"),
    ],
)
def test_bad_values_are_refused(run, keys, message):
    with pytest.raises(KernwardError, match=re.escape(message)):
        run("true", keys)
