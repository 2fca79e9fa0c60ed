"""Nodes that die or freeze, workers that are killed, and devices that go bad."""

import os
import signal

import pytest

# A case on a doomed node waits until its node's end; the other node waits until the doomed ones have a case.
_HOLD = """
import tempfile, time

def pytest_runtest_call(item):
    root, node = pathlib.Path(os.environ["FLEET_TEST_MARK"]), os.environ["NODE"]
    with tempfile.TemporaryDirectory(prefix="kernward-case-", dir=root / ".scratch"):
        (root / f"busy-{node}").touch()
        while node != "good" or not (root / "go").exists():
            time.sleep(0.1)
"""


def test_a_killed_and_a_frozen_node_cost_only_their_share(site, servers):
    good, killed, frozen = servers(), servers(), servers()
    site.hooks(_HOLD)
    site.entries(*(site.entry(f"case-{number}") for number in range(24)))
    site.nodes(
        "timeout = 10\n",
        site.node("good", good.ssh(), devices="basic"),
        site.node("killed", killed.ssh(), devices="pthread-"),
        site.node("frozen", frozen.ssh(), devices="pthread-"),
        site.node("down", good.ssh(port=site.free_port())),
    )
    run = site.start("-n", "auto", "--kw-nodes", "nodes.toml", "--kw-require-all")
    for node in ("killed", "frozen"):
        site.wait_until(
            lambda node=node: (site.root / f"busy-{node}").exists() or run.poll() is not None, node
        )
    killed.signal(signal.SIGKILL)
    frozen.signal(signal.SIGSTOP)
    (site.root / "go").touch()
    out = run.communicate(timeout=300)[0]
    frozen.signal(signal.SIGCONT)

    assert run.returncode == 0, out
    reports, summary = site.reports(), out.partition("kernward fleet")[2]
    assert len(reports) == 24
    assert {(outcome, results[0]["node"], len(results)) for outcome, results in reports.values()} == {
        ("passed", "good", 1)
    }
    assert "node killed was lost" in summary
    assert "node frozen was lost: no answer for 10 s" in summary
    assert "node down is unreachable" in summary
    site.assert_nothing_is_left()
    # The frozen node cleans up as it wakes. The killed one could not.
    site.wait_until(lambda: len(list(site.scratch.glob("kernward-node-*"))) == 1, "a scratch folder to go")


def test_what_only_a_lost_node_could_run_fails(site, servers):
    doomed = servers()
    site.hooks(_HOLD)
    (site.root / "go").touch()
    site.entries(site.light("any"), *(site.light(name, 'requires = { labels = "x" }') for name in "ab"))
    site.nodes(site.node("good"), site.node("doomed", doomed.ssh(), labels="x"))
    run = site.start("--kw-nodes", "nodes.toml", "--kw-check-only")
    site.wait_until(lambda: (site.root / "busy-doomed").exists() or run.poll() is not None, "a case")
    doomed.signal(signal.SIGKILL)
    out = run.communicate(timeout=300)[0]

    reports = site.reports()
    assert run.returncode == 1, out
    assert {name: outcome for name, (outcome, _) in reports.items()} == {
        "any": "passed",
        "a": "failed",
        "b": "failed",
    }
    (result,) = reports["a"][1]
    assert "no device that fits is left: node doomed was lost" in result["reason"]
    assert (result["entry"], result["reproduce"].split()[1]) == ("a", "regressions/all.toml::a")


def test_a_frozen_worker_is_replaced(site):
    site.hooks(
        """
def pytest_runtest_call():
    if os.environ["PYTEST_XDIST_WORKER"] == "gw0":
        import signal
        os.kill(os.getpid(), signal.SIGSTOP)
"""
    )
    site.entries(site.light("one"))
    site.nodes("timeout = 8\n", site.node("here"))
    finished = site.pytest("--kw-nodes", "nodes.toml", "--kw-check-only")
    assert (finished.status, finished.outcomes) == (0, {"one": "passed"})
    assert (
        "worker gw0 on here: no answer for 10 s, in regressions/all.toml::one; it was replaced"
        in finished.out
    )
    site.assert_nothing_is_left()


def test_half_of_forty_cases_kill_their_worker(site, servers):
    site.hooks(
        """
def pytest_runtest_call(item):
    tries = pathlib.Path(os.environ["FLEET_TEST_MARK"], f"tries-{item.name}")
    with tries.open("a") as file:
        file.write("x")
    if item.name.startswith("killer") or (item.name == "fine-0" and tries.read_text() == "x"):
        os.kill(os.getpid(), 9)
"""
    )
    names = [f"{kind}-{number}" for number in range(20) for kind in ("killer", "fine")]
    site.entries(*map(site.light, names))
    lean = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "xdist.plugin,kernward.pytest_plugin"}
    site.nodes(site.node("here", env=lean), site.node("there", servers().ssh(), lean, devices="1"))
    finished = site.pytest("--kw-nodes", "nodes.toml", "--kw-check-only")

    assert finished.status == 1
    assert finished.outcomes == {name: "failed" if "killer" in name else "passed" for name in names}
    for name, (_, results) in site.reports().items():
        codes = [finding["code"] for result in results for finding in result["findings"]]
        tries = len((site.root / f"tries-{name}").read_text())
        assert (len(results), codes) == (1, ["crash"] * ("killer" in name))
        assert tries == (2 if "killer" in name or name == "fine-0" else 1)
    site.assert_nothing_is_left()


def test_a_device_that_fails_its_self_test_after_a_crash_gets_no_more(site):
    site.hooks(
        """
import kernward.runner.runner as runner

broken, self_test = pathlib.Path(os.environ["FLEET_TEST_MARK"], "broken"), runner.self_test
runner.self_test = lambda pool, device, _: "it is on fire" if broken.exists() else self_test(pool, device)

def pytest_runtest_teardown(item):
    if item.name == "crash":
        broken.touch()
"""
    )
    site.project.write("regressions/trap.cl", "__kernel void fill(__global int* y) { __builtin_trap(); }")
    site.entries(
        site.entry("crash", source="trap.cl"), *(site.entry(f"later-{number}") for number in range(3))
    )
    finished = site.pytest("-n", "1", "--kw-device", "0", env={"KERNWARD_HOME": str(site.root / "home")})

    assert set(finished.outcomes.values()) == {"failed"}
    assert "[crash]" in finished.texts["crash"]
    assert all("it is on fire" in finished.texts[f"later-{number}"] for number in range(3))
    assert "device 0 was taken out" in finished.out.partition("kernward fleet")[2]


@pytest.mark.parametrize("remote", [False, True])
def test_ctrl_c_ends_everything(site, servers, remote):
    site.hooks(_HOLD)
    site.entries(site.entry("one"), site.entry("two"))
    site.nodes(site.node("slow", servers().ssh() if remote else None))
    words = ("--kw-nodes", "nodes.toml") if remote else ("-n", "1")
    run = site.start(*words, "--kw-check-only", env={"NODE": "slow"})
    site.wait_until(lambda: (site.root / "busy-slow").exists() or run.poll() is not None, "a case")
    os.killpg(run.pid, signal.SIGINT)
    out = run.communicate(timeout=300)[0]

    assert run.returncode == pytest.ExitCode.INTERRUPTED, out
    assert "Traceback" not in out
    site.assert_nothing_is_left()
    assert not [*site.scratch.glob("kernward-node-*"), *site.scratch.glob("kernward-case-*")]
