"""Processes that share a device never hold more than its memory between them."""

import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest

from kernward.child.reservations import MemoryReservations

HOLDER = """
import contextlib, sys
from kernward.child.reservations import MemoryReservations
from kernward.model.devices import Device

@contextlib.contextmanager
def waiting():
    print("waiting", flush=True)
    yield

device = Device(name="g", type="gpu", vendor="", arch="", platform="", driver="", memory=1 << 30)
ledger = MemoryReservations(device)
with ledger.hold(int(float(sys.argv[1]) * ledger.capacity), waiting):
    print("holding", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def hold(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNWARD_HOME", str(tmp_path))
    with ExitStack() as stack:

        def start(share):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(
                subprocess.Popen([sys.executable, "-c", HOLDER, str(share)], **pipes)
            )
            stack.callback(process.kill)
            return process, process.stdout.readline().strip()

        yield start


def test_a_case_waits_until_there_is_room_and_a_dead_holder_frees_its_share(hold):
    (first, first_state), (_, second_state) = hold(0.5), hold(0.25)
    third, third_state = hold(0.5)
    assert (first_state, second_state, third_state) == ("holding", "holding", "waiting")
    small, small_state = hold(0.01)
    assert small_state == "waiting"  # It would fit, but it may not starve the large one.
    first.kill()
    assert (third.stdout.readline(), small.stdout.readline()) == ("holding\n", "holding\n")


def test_processes_still_take_turns_where_the_home_cannot_be_written(hold, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("KERNWARD_HOME", str(tmp_path / "file/home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert [hold(share)[1] for share in (1, 0.01)] == ["holding", "waiting"]


def test_a_hold_within_one_of_the_whole_device_gives_nothing_back(hold, cpu):
    ledger = MemoryReservations(replace(cpu, slot=""))
    with ledger.hold(ledger.capacity, pytest.fail):
        with ledger.hold(1, pytest.fail):
            pass
        other, state = hold(0.01)
        assert state == "waiting"
    assert (other.stdout.readline(), ledger.waited) == ("holding\n", 0)
