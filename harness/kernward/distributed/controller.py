"""xdist's controlling session, with Kernward's scheduling in place of its own.

A scheduler alone would not do. xdist starts and replaces workers one by one while everything waits, gives
up when one cannot be started, reports a crashed item whether or not it is tried again, and never times out.
"""

import gc
import os
import shlex
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace

import pytest
from execnet import XSpec

from kernward.distributed.dispatch import Dispatch
from kernward.distributed.hosts import Host, State
from kernward.distributed.internals import XdistSession, tx_specs
from kernward.distributed.link import last_line
from kernward.distributed.nodes import Node, NodeList, read_nodes
from kernward.distributed.pending import PendingResults
from kernward.distributed.pool import Worker, WorkerPool
from kernward.distributed.progress import Display
from kernward.distributed.run_state import RunState, usage_errors
from kernward.distributed.slots import WorkerSlot, worker_slots
from kernward.distributed.synced_files import SyncedFiles
from kernward.messages import counted
from kernward.model.errors import KernwardError
from kernward.suite.nodes import beside

_TICK = 0.2


class XdistOptions:
    """Made before xdist reads the options. `_count` is that of `-n`, or None to go by the devices."""

    def __init__(self, run: RunState, files_for_nodes: Callable[[], SyncedFiles]) -> None:
        self._run, self._files_for_nodes, option = run, files_for_nodes, run.option
        self._count: int | None = None
        if option.dist == "each":
            raise KernwardError("--dist each does not apply to entries; use --kw-each-device")
        if option.kw_nodes is not None:
            if option.tx:
                raise KernwardError("--kw-nodes and --tx both say where workers run; give one of them")
            run.node_list = read_nodes(beside(run.config.invocation_params.dir, option.kw_nodes))
        elif option.tx and option.numprocesses != 0:
            self._adopt_specs()
        if option.numprocesses is None:
            option.numprocesses = "auto"
        elif isinstance(option.numprocesses, int):
            self._count = option.numprocesses

    def _adopt_specs(self) -> None:
        option = self._run.option
        node_list = nodes_of_specs(tx_specs(self._run.config), option.px)
        option.tx, option.px = [], []
        if [replace(node, workers=None) for node in node_list.nodes] == [Node(name="local")]:
            option.numprocesses = node_list.nodes[0].workers
        else:
            self._run.node_list = node_list

    @pytest.hookimpl(wrapper=True)
    def pytest_xdist_auto_num_workers(self) -> Generator[None, int, int]:
        """xdist's answer counts only if the user set it. The devices are listed once the session starts."""
        count = yield
        if os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS"):
            self._count = count
        return count

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if config.pluginmanager.hasplugin("dsession"):
            Controller(self._run, self._count, self._files_for_nodes)
        elif self._run.node_list and not config.option.collectonly:
            raise pytest.UsageError("nodes need workers, so they cannot be used with -n 0 or --pdb")


def nodes_of_specs(specs: Sequence[str], proxies: Sequence[str] = ()) -> NodeList:
    """Each spec is one worker, and equal specs share a node."""
    by_id = {spec.id: spec for spec in map(_parsed, proxies)}
    nodes: list[Node] = []
    for text in specs:
        node = _node_of(_parsed(text), by_id)
        same = next((at for at, other in enumerate(nodes) if replace(other, workers=None) == node), None)
        if same is None:
            nodes.append(replace(node, workers=1))
        else:
            nodes[same] = replace(node, workers=(nodes[same].workers or 0) + 1)
    names = [node.name for node in nodes]
    return NodeList(
        nodes=tuple(
            replace(node, name=f"{node.name}-{at + 1}") if names.count(node.name) > 1 else node
            for at, node in enumerate(nodes)
        )
    )


def _parsed(text: str) -> XSpec:
    try:
        spec = XSpec(text)
        shlex.split(str(spec.python))
    except (ValueError, IndexError, AttributeError) as error:
        raise KernwardError(f"--tx {text}: not a spec of execnet's: {error}") from None
    if not (spec.popen or isinstance(spec.ssh, str)):
        raise KernwardError(f"--tx {text}: entries run through `popen` or `ssh=HOST` only")
    return spec


def _node_of(spec: XSpec, proxies: Mapping[str | None, XSpec]) -> Node:
    if spec.via and (spec.via not in proxies or spec.ssh):
        raise KernwardError(f"--tx {spec}: `via` needs `popen`, and a --px with id={spec.via}")
    host = proxies[spec.via] if spec.via else spec
    ssh = (host.ssh or "").split()
    return Node(
        name=host.id or (ssh[-1] if ssh else "local"),
        ssh=(*(("-F", str(host.ssh_config)) if ssh and host.ssh_config else ()), *ssh),
        python=tuple(shlex.split(str(spec.python or host.python or ""))),
        env={name: str(value) for name, value in (host.env | spec.env).items()},
    )


