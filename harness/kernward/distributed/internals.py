"""Every use of a private part of pytest, xdist or execnet.

tests/distributed/test_internals.py names each part that a new version has moved, and keeps other files clear.
"""

import atexit
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import Empty
from typing import Any

import execnet
import pytest
from _pytest.junitxml import xml_key
from execnet.gateway_base import Message, Popen2IO
from execnet.gateway_bootstrap import bootstrap
from execnet.gateway_io import popen_bootstrapline
from xdist.dsession import DSession, Interrupted
from xdist.workermanage import Marker, NodeManager, WorkerController, parse_tx_spec_config

Event = tuple[str, dict[str, Any]]
"""A name, and the arguments of the method or hook that it stands for."""
BOOTSTRAP_CODE = popen_bootstrapline
"""What a new Python runs, with `-c`, to become a gateway."""
_OUTLIVE_FAILED_CALLBACKS = """
def close(id, error=None, sendonly=False, close=channel.gateway._channelfactory._local_close):
    close(id, None if isinstance(error, str) else error, sendonly)

channel.gateway._channelfactory._local_close = close
"""


def add_junit_property(config: pytest.Config, report: pytest.TestReport, name: str, value: str) -> None:
    """pytest takes `user_properties` from the teardown's report, and a lost worker's case has none."""
    if log := config.stash.get(xml_key, None):
        log.node_reporter(report).add_property(name, value)


def cache_values_folder(cache: pytest.Cache) -> Path:
    """Where pytest keeps what `--lf` and its like select by."""
    return cache._cachedir / "v" / "cache"


def write_own_line(terminal: Any, line: str) -> None:
    """pytest does not count a row of dots from workers as an open line."""
    if terminal._tw.width_of_current_line and not terminal.currentfspath:
        terminal.line("")
    terminal.write_line(line)


def tx_specs(config: pytest.Config) -> list[str]:
    """Those of `--tx`, with `3*popen` written out."""
    return list(parse_tx_spec_config(config))


class XdistSession(DSession):  # type: ignore[misc]
    """Takes the place of xdist's controlling session, and passes xdist's events to a subclass's `on_NAME`.

    Collection errors and warnings stay xdist's to handle.
    """

    shouldstop: bool | str = False

    def __init__(self, config: pytest.Config) -> None:
        config.pluginmanager.unregister(name="dsession")
        self._drop_status_line(config)
        super().__init__(config)
        self._drop_status_line(config)
        config.pluginmanager.register(self, "dsession")

    @staticmethod
    def _drop_status_line(config: pytest.Config) -> None:
        """Each session registers one. It would write over the progress whenever a worker came late."""
        if config.pluginmanager.hasplugin("terminaldistreporter"):
            config.pluginmanager.unregister(name="terminaldistreporter")

    def prepare(self, session: pytest.Session, workers: int) -> None:
        self._session, self.nodemanager = session, NodeManager(self.config, ["popen"] * workers)
        self.config.hook.pytest_xdist_setupnodes(config=self.config, specs=self.nodemanager.specs)

    def local_gateway(self, id: str) -> Any:
        return self.nodemanager.group.makegateway(f"popen//id={id}//execmodel=main_thread_only")

    def new_node(self, gateway: Any, worker: object, assignment: dict[str, Any]) -> Any:
        """xdist's side of a worker. Its events reach `on_NAME` with `worker` as their first argument."""
        node = gateway.node = WorkerController(self.nodemanager, gateway, self.config, self.queue.put)
        node.kernward_worker, node.workerinput["kernward"] = worker, assignment
        return node

    def start_pytest(self, node: Any, arguments: list[str] | None) -> None:
        """Without `arguments`, xdist passes this machine's command line, paths and `sys.path`."""
        if arguments is None:
            node.setup()
            return
        self.config.hook.pytest_configure_node(node=node)
        node.channel = node.gateway.remote_exec(self.config.hook.pytest_xdist_getremotemodule())
        node.channel.send((node.workerinput, arguments, {}, None))
        node.channel.setcallback(node.process_from_remote, endmarker=Marker.END)

    def post(self, name: str, worker: object, *details: object) -> None:
        """From any thread, have `on_NAME` called in the main one."""
        self.queue.put((name, {"worker": worker, "details": details}))

    def handle_event(self, timeout: float, is_current: Callable[[Any], bool]) -> None:
        """Events of a worker that is not current are dropped."""
        try:
            name, arguments = self.queue.get(timeout=timeout)
        except Empty:
            return
        worker = arguments.get("worker") or getattr(arguments.get("node"), "kernward_worker", None)
        if worker and not is_current(worker):
            return
        if "worker" in arguments:
            getattr(self, f"on_{name}")(worker, *arguments["details"])
        else:
            getattr(self, f"worker_{name}")(**arguments)

    def count_towards_maxfail(self, report: pytest.TestReport) -> None:
        self._handlefailures(report)

    def raise_if_stopped(self) -> None:
        if self.shouldstop:
            raise Interrupted(str(self.shouldstop))

    def worker_workerready(self, node: Any, workerinfo: dict[str, Any]) -> None:
        node.workerinfo = workerinfo | {"id": node.gateway.id, "spec": node.gateway.spec}
        self.config.hook.pytest_testnodeready(node=node)

    def worker_collectionfinish(self, node: Any, ids: Sequence[str], group_names: object = None) -> None:
        self.config.hook.pytest_xdist_node_collection_finished(node=node, ids=ids)
        self.on_collected(node.kernward_worker, ids)

    def worker_internal_error(self, node: Any, formatted_error: str) -> None:
        self.on_internal_error(node.kernward_worker, formatted_error)

    def worker_workerfinished(self, node: Any) -> None:
        output = node.workeroutput
        self.shouldstop = self.shouldstop or output["shouldfail"] or output["shouldstop"]
        self.on_finished(node.kernward_worker, output["exitstatus"], output.get("usage_error"))

    def worker_errordown(self, node: Any, error: object) -> None:
        """xdist gives a text of its own where the process died, and else the exception."""
        self.on_error(node.kernward_worker, "its process died" if isinstance(error, str) else error)


