"""A fleet of real sshd servers, at work and refused."""

import json
import os
import sys

import numpy as np
import pytest

_SLOW_ENDING = """
import time

def pytest_unconfigure():
    if "NODE" in os.environ:
        time.sleep(0.5)
        pathlib.Path(os.environ["FLEET_TEST_MARK"], f"ended-{os.environ['NODE']}").touch()
"""


@pytest.fixture(scope="module")
def server(servers):
    return servers()


@pytest.fixture(scope="module")
def fleet_run(module_site, server):
    """Two nodes with different devices and an unreachable one. The entries refer to every kind of file."""
    site, write = module_site, module_site.project.write
    write(
        "kernels/real/far.cl",
        '#include "near.h"\n#include <two.h>\n__kernel void fill(__global int* y) { SET; }',
    )
    write("kernels/real/near.h", '#include "../up.h"')
    write("kernels/up.h", "#define SET y[0] = TWO")
    write("include/two.h", "#define TWO 2")
    (site.root / "regressions/linked").symlink_to("../kernels/real")
    np.save(site.root / "regressions/two.npy", np.array([2], np.int32))
    write("regressions/refs/two.py", "from sibling import TWO\n\ndef two(**_):\n    return {'y': TWO}\n")
    write("regressions/refs/sibling.py", "import numpy\nTWO = numpy.array([2], 'int32')")
    write("regressions/check.sh", '#!/bin/sh\ngrep -q hello "$1"\n').chmod(0o755)
    write("regressions/my input.txt", "hello")
    write("limits/small.toml", "work_group = 64")
    write(
        "tests/test_plain.py",
        """
        import os, pathlib, helper

        def test_plain():
            assert ".scratch" in __file__ and os.environ["ODD"] == "$(touch pwned) 'x' //y"
            assert os.environ["KERNWARD_SEED"] == "7"
            assert pathlib.Path("data/x.txt").read_text() == helper.TEXT
            assert os.path.getmtime("data/x.txt") == 1000
            assert not pathlib.Path("unrelated.bin").exists()
        """,
    )
    write("tests/helper.py", "TEXT = 'x'")
    os.utime(write("data/x.txt", "x"), (1000, 1000))
    site.hooks(_SLOW_ENDING)
    write("unrelated.bin", "")
    write("regressions/gemm.toml", '[[entry]]\nname = "off"\nop = "gemm"\nargs = "-m 2 -n 2 -k 2"')
    site.entries(
        site.entry("includes", source="linked/far.cl", kernel='options = "-I ../include"', want="two.npy"),
        site.entry("reference", kernel='reference = "refs/two.py:two"', want=None),
        '[[entry]]\nname = "command"\ncommand = ["./check.sh", "my input.txt"]\n',
        site.entry("wrong", want=3),
        site.entry("on-a", 'requires = { labels = "a" }'),
        site.entry("on-b", 'requires = { labels = "b" }'),
        site.entry("on-down", 'requires = { labels = "down" }'),
        site.entry("nowhere", 'requires = { arch = "gfx908" }'),
        *(site.entry(f"any-{number}") for number in range(6)),
    )
    python = site.root / "my python; touch pwned"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    odd = {"ODD": "$(touch pwned) 'x' //y"}
    site.nodes(
        'send = ["data"]\n',
        site.node("a", server.ssh(), odd, labels=["a"], devices="basic", python=str(python)),
        site.node("b", server.ssh(), odd, labels=["B"], devices="pthread-"),
        site.node("down", server.ssh(port=site.free_port()), labels=["down"]),
    )
    finished = site.pytest(
        *("-n", "auto", "--kw-nodes", "nodes.toml", site.root / "regressions", "tests"),
        f"--kw-limits={site.root}/limits/small.toml",
        env={"KERNWARD_SEED": "7", "KERNWARD_FIND_ONLY_SOLVER": "Direct"},
    )
    return finished, site.reports()


def test_everything_that_entries_and_tests_refer_to_arrives(fleet_run):
    finished, reports = fleet_run
    assert len(reports) == 15
    assert {name for name, (outcome, _) in reports.items() if outcome != "passed"} == {
        "wrong",
        "on-down",
        "nowhere",
    }
    assert finished.outcomes.keys() == reports.keys()


