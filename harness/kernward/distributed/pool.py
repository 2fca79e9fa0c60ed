"""Starting, watching and ending xdist's workers, without ever making the controller wait for one."""

import itertools
import os
import pickle
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import execnet
import pytest
from xdist.workermanage import Marker, NodeManager, WorkerController

from kernward.distributed.hosts import Fleet, Host
from kernward.distributed.link import BEAT_SECONDS, Heartbeat
from kernward.distributed.placement import WorkerSlot

_SLOW_FACTOR = 10
"""Times the fleet's timeout, while a worker imports or runs a user's code, which can hold the GIL."""

Event = tuple[str, dict[str, Any]]


@dataclass(eq=False, kw_only=True)
class Worker:
    """`running` says that it is inside an item, which is then to blame if it dies."""

    id: str
    slot: int
    host: Host
    heartbeat: Heartbeat = field(init=False)
    gateway: Any = None
    channel: Any = None
    collected: bool = False
    complaint: str = ""
    running: bool = False

    def tell(self, *message: object) -> None:
        if self.channel:
            with suppress(OSError):  # Its death is on the way as an event.
                self.channel.send(message)


class _NodeController(WorkerController):  # type: ignore[misc]
    """xdist would pass this machine's paths and `sys.path`."""

    def setup_with(self, arguments: list[str]) -> None:
        self.config.hook.pytest_configure_node(node=self)
        self.channel = self.gateway.remote_exec(self.config.hook.pytest_xdist_getremotemodule())
        self.channel.send((self.workerinput, arguments, {}, None))
        self.channel.setcallback(self.process_from_remote, endmarker=Marker.END)


class WorkerPool:
    """`workers` holds each slot's living worker. What happens to one is posted as an event of xdist's."""

    def __init__(
        self, config: pytest.Config, fleet: Fleet, slots: Sequence[WorkerSlot], post: Callable[[Event], None]
    ) -> None:
        self.workers: dict[int, Worker] = {}
        self.manager = NodeManager(config, ["popen"] * len(slots))
        self._config, self._fleet, self._slots, self._post = config, fleet, slots, post
        self._hosts = {host.node.name: host for host in fleet.hosts}
        self._numbers = itertools.count()
        config.hook.pytest_xdist_setupnodes(config=config, specs=self.manager.specs)

    def start(self, slot: int) -> None:
        worker = Worker(id=f"gw{next(self._numbers)}", slot=slot, host=self._hosts[self._slots[slot].node])
        worker.heartbeat = Heartbeat(
            0, lambda cause: self._post(("died", {"worker": worker, "cause": cause}))
        )
        self.expect(worker, promptly=False)
        self._fleet.watchdog.add(worker.heartbeat)
        self.workers[slot] = worker
        threading.Thread(target=self._connect, args=(worker,), daemon=True).start()

    def expect(self, worker: Worker, promptly: bool) -> None:
        # A little longer than a node gets, so that a frozen node is found out as a whole.
        timeout = self._fleet.node_list.timeout
        worker.heartbeat.limit = timeout + 2 * BEAT_SECONDS if promptly else timeout * _SLOW_FACTOR

    def launch(self, worker: Worker) -> None:
        """Start pytest in a worker that has connected. Raises OSError if it has died since."""
        config, gateway, link, slot = self._config, worker.gateway, worker.host.link, self._slots[worker.slot]
        config.hook.pytest_xdist_newgateway(gateway=gateway)
        node = gateway.node = (_NodeController if link else WorkerController)(
            self.manager, gateway, config, self._post
        )
        node.kernward_worker = worker
        worker.channel = gateway.newchannel()
        worker.channel.setcallback(lambda message: self._hear(worker, message))
        node.workerinput["kernward"] = {
            "devices": pickle.dumps(list(slot.devices)),
            "threads": slot.threads,
            "channel": worker.channel,
            "scratch": link.scratch if link else "",
            "dist": config.option.dist,
        }
        if link:
            node.setup_with(arguments_for(config, link.scratch))
        else:
            node.setup()

    def remove(self, worker: Worker, kill: bool) -> None:
        del self.workers[worker.slot]
        self._fleet.watchdog.discard(worker.heartbeat)
        if kill and worker.gateway:
            threading.Thread(target=self._kill, args=(worker,), daemon=True).start()

    def _connect(self, worker: Worker) -> None:
        link = worker.host.link
        try:
            local = f"popen//id={worker.id}//execmodel=main_thread_only"
            gateway = link.spawn(worker.id) if link else self.manager.group.makegateway(local)
            gateway._rinfo()  # xdist needs it later, and would wait for it.
        except (OSError, EOFError, ValueError, AssertionError, execnet.RemoteError) as error:
            self._post(("died", {"worker": worker, "cause": f"it did not start: {last_line(error)}"}))
        else:
            worker.gateway = gateway
            self._post(("connected", {"worker": worker}))

    def _hear(self, worker: Worker, message: tuple[Any, ...]) -> None:
        worker.heartbeat.beat()
        if message[0] != "beat":
            self._post(("said", {"worker": worker, "word": message[0], "details": message[1:]}))

    def _kill(self, worker: Worker) -> None:
        """A node that cannot even do this is lost."""
        link, watchdog = worker.host.link, self._fleet.watchdog
        heartbeat = Heartbeat(self._fleet.node_list.timeout, link.cut if link else lambda _: None)
        watchdog.add(heartbeat)
        with suppress(OSError, EOFError):
            worker.gateway._io.kill()
        watchdog.discard(heartbeat)


def last_line(error: object) -> str:
    return str(error).strip().rpartition("\n")[2]


def arguments_for(config: pytest.Config, scratch: str) -> list[str]:
    """The options that come first also override those from `addopts`, which cannot be rewritten."""
    own = [f"--rootdir={config.rootpath}"]
    if config.inipath:
        own.append(f"--config-file={config.inipath}")
    if config.option.kw_limits:
        own.append(f"--kw-limits={config.option.kw_limits}")
    return [_moved(str(word), scratch) for word in (*own, *config.invocation_params.args)]


def _moved(word: str, scratch: str) -> str:
    lead, equals, value = ("", "", word) if word.startswith("/") else word.partition("=")
    is_path = value.startswith("/") and os.path.exists(value.partition("::")[0])  # noqa: PTH110
    return f"{lead}{equals}{scratch}{value}" if is_path else word
