"""`-n` on one machine with two devices."""

import os
import pty
from contextlib import suppress

import pytest

_DRIVER_BUG = """
from dataclasses import replace
from kernward.runner.runner import Runner
from kernward.model.findings import Code, Finding
from kernward.model.results import Reach

observe = Runner._observe_in_child

def on_a_poor_device(self, case, device):
    seen = observe(self, case, device)
    if device.name.startswith("basic") and case.name == "split":
        return replace(seen, findings=(Finding(code=Code.MISMATCH, message="only here"),))
    if device.name.startswith("basic") and case.name == "large":
        return replace(seen, reach=Reach.SKIPPED, reason="too large")
    return seen

Runner._observe_in_child = on_a_poor_device
"""


@pytest.fixture
def two_devices(site):
    site.hooks(_DRIVER_BUG)
    site.entries(
        *map(site.entry, ("same", "split", "large")), site.entry("gpu", 'requires = { type = "gpu" }')
    )
    return site


@pytest.mark.parametrize("workers", ["0", "2"])
def test_each_device_with_and_without_workers(two_devices, workers):
    finished = two_devices.pytest("-n", workers, "--kw-each-device", "--kw-device=0", "--kw-device=1")
    outcomes = {
        name: (outcome, [result["outcome"] for result in results])
        for name, (outcome, results) in two_devices.reports().items()
    }
    assert outcomes == {
        "same": ("passed", ["passed", "passed"]),
        "split": ("failed", ["failed", "passed"]),
        "large": ("passed", ["not-run", "passed"]),
        "gpu": ("skipped", ["not-run"]),
    }
    differing = finished.out.partition("devices disagree (1):\n")[2].splitlines()[0]
    assert differing.startswith("  regressions/all.toml::split: [mismatch] on basic")
    assert "; passed on pthread" in differing


def test_one_worker_with_two_devices_and_then_the_last_failed(two_devices):
    finished = two_devices.pytest("-n", "1", "--kw-device=0", "--kw-device=1")
    assert finished.outcomes == {"same": "passed", "split": "failed", "large": "passed", "gpu": "skipped"}
    assert two_devices.reports()["large"][1][0]["device"].startswith("pthread")
    assert two_devices.pytest("-n", "1", "--lf", "--kw-check-only").outcomes == {"split": "failed"}


def test_ordinary_tests_keep_their_fixtures_and_groups(site):
    site.entries(site.light("one"), site.light("dropped"))
    site.project.write("regressions/broken.toml", "[[entry]]\nnam = 1")
    site.project.write(
        "test_plain.py",
        """
        import pytest

        @pytest.fixture(scope="session")
        def once(worker_id):
            with open(f"once-{worker_id}", "x"):
                yield

        @pytest.mark.parametrize("number", range(60))
        def test_many(once, number):
            pass

        @pytest.mark.xdist_group("together")
        @pytest.mark.parametrize("number", range(20))
        def test_grouped(once, worker_id, number):
            open(f"grouped-{worker_id}", "a").close()
        """,
    )
    finished = site.pytest("-n", "2", "--dist", "loadgroup", "-k", "not dropped", "--kw-check-only")
    assert finished.status == 1
    assert [outcome for outcome, _ in site.reports().values()] == ["passed"] * 81
    assert len(list(site.root.glob("grouped-*"))) == 1
    assert finished.out.count("ERROR collecting regressions/broken.toml") == 1


