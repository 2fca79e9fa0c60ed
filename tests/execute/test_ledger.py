"""Processes that share a device never hold more than its memory between them."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

HOLDER = """
import contextlib, sys
from kernward.execute.ledger import Ledger
from kernward.model.devices import Device

@contextlib.contextmanager
def waiting():
    print("waiting", flush=True)
    yield

ledger = Ledger(Device(name="g", type="gpu", vendor="", arch="", platform="", driver="", memory=1 << 30))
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
