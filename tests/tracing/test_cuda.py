"""CUDA programs: against an imitation of the driver on any machine, and the real ones on a GPU."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

from kernward.tracing.library import PLAIN, Tracing

GUARD = Tracing(guard=True)
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def imitated(trace, build):
    driver = build("libcuda.c", "-w", "-shared", "-fPIC", "-Wl,-Bsymbolic", name="libcuda.so.1")
    host = build("libcuda.c", "-w", "-std=gnu11", "-DHOST")
    return lambda scene, tracing: trace(
        host, scene, env={"LD_LIBRARY_PATH": str(driver.parent)}, tracing=tracing
    )


@pytest.mark.parametrize("tracing", [PLAIN, GUARD])
def test_a_right_host(imitated, tracing):
    report = imitated("right", tracing)
    assert (report.findings, report.notes, report.launches) == ((), (), {"fill": 2})
    assert report.devices[0].name == "NVIDIA Imitation"


@pytest.mark.parametrize(
    ("scene", "tracing", "headline"),
    [
        ("short", PLAIN, "[arg-count] fill declares 2 arguments, the launch passes 1"),
        ("large-block", PLAIN, "[geometry] fill: a group has 2048 work-items, the limit is 1024"),
        ("freed", PLAIN, "[arg-pointer] fill, argument 0: it points into buffer 1 (400 bytes)"),
        ("freed", GUARD, "[arg-pointer] fill, argument 0: it points into buffer 1 (400 bytes)"),
        ("just-past", GUARD, "[out-of-bounds] fill, launch 1, argument 0: a store past the end of buffer 1"),
        (
            "far-past",
            GUARD,
            "[out-of-bounds] fill, launch 1: a load or a store left its buffer: CUDA_ERROR_I",
        ),
    ],
)
def test_a_wrong_host(imitated, headlines, scene, tracing, headline):
    assert headlines(imitated(scene, tracing))[0].startswith(headline)


def test_graphs_are_said_to_be_unseen(imitated):
    assert imitated("graph", PLAIN).notes[0].startswith("launches inside graphs were not seen")


@pytest.mark.gpu
def test_planted_faults_on_a_gpu(trace, planted, headlines):
    wanted = {
        "none": [],
        "store-past": ["[out-of-bounds] axpby, launch 2, argument 0: a store past the end of buffer 2 (4000"],
        "short-workspace": ["[out-of-bounds] partial_sums, launch 1, argument 0: a store past the end of"],
        "unset-output": ["[uninitialised] axpby, launch 2, argument 0: the host read NaNs"],
        "load-past": ["[out-of-bounds] load_then_mask, launch 2: a load or a store left its buffer"],
    }
    for fault, starts in wanted.items():
        found = headlines(trace(planted, fault, tracing=GUARD))
        assert len(found) == len(starts), found
        assert all(map(str.startswith, found, starts)), found


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "codes"), [("masked", []), ("unmasked", ["out-of-bounds"]), ("resnet", [])])
def test_pytorch_and_triton(gpu, name, codes):
    if not all(map(importlib.util.find_spec, ("torchvision", "triton"))):
        pytest.skip("it needs torchvision and Triton")
    words = [sys.executable, HERE / "frameworks.py", name]
    with subprocess.Popen(words if not codes else ["true"], stdout=subprocess.PIPE, text=True) as bare:
        traced = [sys.executable, "-m", "kernward", "trace", "--json", "--guard", *words]
        done = subprocess.run(traced, capture_output=True, text=True)
        digest = "".join(bare.stdout.read().split()[1:])
    findings = json.loads(done.stdout)["findings"]
    assert [one["code"] for one in findings] == codes
    assert findings[0]["kernel"] == "double" if codes else len(digest) == 16 and digest in done.stderr