class HeldReports:
    """In a worker, keeps the hook calls that xdist would send one by one, to be sent together.

    It replaces `sendevent`, since no hook can keep xdist's own hooks from sending. Unregistering xdist's
    plugin would also silence warnings and internal errors, and registering it again repeats every warning.
    """

    def __init__(self, config: pytest.Config) -> None:
        plugins = config.pluginmanager.get_plugins()
        self._xdist: Any = next(one for one in plugins if type(one).__name__ == "WorkerInteractor")
        self._send, self._xdist.sendevent = self._xdist.sendevent, self._hold
        self._events: list[Event] = []

    def run(self, items: Sequence[pytest.Item], index: int, following: pytest.Item | None) -> list[Event]:
        """Run an item. An event is `logstart`, `logfinish`, or `logreport` with a serialised report."""
        self._xdist.item_index, self._events = index, []
        items[index].config.hook.pytest_runtest_protocol(item=items[index], nextitem=following)
        return self._events

    def _hold(self, name: str, **arguments: Any) -> None:
        if name == "testreport":
            self._events.append(("logreport", {"report": arguments["data"]}))
        elif name in ("logstart", "logfinish"):
            self._events.append((name, arguments))
        else:
            self._send(name, **arguments)


def wait_until_ready(gateway: Any) -> None:
    """xdist asks for this later, and would make the main thread wait for it."""
    gateway._rinfo()


def kill_gateway(gateway: Any) -> None:
    gateway._io.kill()


class NodeGateways(execnet.Group):
    """A node's gateways: one over the pipes of a process that we started, and others through that one."""

    def __init__(self) -> None:
        super().__init__()
        # It would wait for an answer from each worker, and the agent ends them all anyway.
        atexit.unregister(self._cleanup_atexit)

    def connect(self, process: subprocess.Popen[bytes], id: str) -> execnet.Gateway:
        """The process runs `BOOTSTRAP_CODE`."""
        pipes: Any = Popen2IO(process.stdin, process.stdout, self.execmodel)
        pipes.wait, pipes.kill = process.wait, process.kill
        gateway = bootstrap(pipes, execnet.XSpec(f"ssh=node//id={id}//execmodel=thread"))
        self._register(gateway)
        return gateway

    def outlive_others(self, id: str) -> None:
        """Keep a gateway up if it fails to pass a message to a process that is ending.

        execnet takes the text of a callback's error for an exception, and if the callback's channel has just
        closed, that ends the gateway. Call this after the `remote_exec` that is to have the main thread.
        """
        self[id].remote_exec(_OUTLIVE_FAILED_CALLBACKS).waitclose()

    def has_failed(self, id: str) -> bool:
        return bool(getattr(self[id], "_error", None))

    @staticmethod
    def tell_to_exit(gateway: execnet.Gateway) -> None:
        """`exit` would wait for an answer."""
        gateway._send(Message.GATEWAY_TERMINATE)
