"""Guarding under OpenCL: faults that the host itself never notices, and a right host left as it was."""

import os
import subprocess
import sys

import pytest

from kernward.tracing.library import Tracing, recording

GUARD = Tracing(guard=True)
DEVICES = ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)]


@pytest.fixture
def env(request, kind):
    if kind == "gpu":
        request.getfixturevalue("gpu")
    return {"DEVICE": kind}


@pytest.mark.parametrize("kind", DEVICES)
def test_a_right_host_sees_no_difference(trace, guarded, env, capfd):
    plain = trace(guarded, "right", env=env)
    printed = capfd.readouterr().out
    report = trace(guarded, "right", env=env, tracing=GUARD)
    assert capfd.readouterr().out == printed
    assert "flags 1, 400 bytes at 1024, parent right" in printed
    assert (report.findings, report.notes, report.launches) == ((), (), plain.launches)


@pytest.mark.parametrize("kind", DEVICES)
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("store-past", "axpby, launch 3, argument 0 (y): a store past the end of buffer 2 (4000 bytes)"),
        ("store-before", "axpby, launch 3, argument 0 (y): a store before the start of buffer 2 (4000"),
        ("short-workspace", "partial_sums, launch 1, argument 0 (workspace): a store past the end of buf"),
    ],
)
def test_a_stray_store_is_named(trace, guarded, env, fault, message):
    first = trace(guarded, fault, env=env, tracing=GUARD).findings[0]
    assert (first.code, first.warning) == ("out-of-bounds", False)
    assert first.message.startswith(message)


@pytest.mark.parametrize(
    ("fault", "headline"),
    [
        ("unset-output", "[uninitialised] axpby, launch 3, argument 0 (y): the host read results computed"),
        ("skips-last", "warning [uninitialised] axpby, launch 3, argument 0 (y): the host read memory that"),
        ("load-past", "[out-of-bounds] axpby, launch 3, argument 1 (x): a load from outside buffer 1 (4000"),
    ],
)
def test_poison_that_reaches_the_host(trace, guarded, headlines, fault, headline):
    assert headlines(trace(guarded, fault, tracing=GUARD))[0].startswith(headline)
    assert not trace(guarded, fault).findings


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("copy-past", "a copy to buffer 3 (40 bytes) covers bytes 0 to 44"),
        ("fill-past", "a fill of buffer 3 (40 bytes) covers bytes 40 to 44"),
        ("rows-past", "a copy from buffer 3 (40 bytes) covers bytes 0 to 44"),
    ],
)
def test_copies_and_fills_are_checked_with_no_guard_too(trace, guarded, headlines, fault, message):
    assert headlines(trace(guarded, fault)) == [f"[buffer-size] {message}"]


def test_a_sub_buffer_cannot_reach_into_a_zone(guarded):
    with recording(os.environ, GUARD) as record:
        subprocess.run([guarded, "long-part"], env=record.env, check=True)


def test_what_cannot_be_guarded_is_said_and_does_not_hang(trace, guarded):
    report = trace(guarded, "unwatched", tracing=GUARD)
    assert not report.findings
    assert ["USE_HOST_PTR" in report.notes[0], "waiting for the program" in report.notes[1]] == [True, True]


def test_random_bits_are_not_taken_for_poison(trace, tmp_path):
    script = tmp_path / "bits.py"
    script.write_text(
        "import numpy as np, pyopencl as cl, pyopencl.array as array\n"
        "queue = cl.CommandQueue(cl.create_some_context(False))\n"
        "bits = np.random.default_rng(0).integers(0, 2**32, 1 << 16, np.uint32)\n"
        "bits[:3] = 0x7FE57D5A, 0x7FA57D5A, 0x7FA67C41\n"
        "assert ((array.to_device(queue, bits) ^ 0).get() == bits).all()\n"
    )
    report = trace(sys.executable, script, tracing=GUARD)
    assert (report.findings, sum(report.launches.values())) == ((), 1)
