"""Nodes that are reached through a real Slurm, which has two nodes on the loopback address."""

import getpass
import os
import signal
import socket
import subprocess
from contextlib import suppress

import psutil
import pytest

from kernward.reports.results_file import read_results

CONFIGURATION = """
ClusterName=tests
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
NodeName=one NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=1
NodeName=two NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=2 Gres=gpu:2
PartitionName=main Nodes=one,two Default=YES PriorityTier=1
PartitionName=urgent Nodes=one,two PriorityTier=2
"""
# A case waits while there is a file `hold-NODE`, and says that it does.
HOLD = """
import time

def pytest_runtest_call(item):
    root, node = pathlib.Path(os.environ["FLEET_TEST_MARK"]), os.environ.get("SLURMD_NODENAME", "here")
    (root / f"busy-{node}").touch()
    while (root / f"hold-{node}").exists():
        time.sleep(0.1)
"""
RUN = ("--kw-nodes=nodes.toml", "--kw-results=r.json")


class Cluster:
    def __init__(self, folder, tool, site):
        self._tool, self._wait, self._jobs = tool, site.wait_until, []
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}
        names = {"host": socket.gethostname().partition(".")[0], "user": getpass.getuser(), "folder": folder}
        ports = [site.free_port() for _ in range(3)]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(ports=ports, **names))
        (folder / "gres.conf").write_text(f"NodeName=two Name=gpu File={folder}/gpu[0-1]\n")
        for name, device in (("gpu0", "/dev/null"), ("gpu1", "/dev/zero")):  # Slurm takes only devices.
            (folder / name).symlink_to(device)
        daemons = (["slurmctld"], ["slurmd", "-N", "one"], ["slurmd", "-N", "two"])
        with (folder / "log").open("w") as log:
            self._daemons = [self._start(*words, "-D", output=log) for words in daemons]
        self._wait(lambda: self._is_up(folder / "log"), "Slurm")

    def _is_up(self, log):
        assert all(daemon.poll() is None for daemon in self._daemons), log.read_text()
        return self.ask("sinfo", "-h", "-N", "-p", "main", "-o", "%t") == ["idle", "idle"]

    def _start(self, name, *words, output=subprocess.DEVNULL):
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        return psutil.Popen([self._tool(name), *words], env=os.environ | self.env, **streams)

    def ask(self, name, *words):
        command = [self._tool(name), *words]
        return subprocess.run(
            command, env=os.environ | self.env, capture_output=True, text=True
        ).stdout.split()

    def states(self, name="kernward"):
        return sorted(self.ask("squeue", "-h", "-n", name, "-o", "%T"))

    def occupy(self, *options):
        """Start someone else's job."""
        self._jobs.append(self._start("srun", "-J", "other", *options, "sleep", "600"))
        self._wait(lambda: self.states("other") == ["RUNNING"] * len(self._jobs), "the other job")

    def vacate(self, name="other"):
        self.ask("scancel", "-n", name)
        self._wait(lambda: not self.states(name), "jobs to end")
        while name == "other" and self._jobs:
            self._jobs.pop().wait()

    def close(self):
        for process in [*(one for daemon in self._daemons for one in daemon.children(True)), *self._daemons]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for daemon in self._daemons:
            daemon.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, tool, module_site):
    started = Cluster(tmp_path_factory.mktemp("s"), tool, module_site)
    yield started
    started.close()


@pytest.fixture
def slurm(cluster, site):
    site.project.env |= cluster.env
    site.hooks(HOLD)
    yield cluster
    cluster.vacate("kernward")
    cluster.vacate()


def until(site, run, condition):
    site.wait_until(lambda: condition() or run.poll() is not None)
    assert run.poll() is None, run.communicate()[0]


def hold(site, *nodes):
    """Gives a condition: that each of them is inside a case."""
    for node in nodes:
        (site.root / f"hold-{node}").touch()
    return lambda: all((site.root / f"busy-{node}").exists() for node in nodes)


def finish(site, slurm, run, status):
    """The output, and where each case ran. Each has one result, and no job is left."""
    out = run.communicate(timeout=300)[0]
    assert run.returncode == status, out
    assert set(slurm.states()) <= {"COMPLETING"}
    site.wait_until(lambda: not slurm.states(), "the queue to empty")
    site.assert_nothing_is_left()
    assert "Traceback" not in out
    record = read_results(site.root / "r.json")
    if record.finished:
        assert sorted(result.id for result in record.results) == sorted(record.selected)
    return out, {result.entry: result.node for result in record.results}