def test_cases_go_to_the_node_that_fits(fleet_run):
    _, reports = fleet_run
    (on_a,), (on_b,) = reports["on-a"][1], reports["on-b"][1]
    assert (on_a["node"], on_a["device"][:5]) == ("a", "basic")
    assert (on_b["node"], on_b["device"][:7]) == ("b", "pthread")


def test_paths_are_the_controllers(fleet_run):
    finished, reports = fleet_run
    (result,) = reports["wrong"][1]
    assert result["id"] == "regressions/all.toml::wrong"
    assert result["findings"][0]["place"] == "regressions/fill.cl"
    assert "pytest regressions/all.toml::wrong --kw-nodes=nodes.toml" in result["reproduce"]
    assert "kernward-node-" not in finished.out + json.dumps(reports)


def test_an_unreachable_node_is_named_and_its_own_cases_fail(fleet_run):
    finished, reports = fleet_run
    assert "node down is unreachable: ssh: connect to host 127.0.0.1" in finished.out.partition("fleet -")[2]
    assert reports["on-down"][0] == "failed"
    assert "node down is unreachable" in finished.texts["on-down"]
    outcome, (result,) = reports["nowhere"]
    assert outcome == "skipped"
    assert "needs gfx908" in result["reason"]
    assert "node down is unreachable" in result["reason"]


def test_nothing_is_left_on_the_nodes(fleet_run, module_site):
    module_site.assert_nothing_is_left()
    assert not list(module_site.scratch.glob("kernward-node-*"))


def test_workers_get_to_finish(fleet_run, module_site):
    assert {file.name for file in module_site.root.glob("ended-*")} == {"ended-a", "ended-b"}


def other_version(site):
    site.project.write(
        "other/kernward-9.9.dist-info/METADATA", "Metadata-Version: 2.1\nName: kernward\nVersion: 9.9"
    )
    return {"PYTHONPATH": str(site.root / "other")}


def test_devices_shows_the_fleet_and_why_a_node_is_missing(site, server):
    site.nodes(
        site.node("good", server.ssh(), workers=3),
        site.node("newer", server.ssh(), other_version(site)),
        site.node("stranger", server.ssh(known_hosts="nobody")),
        site.node("bare", server.ssh(), python="/no/such/python"),
    )
    finished = site.project.kernward("devices", "--nodes", "nodes.toml", "--json")
    listed = json.loads(finished.out)
    nodes = {node["name"]: node for node in listed["nodes"]}
    assert finished.status == 1
    assert (nodes["good"]["state"], nodes["good"]["workers"]) == ("ready", 3)
    assert nodes["newer"]["state"] == "refused"
    assert "kernward is 9.9 there and 0." in nodes["newer"]["cause"]
    assert "Host key verification failed" in nodes["stranger"]["cause"]
    assert "/no/such/python" in nodes["bare"]["cause"]
    assert [device["node"] for device in listed["devices"] if device["default"]] == ["good"]


def test_a_refused_node_fails_a_run_that_the_others_finish(site, server):
    site.entries(site.light("one"))
    site.nodes(site.node("here"), site.node("newer", server.ssh(), other_version(site)))
    finished = site.pytest("--kw-nodes", "nodes.toml", "--kw-check-only")
    assert (finished.status, finished.outcomes) == (1, {"one": "passed"})
    assert "FAILED: node newer was refused: kernward is 9.9 there" in finished.out


def test_plain_tx(site, server):
    site.entries(site.light("one"), site.light("two"))
    ssh = server.ssh().replace(f"'{server.key}'", str(site.root / "key"))
    (site.root / "key").symlink_to(server.key)
    spec = f"ssh={ssh}//python={sys.executable}//env:KERNWARD_HOME={site.root}/home"
    spec += f"//env:PYTHONPATH={os.environ.get('PYTHONPATH', '')}"
    finished = site.pytest("regressions/all.toml", "--tx", spec, "--kw-check-only")
    assert finished.status == 0
    assert [results[0]["node"] for _, results in site.reports().values()] == ["127.0.0.1"] * 2


def test_with_no_node_there_is_no_run(site, server):
    site.entries(site.entry("one"))
    site.nodes(site.node("down", server.ssh(port=site.free_port())))
    finished = site.pytest("-n", "auto", "--kw-nodes", "nodes.toml")
    assert finished.status == pytest.ExitCode.USAGE_ERROR
    assert "no node can be used\n  node down is unreachable" in finished.out
    assert "Traceback" not in finished.out
