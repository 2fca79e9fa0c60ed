"""A `launch` that is no scheduler: how it fails, and what the run then says."""

import json

import pytest

from kernward.reports.results_file import read_results

RUN = ("--kw-nodes=nodes.toml", "--kw-results=r.json", "--kw-html=r.html")
QUEUED = ["sh", "-c", "exec sleep 600"]


def test_a_failed_launch_has_its_remedy_and_fails_a_run_that_the_others_finish(site):
    site.entries(site.light("one"))
    site.nodes(
        site.node("good", launch=["sh", "-c", 'echo a banner; eval "$*"', "launcher"]),
        site.node("missing", launch="no-such-launcher"),
        site.node("deaf", launch=["sh", "-c", '"$@" </dev/null', "launcher"]),
        site.node("bare", launch="env", python="/no/such/python"),
    )
    finished = site.pytest(*RUN, "--kw-check-only")
    assert (finished.status, finished.outcomes) == (1, {"one": "passed"})
    errors = {error.split()[1]: error for error in read_results(site.root / "r.json").errors}
    assert errors.keys() == {"missing", "deaf", "bare"}
    assert "install no-such-launcher on this machine" in errors["missing"]
    assert "kubectl and docker need -i" in errors["deaf"]
    assert "/no/such/python: not found; set the node's `python`" in errors["bare"]
    assert all(f"FAILED: {error}" in finished.out for error in errors.values())
    site.assert_nothing_is_left()


def test_only_the_cases_that_may_need_a_queued_node_wait_for_it(site):
    site.entries(site.light("any"), site.light("nvidia", 'requires.arch = "sm_90"'))
    nodes = site.node("here"), site.node("amd", launch=QUEUED, devices="gfx908")
    site.nodes(*nodes)
    assert site.pytest(*RUN).outcomes == {"any": "passed", "nvidia": "skipped"}

    site.entries(site.light("any"), site.light("amd", 'requires.arch = "gfx9*"'))
    site.nodes("queue_timeout = 6\n", *nodes)
    finished = site.pytest(*RUN)
    assert finished.outcomes == {"any": "passed", "amd": "failed"}
    assert "node amd is unreachable: still queued after 6 s" in finished.texts["amd"]
    site.assert_nothing_is_left()


def test_a_job_whose_device_is_taken_out_makes_room_for_a_queued_one(site, tool):
    site.hooks(
        """
import kernward.runner.runner as runner

def self_test(pool, device, _, real=runner.self_test):
    try:
        pathlib.Path(os.environ["FLEET_TEST_MARK"], "first").touch(exist_ok=False)
    except FileExistsError:
        return real(pool, device)
    return "it is on fire"

runner.self_test = self_test
"""
    )
    site.entries(site.entry("one"))
    one_place = [tool("flock"), f"{site.root}/lock"]
    site.nodes("queue_timeout = 60\n", site.node("job", launch=one_place, count=2))
    finished = site.pytest(*RUN)
    assert finished.outcomes == {"one": "passed"}
    assert "it is on fire" in finished.out


def test_a_program_that_is_ended_just_before_its_job_is_not_blamed(site):
    ending = '[ "$NODE" = good ] || { touch "$0"; kill $$; }'
    site.entries(f'[[entry]]\nname = "one"\ncommand = {json.dumps(["sh", "-c", ending, f"{site.root}/hit"])}')
    site.hooks(
        """
import threading

def pytest_runtest_teardown():
    if os.environ["NODE"] == "doomed":
        threading.Timer(0.5, os.killpg, [0, 15]).start()
"""
    )
    late = ["sh", "-c", f'until [ -e {site.root}/hit ]; do sleep 0.1; done; exec "$0"']
    site.nodes(site.node("doomed", launch="env"), site.node("good", launch=late))
    assert site.pytest(*RUN).status == 0
    assert [results[0]["node"] for _, results in site.reports().values()] == ["good"]


def test_devices_lists_launched_nodes(site):
    site.nodes(site.node("pod", launch="env", count=2))
    finished = site.project.kernward("devices", "--nodes", "nodes.toml", "--json")
    assert finished.status == 0
    assert [(node["name"], node["state"]) for node in json.loads(finished.out)["nodes"]] == [
        ("pod-1", "ready"),
        ("pod-2", "ready"),
    ]


@pytest.mark.parametrize(("words", "status"), [((), 0), (("--kw-each-device", "--kw-require-all"), 1)])
def test_a_node_that_was_never_reached_is_named_and_fails_a_run_on_each_device(site, tool, words, status):
    tool("ssh")
    site.entries(site.light("one"))
    down = f"-F /dev/null -p {site.free_port()} 127.0.0.1"
    site.nodes(site.node("here"), site.node("mi100", down, devices="gfx908"))
    assert site.pytest(*RUN, "--kw-check-only", *words).status == status
    assert site.project.kernward("merge", "r.json", "-o", "m.json").status == status
    for name in ("r.json", "r.html", "m.json"):
        assert "node mi100 is unreachable" in (site.root / name).read_text()
