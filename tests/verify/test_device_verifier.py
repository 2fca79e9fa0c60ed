"""What only a GPU gets by default, run on PoCL: the verifier on the device, and the reuse of buffers."""

from dataclasses import replace
from pathlib import Path

import pytest

from kernward.model.families import ALL
from kernward.runner.runner import Runner
from kernward.suite.plugins import load_registry

INTEGERS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"]
PLACES = ["host", "device"]
PASSED = ("passed", True, ())
KEPT_BYTES = 2 << 20
"""A GPU keeps idle buffers in up to 1/256 of its memory."""


@pytest.fixture(scope="module")
def allocation_log(tmp_path_factory):
    return tmp_path_factory.mktemp("allocations") / "log"


@pytest.fixture(scope="module")
def copy(cpu, run_entries, allocation_log):
    """Runs one line of copying.py. With `gpu`, the harness is told that the CPU is a GPU."""
    pretended = replace(cpu, type="gpu", memory=256 * KEPT_BYTES)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parent)
        patch.setenv("KERNWARD_PLUGINS", "copying")
        patch.setenv("ALLOCATION_LOG", str(allocation_log))
        registry = load_registry()
        with Runner([cpu], registry) as on_cpu, Runner([pretended], registry) as on_gpu:

            def run(line="", dtype="float", *, where="device", tolerance="", gpu=False, inputs="plain"):
                text = f"""
                    [[entry]]
                    name = "e"
                    op = "copy"
                    args = "copy {line} {"numpy=1" * (where == "host")}"
                    dtypes = "{dtype}"
                    inputs = "{inputs}"
                    env = {{ KERNWARD_VERIFY_ON = "{where}" }}
                    {tolerance and f"tolerance = {{ {tolerance} }}"}
                """
                allocation_log.write_text("")
                (result,) = run_entries(text, runner=on_gpu if gpu else on_cpu).values()
                return result

            yield run


def verdict(result):
    return result.outcome, result.verified, result.findings


def only_finding(result):
    (finding,) = result.findings
    assert result.outcome == "failed"
    return finding


@pytest.fixture
def allocated(allocation_log):
    """The sizes of the buffers that the last case asked the driver for."""
    return lambda: [int(size) for size in allocation_log.read_text().split()]


@pytest.mark.parametrize(
    "dtype", [*INTEGERS, "bool", "fp8_e4m3", "fp8_e5m2", "half", "bfloat16", "float", "double"]
)
def test_the_device_seeds_every_type_as_numpy_does(copy, dtype):
    # The device's reference is the input itself, and NumPy checks it against its own seeding.
    for family in ALL:
        assert verdict(copy(dtype=dtype, inputs=family)) == PASSED, family


@pytest.mark.parametrize("where", PLACES)
def test_the_worst_error_is_recorded_as_a_share_of_the_bound(copy, where):
    for error, share in ((0, 0), (0.0005, 0.5), (0.003, 3)):
        result = copy(f"fault=offset at=77 by={error}", where=where, tolerance="absolute = 1e-3")
        assert result.error_share == pytest.approx(share, rel=0.01)


@pytest.mark.parametrize("where", PLACES)
def test_a_double_that_went_through_a_float_fails(copy, where):
    assert verdict(copy(dtype="double", where=where)) == PASSED
    finding = only_finding(copy("fault=narrow", "double", where=where))
    assert finding.code == "mismatch"
    assert "5000 of 5000" in finding.message


def test_a_store_before_the_start_fails(copy):
    # On the CPU as it is: a GPU's self-test would meet a fault here first, and fail every case.
    assert verdict(copy()) == PASSED
    assert only_finding(copy("fault=before")).message == "1 element written before the start of y"


@pytest.mark.parametrize(
    ("line", "side", "index"),
    [
        ("fault=before at=1", "before the start of y", -1),
        ("fault=before at=4096", "before the start of y", -4096),
        ("fault=before-input at=1", "before the start of x", -1),
        ("fault=past at=1", "past the end of y", 100),
        ("fault=past at=4096", "past the end of y", 4195),
    ],
)
def test_both_guard_zones_are_checked_from_end_to_end(copy, line, side, index):
    # A small buffer's zones hold 4,096 floats each. On a CPU, each stray store would cost a new child.
    finding = only_finding(copy(f"n=100 {line}", gpu=True))
    assert (finding.code, finding.message) == ("out-of-bounds", f"1 element written {side}")
    assert finding.actual == f"index {index}"
    assert verdict(copy("n=100", gpu=True)) == PASSED


@pytest.mark.parametrize("where", PLACES)
def test_an_absolute_tolerance_allows_that_much_and_no_more(copy, where):
    within, beyond = (
        copy(f"fault=offset at=77 by={error}", where=where, tolerance="absolute = 1e-3")
        for error in (0.0009, 0.0011)
    )
    assert verdict(within) == PASSED
    finding = only_finding(beyond)
    assert finding.code == "mismatch"
    assert "1 of 5000" in finding.message
    assert "77] = " in finding.expected


def test_numpy_takes_over_where_the_devices_bounds_would_pass_anything(copy):
    inflated = "inflation=1e30 numpy=1"
    assert verdict(copy(inflated)) == PASSED
    finding = only_finding(copy(f"{inflated} fault=offset at=77 by=0.001"))
    assert finding.code == "mismatch"
    assert "77] = " in finding.expected


def test_a_gpu_verifies_on_the_device_unasked(copy):
    assert verdict(copy(where="auto", gpu=True)) == PASSED
    assert "computed on the host" in only_finding(copy(where="auto")).message


@pytest.mark.parametrize("where", PLACES)
@pytest.mark.parametrize("gpu", [True, False], ids=["gpu", "cpu"])
def test_only_a_gpu_reuses_buffers(copy, allocated, where, gpu):
    copy(where=where, gpu=gpu)
    assert verdict(copy("n=4990", where=where, gpu=gpu)) == PASSED
    assert (allocated() == []) == gpu


@pytest.mark.parametrize("where", PLACES)
def test_the_last_cases_answer_does_not_hide_a_missing_store(copy, allocated, where):
    assert verdict(copy(where=where, gpu=True)) == PASSED
    assert only_finding(copy("fault=skip at=77", where=where, gpu=True)).code == "unwritten"
    assert allocated() == []


@pytest.mark.parametrize("where", PLACES)
def test_a_reused_buffer_gets_new_zones_that_fit_the_new_case(copy, allocated, where):
    assert verdict(copy("n=300", where=where, gpu=True)) == PASSED
    assert only_finding(copy("n=200 fault=past at=1", where=where, gpu=True)).actual == "index 200"
    assert allocated() == []
    assert verdict(copy("n=100", where=where, gpu=True)) == PASSED
    assert allocated() == []


def test_a_buffer_above_the_limit_is_freed_and_displaces_no_other(copy, allocated):
    copy(where="host", gpu=True)
    for _ in range(2):
        assert verdict(copy("n=200000", where="host", gpu=True)) == PASSED
        assert [size > KEPT_BYTES for size in allocated()] == [True, True]
    assert verdict(copy(where="host", gpu=True)) == PASSED
    assert allocated() == []


def test_the_buffers_that_were_idle_longest_go_first(copy, allocated):
    # With their zones, the two buffers of each case take 1.25, 0.625 and 0.75 MiB.
    oldest, older, newest = "n=54000", "n=27000", "n=32000"
    for line in (oldest, older, newest, older):
        assert verdict(copy(line, where="host", gpu=True)) == PASSED
    assert allocated() == []
    copy(oldest, where="host", gpu=True)
    assert allocated() == [640 << 10]