def test_kernels_run_and_a_node_that_stays_queued_holds_nobody_up(site, slurm):
    slurm.occupy("-w", "two", "--exclusive")
    site.entries(*(site.entry(f"case-{n}") for n in range(6)), site.entry("amd", 'requires.arch = "gfx908"'))
    site.nodes(site.node("job", launch="srun --exclusive", count=2, workers=None))
    out, nodes = finish(site, slurm, site.start(*RUN), 0)

    (worked,) = {node for name, node in nodes.items() if name != "amd"}
    (queued,) = {"job-1", "job-2"} - {worked}
    record = read_results(site.root / "r.json")
    assert sorted(result.outcome for result in record.results) == ["not-run", *["passed"] * 6]
    assert f"node {worked} has joined: 1 worker" in out  # Slurm gave it one of the machine's cores.
    assert record.notices[0].startswith(f"node {queued} had not joined by the end, and was cancelled")
    assert record.devices[0].startswith("basic")
    assert not list(site.scratch.glob("kernward-node-*"))


def test_a_queued_node_joins_when_it_starts_and_a_cancelled_job_gives_its_cases_back(site, slurm):
    slurm.occupy("-w", "two", "--exclusive")
    site.entries(*(site.light(f"case-{n}") for n in range(20)), site.light("own", 'requires.labels = "x"'))
    site.nodes(site.node("early", launch="srun -w one"), site.node("late", launch="srun -w two", labels="x"))
    busy = hold(site, "one")
    run = site.start(*RUN, "--kw-require-all")
    until(site, run, lambda: busy() and slurm.states() == ["PENDING", "RUNNING"])
    slurm.ask("scancel", "-n", "kernward", "-t", "RUNNING")
    until(site, run, lambda: slurm.states() == ["PENDING"])
    slurm.vacate()
    out, nodes = finish(site, slurm, run, 0)

    assert (len(nodes), set(nodes.values())) == (21, {"late"})
    assert "CANCELLED" in out.partition("node early was lost")[2].partition("\n")[0]


def test_a_pre_empted_job_gives_its_cases_back(site, slurm):
    site.entries(*(site.light(f"case-{n}") for n in range(20)))
    site.nodes(site.node("here"), site.node("job", launch="srun -w one"))
    busy = hold(site, "here", "one")
    run = site.start(*RUN, "--kw-check-only")
    until(site, run, busy)
    slurm.occupy("-w", "one", "-p", "urgent")
    (site.root / "hold-here").unlink()
    out, nodes = finish(site, slurm, run, 0)

    assert (len(nodes), set(nodes.values())) == (20, {"here"})
    assert "node job was lost" in out


def test_an_idle_job_makes_room_for_a_queued_one_and_each_device_waits_for_it(site, slurm):
    site.entries(*(site.light(f"case-{n}") for n in range(3)))
    site.nodes(*(site.node(name, launch="srun -w one", devices=name) for name in "01"))
    run = site.start(*RUN, "--kw-each-device", "--kw-check-only")
    out = run.communicate(timeout=300)[0]

    assert run.returncode == 0, out
    assert [sorted(one["node"] for one in results) for _, results in site.reports().values()] == [
        ["0", "1"]
    ] * 3
    assert "was released" in out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda number: number.name)
def test_no_job_outlives_an_interrupted_or_killed_run(site, slurm, number):
    site.entries(site.light("one"), site.light("two"))
    slurm.occupy("-w", "two")
    site.nodes(site.node("job", launch="srun -w one"), site.node("queued", launch="srun -w two --exclusive"))
    busy = hold(site, "one")
    run = site.start(*RUN, "--kw-check-only")
    until(site, run, lambda: busy() and slurm.states() == ["PENDING", "RUNNING"])
    os.killpg(run.pid, number)
    if number == signal.SIGKILL:
        site.wait_until(lambda: not slurm.states(), "the queue to empty")
    finish(site, slurm, run, pytest.ExitCode.INTERRUPTED if number == signal.SIGINT else -number)

    assert not read_results(site.root / "r.json").finished
    assert not list(site.scratch.glob("kernward-node-*"))


def test_a_job_keeps_to_the_gpu_that_slurm_assigns(site, slurm):
    slurm.occupy("--gpus=1")
    site.hooks("def pytest_runtest_call(): assert os.environ['CUDA_VISIBLE_DEVICES'] == '1'")
    site.entries(site.light("one"))
    site.nodes(site.node("job", launch="srun --gpus=1"))
    finish(site, slurm, site.start(*RUN, "--kw-check-only", env={"CUDA_VISIBLE_DEVICES": "0"}), 0)

    site.nodes(site.node("job", launch="srun --gpus=1", env={"CUDA_VISIBLE_DEVICES": "0,1"}))
    out, _ = finish(site, slurm, site.start(*RUN), pytest.ExitCode.USAGE_ERROR)
    assert "its env sets CUDA_VISIBLE_DEVICES=0,1, and Slurm assigned it 1" in out


def test_what_slurm_refuses_is_explained(site, slurm):
    site.entries(site.light("one"))
    site.nodes(site.node("typo", launch="srun -p nonesuch"), site.node("twice", launch="srun -n 2"))
    out, _ = finish(site, slurm, site.start(*RUN), pytest.ExitCode.USAGE_ERROR)

    typo, twice = out.partition("no node can be used\n")[2].splitlines()[:2]
    assert "Invalid partition name" in typo
    assert "echo hostname | srun -p nonesuch sh" in typo
    assert "srun needs --ntasks=1" in twice