class Controller(XdistSession):
    """Runs the workers until every item has its result. It registers itself."""

    def __init__(
        self, run: RunState, workers: int | None, files_for_nodes: Callable[[], SyncedFiles]
    ) -> None:
        self._run, self._workers, self._files_for_nodes = run, workers, files_for_nodes
        super().__init__(run.config)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._run.validate()

    @pytest.hookimpl
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._pytest_session = session
        with usage_errors():
            self._set_up()
        gc.freeze()  # Modules live to the end, where pytest would walk them again and again.
        fleet = self._run.fleet
        try:
            while self._pool.workers or (fleet.queued and not self._dispatch.stopping):
                self.handle_event(_TICK, self._pool.is_current)
                with usage_errors():
                    self._admit_arrivals()
                self.shouldstop = self.shouldstop or session.shouldstop
                if self.shouldstop or self._dispatch.finished:
                    self._dispatch.stop()
                self._dispatch.end_idle_jobs()
                self._display.refresh()
        finally:
            self._display.close()
            self._dispatch.close()
            self._account_for_nodes()
        self.raise_if_stopped()
        if not (self._dispatch.finished or self._run.faults):
            self._run.faults.append("no worker could be started, so nothing was tested")
        return True

    def _set_up(self) -> None:
        run, config, fleet = self._run, self.config, self._run.fleet
        with_workers = [host for host in fleet.ready if self._has_work(host)]
        self._any_local = any(not host.node.remote for host in with_workers)
        remote = [host for host in with_workers if host.node.remote]
        if remote or fleet.queued:
            synced = self._files_for_nodes()
            fleet.launch(synced)
            fleet.deliver(synced, remote)
            fleet.require_one()
        for host in fleet.hosts:
            self._note_absence(host)
        slots = self._slots([host for host in with_workers if not host.absent])
        absent = {device: host.trouble for host in fleet.hosts if host.absent for device in host.devices}
        pending = PendingResults(slots, run.option.kw_each_device, absent, fleet.awaits)
        expected = len(slots) + sum(host.node.workers or self._workers or 1 for host in fleet.queued)
        run.option.numprocesses, run.option.tx = expected, ["popen"] * expected
        self.prepare(self._pytest_session, expected)
        self._pool = WorkerPool(self, fleet, pending.slots)
        self._display = Display(config, pending, self._pool, fleet)
        config.pluginmanager.register(self._display, "kernward-display")
        self._dispatch = Dispatch(run, pending, self._pool, self._display, self.count_towards_maxfail)
        for slot in range(len(slots)):
            self._pool.start(slot)

    def _has_work(self, host: Host) -> bool:
        """Where the fleet has no device at all, contracts are still checked."""
        return bool(host.devices or not (self._run.devices or self._run.option.kw_device))

    def _slots(self, hosts: Sequence[Host]) -> list[WorkerSlot]:
        return worker_slots(hosts, self._workers, self._run.option.maxprocesses, self._any_local)

    def _note_absence(self, host: Host) -> None:
        if host.absent:
            (self._run.notices if host.state is State.UNREACHABLE else self._run.faults).append(host.trouble)

    def _admit_arrivals(self) -> None:
        fleet = self._run.fleet
        for host in fleet.arrivals():
            self._note_absence(host)
            fleet.require_one()
            if self._dispatch.stopping:
                continue
            fleet.require_specs()
            slots = self._slots([host] if not host.absent and self._has_work(host) else [])
            if slots:
                self._run.devices.extend(host.devices)
            listed = "".join(f", {model}" for model in dict.fromkeys(one.model for one in host.devices))
            joined = f"node {host.node.name} has joined: {counted(len(slots), 'worker')}{listed}"
            self._display.say(f"kernward: {host.trouble if host.absent else joined}")
            self._dispatch.joined(host, slots)

    def _account_for_nodes(self) -> None:
        run, fleet = self._run, self._run.fleet
        for host in fleet.queued:
            said = f" ({words})" if host.link and (words := host.link.last_words()) else ""
            run.notices.append(f"node {host.node.name} had not joined by the end, and was cancelled{said}")
        if run.option.kw_each_device:
            run.faults += (
                f"--kw-each-device: no case ran on a node that was never reached; {host.trouble}"
                for host in fleet.unknown
                if host.state is State.UNREACHABLE
            )

    def on_connected(self, worker: Worker) -> None:
        try:
            self._pool.launch(worker)
        except OSError as error:
            self.on_died(worker, f"it did not start: {error}")
        if self._dispatch.stopping:
            worker.tell("stop")

    def on_collected(self, worker: Worker, ids: Sequence[str]) -> None:
        if not self._dispatch.collector:
            self._pytest_session.testscollected, workers = len(ids), len(self._pool.workers)
            self._display.say(f"{counted(workers, 'worker')} [{len(ids)} item{'s' * (len(ids) != 1)}]")
        self._dispatch.collected(worker, ids)

    def on_said(self, worker: Worker, word: str, *details: object) -> None:
        getattr(self._dispatch, word)(worker, *details)

    def on_internal_error(self, worker: Worker, traceback: str) -> None:
        """A fault in pytest or a plugin. The worker goes on to finish."""
        worker.complaint = f"internal error: {last_line(traceback)}"
        for line in traceback.splitlines():
            self._display.say(f"INTERNALERROR> {line}")

    def on_finished(self, worker: Worker, status: int, usage_error: list[str] | None) -> None:
        if usage_error:
            self._dispatch.usage_error(worker, usage_error)
        if status == pytest.ExitCode.INTERRUPTED:
            self.shouldstop = self.shouldstop or f"{worker.id} was interrupted"
        released = worker.host.state is State.RELEASED
        if self.shouldstop or self._dispatch.stopping or released:
            self.config.hook.pytest_testnodedown(node=worker.node, error=None)
            self._pool.remove(worker, kill=False)
            if released:
                self._dispatch.left(worker.host)
        else:
            self.on_died(worker, worker.complaint or f"pytest ended with status {status}")

    def on_error(self, worker: Worker, error: object) -> None:
        self.on_died(worker, last_line(error))

    def on_died(self, worker: Worker, cause: str) -> None:
        if worker.node:
            self.config.hook.pytest_testnodedown(node=worker.node, error=cause)
        self._pool.remove(worker, kill=True)
        self._dispatch.died(worker, cause)
