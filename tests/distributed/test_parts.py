"""The nodes file, specs, the synced files, the stores and the display, each in this process."""

import io
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from rich.console import Console

from kernward.distributed import hosts, probe, routing, synced_files
from kernward.distributed.controller import nodes_of_specs
from kernward.distributed.hosts import Fleet, State, differences
from kernward.distributed.link import Link, Watchdog, command_for
from kernward.distributed.live_table import LiveTable
from kernward.distributed.nodes import Node, NodeList, read_nodes
from kernward.distributed.progress import DeviceState, EtaEstimator, LogLines, Snapshot
from kernward.distributed.routing import RoutingInfo
from kernward.distributed.synced_files import add_entry_file
from kernward.formats.files import HEADER_SUFFIXES, SUFFIXES
from kernward.model.devices import Requires
from kernward.model.errors import KernwardError


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNWARD_HOME", str(tmp_path))
    return tmp_path


def test_a_nodes_file(tmp_path):
    text = '[[node]]\r\nname = "a"\r\nssh = "ssh -p 22 -i \'my key\' h"\r\n'
    text += 'devices = [0, "gpu"]\r\nenv = { A = 1 }'
    (tmp_path / "n.toml").write_bytes(text.encode("utf-16"))
    assert read_nodes(tmp_path / "n.toml").nodes == (
        Node(name="a", ssh=("-p", "22", "-i", "my key", "h"), devices=("0", "gpu"), env={"A": "1"}),
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it lists no node"),
        ('[[node]]\nssh = "h"', "n.toml:1: name is missing"),
        ('[[node]]\nname = "a"\nworker = 2', "n.toml:3: unknown key 'worker'; did you mean 'workers'"),
        ('[[node]]\nname = "a"\nworkers = 0', "n.toml:3: workers: expected a whole number of 1 or more"),
        ('[[node]]\nname = "a"\nssh = ""', "n.toml:3: ssh is empty"),
        ('[[node]]\nname = "a"\n[[node]]\nname = "a"', "n.toml:4: two nodes are named 'a'"),
        ('[[node]]\nname = "a"\nlaunch = ""', "n.toml:3: launch is empty"),
        ('[[node]]\nname = "a"\nssh = "h"\nlaunch = "srun"', "n.toml:4: launch and ssh both"),
        ('[[node]]\nname = "a"\ncount = 2', "n.toml:3: count repeats a node's launch"),
        ('[[node]]\nname = "a"\nlaunch = "srun"\ncount = 9999', "n.toml:4: count: expected at most 1024"),
        ('send = "x"\n[[node]]\nname = "a"', "n.toml:1: send: there is no"),
    ],
)
def test_a_bad_nodes_file(tmp_path, text, message):
    (tmp_path / "n.toml").write_text(text)
    with pytest.raises(KernwardError, match=message):
        read_nodes(tmp_path / "n.toml")


def test_specs_become_nodes():
    node_list = nodes_of_specs(
        ["popen//via=p", "popen//via=p", "ssh=-p 2 b//python=py//env:A=1", "popen"], ["id=p//ssh=a"]
    )
    assert node_list.nodes == (
        Node(name="p", ssh=("a",), workers=2),
        Node(name="b", ssh=("-p", "2", "b"), python=("py",), env={"A": "1"}, workers=1),
        Node(name="local", workers=1),
    )
    with pytest.raises(KernwardError, match="`popen` or `ssh=HOST` only"):
        nodes_of_specs(["vagrant_ssh=default"])


def test_ssh_never_prompts_and_checks_keys_as_it_would():
    *words, remote = command_for(Node(name="a", ssh=("-o", "BatchMode=no", "h"), python=("~/a b/python",)))
    assert words == ["ssh", "-T", "-C", "-o", "BatchMode=yes", "-o", "BatchMode=no", "h"]
    assert "exec ~/'a b/python' -u" in shlex.split(remote)[2]


def test_differences_between_installations():
    ours = {"packages": {"kernward": "1", "mine": "2"}, "files": {"mine/k.cl": "a"}, "error": ""}
    assert differences(ours, ours) == ""
    assert differences(ours, ours | {"packages": {"kernward": "1", "extra": "3"}}) == (
        "extra is 3 there and missing here; mine is missing there and 2 here"
    )
    assert differences(ours, ours | {"files": {"mine/k.cl": "b"}}).endswith("the files differ: mine/k.cl")


def test_every_kind_of_kernel_file_is_compared_between_nodes(tmp_path, monkeypatch):
    names = {f"k{suffix}" for suffix in (*SUFFIXES, *HEADER_SUFFIXES, ".S")} | {"__init__.py"}
    (tmp_path / "acme").mkdir()
    for name in (*names, "k.cl~"):
        (tmp_path / "acme" / name).touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert dict(probe._digests("acme")).keys() == {f"acme/{name}" for name in names}