def test_an_installed_package_with_unruly_ordinary_tests(site):
    site.project.write("lib/suite/__init__.py", "")
    site.project.write(
        "lib/suite/regressions/all.toml",
        site.entry("gpu", 'requires = { type = "gpu" }', source="../../../regressions/fill.cl"),
    )
    site.project.write(
        "lib/suite/test_unruly.py",
        """
        import os, time
        from unittest import mock

        def test_mocks_sleep():
            sleep = time.sleep
            with mock.patch("time.sleep") as mocked:
                sleep(1.2)
            assert not mocked.called

        def test_records_an_object(record_property):
            record_property("odd", lambda: None)

        def test_crashes_once(worker_id):
            if worker_id == "gw0":
                os._exit(1)
        """,
    )
    words = ("-n", "1", "--pyargs", "suite", "-p", "no:capture", "-o", "pythonpath=lib")
    finished = site.pytest(*words)
    assert finished.outcomes == {
        "gpu": "skipped",
        "test_mocks_sleep": "passed",
        "test_records_an_object": "passed",
        "test_crashes_once": "failed",
    }
    assert "FAILED: every case was skipped" in finished.out


def test_named_cases_run_whatever_their_stage_and_outside_files_keep_apart(site):
    text = site.entry("one", 'stage = "nightly"') + site.entry("two", 'stage = "nightly"')
    text += '[[entry]]\nname = "op"\nstage = "nightly"\nop = "gemm"\nargs = "-m 2 -n 2 -k 2"\n'
    for name in "ab":
        site.project.write(f"regressions/{name}.toml", text)
    (site.root / "inner").mkdir()
    named = ("regressions/a.toml::one", f"{site.root}/regressions/b.toml::one", "regressions/b.toml::op")
    finished = site.pytest("--collect-only", "-q", "--rootdir=inner", *named, "regressions/a.toml")
    assert {line.partition("[")[0] for line in finished.out.splitlines() if "::" in line} == {
        "../regressions/a.toml::one",
        "../regressions/b.toml::one",
        "../regressions/b.toml::op",
    }


def test_an_idle_worker_takes_what_waits_behind_a_slow_case(site):
    # Whichever case starts first lasts until all the others, some of them queued behind it, are reported.
    site.hooks(
        """
import time

def pytest_runtest_call(item):
    root = pathlib.Path(os.environ["FLEET_TEST_MARK"])
    try:
        (root / "slow").touch(exist_ok=False)
    except FileExistsError:
        return
    while not (root / "reports").exists() or len((root / "reports").read_text().splitlines()) < 39:
        time.sleep(0.1)
"""
    )
    site.entries(*(site.entry(f"case-{number}") for number in range(40)))
    assert site.pytest("-n", "2", "--kw-check-only").status == 0
    assert len(site.reports()) == 40


def test_a_terminal_gets_the_live_table_and_x_stops_at_the_first_failure(site):
    site.entries(*(site.entry(f"case-{number}", source="empty.cl") for number in range(20)))
    site.project.write("regressions/empty.cl", "__kernel void other(void) {}")
    ours, theirs = pty.openpty()
    run = site.start("-n", "1", "-x", "--kw-check-only", stdout=theirs, env={"CI": "", "TERM": "xterm"})
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            screen += chunk
    os.close(ours)
    assert run.wait() == pytest.ExitCode.INTERRUPTED
    assert len(site.reports()) == 1
    assert b" of 20 done" in screen


def test_workers_that_collect_different_items_fail_the_run(site):
    site.hooks(
        """
def pytest_collection_modifyitems(items):
    del items[: os.environ["PYTEST_XDIST_WORKER"] == "gw1"]
"""
    )
    site.entries(site.light("one"), site.light("two"))
    finished = site.pytest("-n", "2", "--kw-check-only")
    assert finished.status == 1
    assert "collected different items: only worker gw0 has regressions/all.toml::one" in finished.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("-n", "1", "regressions/all.toml::nope", "--kw-check-only"), "ERROR: not found: "),
        (("-n", "2", "--dist", "each"), "use --kw-each-device"),
        (("--kw-nodes", "missing.toml"), "missing.toml: cannot be read"),
    ],
)
def test_usage_errors_are_one_line(site, words, message):
    site.entries(site.entry("one"))
    finished = site.pytest(*words)
    assert finished.status == pytest.ExitCode.USAGE_ERROR
    assert finished.out.count(message) == 1
    assert "Traceback" not in finished.out
    assert "INTERNALERROR" not in finished.out
