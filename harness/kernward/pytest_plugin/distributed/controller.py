"""xdist's controlling session, with Kernward's scheduling in place of its own.

A scheduler alone would not do. xdist starts and replaces workers one by one while everything waits, gives
up when one cannot be started, reports a crashed item whether or not it is tried again, and never times out.
"""

import gc
from collections.abc import Sequence
from queue import Empty
from typing import Any

import pytest
from xdist.dsession import DSession, Interrupted

from kernward.distributed.accounts import Accounts
from kernward.distributed.hosts import State
from kernward.distributed.seats import seats_of
from kernward.pytest_plugin.distributed.crew import Crew, Worker, last_line
from kernward.pytest_plugin.distributed.dispatch import Dispatch
from kernward.pytest_plugin.distributed.display import Display
from kernward.pytest_plugin.distributed.shipping import cargo_for
from kernward.pytest_plugin.run import Run, usage_errors

_TICK = 0.2


class Controller(DSession):  # type: ignore[misc]
    """xdist calls `worker_NAME` for each event. Those of a worker that has lost its seat are dropped."""

    shouldstop: bool | str = False

    def __init__(self, run: Run, workers: int | None) -> None:
        super().__init__(run.config)
        self._run, self._workers = run, workers

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._run.validate()

    @pytest.hookimpl
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._session = session
        with usage_errors():
            self._set_up()
        gc.freeze()  # Modules live to the end, where pytest would walk them again and again.
        try:
            while self._crew.seated:
                self._handle_one()
                self.shouldstop = self.shouldstop or session.shouldstop
                if self.shouldstop or self._dispatch.finished:
                    self._dispatch.stop()
                self._display.refresh()
        finally:
            self._display.close()
            self._dispatch.close()
        if self.shouldstop:
            raise Interrupted(str(self.shouldstop))
        if not (self._dispatch.finished or self._run.faults):
            self._run.faults.append("no worker could be started, so nothing was tested")
        session.testsfailed += len(self._run.faults)
        return True

    def _set_up(self) -> None:
        run, config, fleet = self._run, self.config, self._run.fleet
        staffed = [host for host in fleet.ready if host.devices or not run.devices]
        if remote := [host for host in staffed if host.node.ssh]:
            fleet.deliver(cargo_for(config, fleet.roster.send), remote)
            fleet.require_one()
        run.faults += (host.trouble for host in fleet.hosts if host.state is State.REFUSED)
        run.notices += (host.trouble for host in fleet.hosts if host.state is State.UNREACHABLE)
        seats = seats_of(
            [host for host in staffed if not host.absent], self._workers, run.option.maxprocesses
        )
        absent = {device: host.trouble for host in fleet.hosts if host.absent for device in host.devices}
        accounts = Accounts(seats, run.option.kw_each_device, absent)
        run.option.numprocesses, run.option.tx = len(seats), ["popen"] * len(seats)
        self._crew = Crew(config, fleet, seats, self.queue.put)
        self.nodemanager = self._crew.manager
        self._display = Display(config, accounts, self._crew)
        config.pluginmanager.register(self._display, "kernward-display")
        self._dispatch = Dispatch(run, accounts, self._crew, self._display, self._handlefailures)
        for seat in range(len(seats)):
            self._crew.start(seat)

    def _handle_one(self) -> None:
        try:
            name, arguments = self.queue.get(timeout=_TICK)
        except Empty:
            return
        worker = arguments.get("worker") or getattr(arguments.get("node"), "kernward_worker", None)
        if worker is None or self._crew.seated.get(worker.seat) is worker:
            getattr(self, f"worker_{name}")(**arguments)

    def worker_connected(self, worker: Worker) -> None:
        try:
            self._crew.launch(worker)
        except OSError as error:
            self.worker_died(worker, f"it did not start: {error}")
        if self._dispatch.stopping:
            worker.tell("stop")

    def worker_workerready(self, node: Any, workerinfo: dict[str, Any]) -> None:
        node.workerinfo = workerinfo | {"id": node.gateway.id, "spec": node.gateway.spec}
        self.config.hook.pytest_testnodeready(node=node)

    def worker_collectionfinish(self, node: Any, ids: Sequence[str], group_names: object = None) -> None:
        if not self._dispatch.collector:
            self._session.testscollected, workers = len(ids), self._run.option.numprocesses
            self._display.say(
                f"{workers} worker{'s' * (workers != 1)} [{len(ids)} item{'s' * (len(ids) != 1)}]"
            )
        self.config.hook.pytest_xdist_node_collection_finished(node=node, ids=ids)
        self._dispatch.collected(node.kernward_worker, ids)

    def worker_said(self, worker: Worker, word: str, details: tuple[Any, ...]) -> None:
        getattr(self._dispatch, word)(worker, *details)

    def worker_internal_error(self, node: Any, formatted_error: str) -> None:
        """A fault in pytest or a plugin. The worker goes on to finish."""
        node.kernward_worker.complaint = f"internal error: {last_line(formatted_error)}"
        for line in formatted_error.splitlines():
            self._display.say(f"INTERNALERROR> {line}")

    def worker_workerfinished(self, node: Any) -> None:
        worker, output = node.kernward_worker, node.workeroutput
        if output["exitstatus"] == pytest.ExitCode.USAGE_ERROR and output.get("usage_error"):
            self._dispatch.misused(worker, output["usage_error"])
        interrupted = output["exitstatus"] == pytest.ExitCode.INTERRUPTED and f"{worker.id} was interrupted"
        self.shouldstop = self.shouldstop or output["shouldfail"] or output["shouldstop"] or interrupted
        if self.shouldstop or self._dispatch.stopping:
            self.config.hook.pytest_testnodedown(node=node, error=None)
            self._crew.unseat(worker, kill=False)
        else:
            self.worker_died(worker, worker.complaint or f"pytest ended with status {output['exitstatus']}")

    def worker_errordown(self, node: Any, error: object) -> None:
        cause = "its process died" if isinstance(error, str) else last_line(error)
        self.worker_died(node.kernward_worker, cause)

    def worker_died(self, worker: Worker, cause: str) -> None:
        if node := getattr(worker.gateway, "node", None):
            self.config.hook.pytest_testnodedown(node=node, error=cause)
        self._crew.unseat(worker, kill=True)
        self._dispatch.died(worker, cause)