def test_an_absent_node_is_known_by_its_last_devices(home, cpu):
    node = Node(name="gone", python=("/no/such/python",), labels=frozenset("x"))
    hosts.remember_devices(node, [cpu])
    with closing(Fleet(NodeList(nodes=(node,)))) as fleet:
        fleet.survey()
    (host,) = fleet.hosts
    assert host.state is State.UNREACHABLE
    assert [(one.model, one.arch, one.labels) for one in host.devices] == [(cpu.model, cpu.arch, {"x"})]
    next((home / "nodes").iterdir()).write_text("[1]")
    assert hosts.last_seen_devices(node) == []


def test_a_node_outlives_a_message_for_a_process_that_is_ending():
    """Its channel closes while the write to it fails."""
    ending = """
        def forward(message):
            proxy.close()
            raise BrokenPipeError

        proxy = channel.gateway.newchannel()
        proxy.setcallback(forward)
        channel.send(proxy)
    """
    with closing(Watchdog()) as watchdog, closing(Link(Node(name="here"), watchdog, 300)) as link:
        link.open({})
        link._group["agent"].remote_exec(ending).receive().send("too late")
        assert link.spawn("next").remote_exec("channel.send(7)").receive() == 7


def test_what_a_node_that_was_never_seen_is_meant_for():
    node = Node(name="a", devices=("gfx908",), labels=frozenset("x"))
    meant = {Requires(labels="x"), Requires(arch="gfx9*")}
    for wanted in (*meant, Requires(labels="y", arch="gfx908"), Requires(arch="sm_90"), Requires()):
        assert hosts.is_meant_for(node, RoutingInfo("", requires=(wanted,))) == (wanted in meant)


def test_assembly_includes_are_sent_and_nothing_else(project):
    file = project.write("r/a.toml", '[[entry]]\nkernel = { source = "k.s", options = ["-I", "../inc"] }')
    project.write("r/k.s", '.include "../common/macros.txt"\n.include "k.s"')
    for name in ("common/macros.txt", "inc/deep/x.inc", "inc/huge.o", "r/other.s"):
        project.write(name, "")
    load = synced_files.SyncedFiles(project.root)
    add_entry_file(load, file)
    sent = {str(path.relative_to(project.root)) for path in load.files}
    assert sent == {"r/a.toml", "r/k.s", "common/macros.txt", "inc/deep/x.inc"}


def test_too_much_to_send_is_refused(tmp_path):
    with (tmp_path / "big.npy").open("wb") as sparse:
        sparse.truncate(synced_files.MAX_BYTES + 1)
    with pytest.raises(KernwardError, match=r"more than 1 GiB .* the largest is .*big.npy"):
        synced_files.SyncedFiles(tmp_path).add(tmp_path / "big.npy")


def test_durations_survive_concurrent_runs_and_damage(home):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(routing.record_durations, [[(f"{run}", "model", run)] for run in range(8)]))
    assert routing.recorded_durations([*"01234567", "new"]) == [*({"model": run} for run in range(8)), {}]
    (home / "durations/v1.sqlite3").write_text("not a database" * 100)
    assert routing.recorded_durations(["1"]) == [{}]
    routing.record_durations([("1", "model", 5)])
    assert routing.recorded_durations(["1"]) == [{"model": 5}]


def test_the_time_left_follows_the_latest_pace():
    pace = EtaEstimator()
    assert pace.seconds_left(100, now=0) is None
    for _ in range(50):
        pace.note(estimated=10, taken=5, now=0)
    assert pace.seconds_left(100, now=0) == 50
    for _ in range(50):
        pace.note(estimated=0.01, taken=0.5, now=0)
    assert pace.seconds_left(1, now=0) == pytest.approx(50)
    assert pace.seconds_left(1, now=80) == 80


def test_progress_in_a_log_and_on_a_small_terminal():
    busy = DeviceState(name="a 0: [bold]H100", state="running", done=7, detail="case[x]")
    devices = [*[busy] * 20, replace(busy, name="b 0", state="out", detail="lost")]
    snapshot = Snapshot(done=140, total=400, failed=1, seconds_left=200, devices=devices)
    lines, screen = [], io.StringIO()
    LogLines(lines.append, period=0).show(lambda: snapshot)
    assert lines == ["kernward: 140 of 400 done, 1 failed, about 3 min left; devices: 20 running, 1 out"]
    with closing(
        LiveTable(Console(file=screen, force_terminal=True, width=90, height=12, _environ={}))
    ) as table:
        table._draw(snapshot)
    for text in ("b 0", "lost", "[bold]H100", "case[x]", "and 15 more: 15 running", "about 3 min left"):
        assert text in screen.getvalue()
