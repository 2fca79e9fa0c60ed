"""Starting, watching and ending xdist's workers, without ever making the controller wait for one."""

import itertools
import os
import pickle
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pytest

from kernward.distributed.hosts import Fleet, Host
from kernward.distributed.internals import XdistSession, kill_gateway, wait_until_ready
from kernward.distributed.link import BEAT_SECONDS, BROKEN, Heartbeat, last_line
from kernward.distributed.slots import WorkerSlot

_SLOW_FACTOR = 10
"""Times the fleet's timeout, while a worker imports or runs a user's code, which can hold the GIL."""


@dataclass(eq=False, kw_only=True)
class Worker:
    """`running` says that it is inside an item, which is then to blame if it dies."""

    id: str
    slot: int
    host: Host
    heartbeat: Heartbeat = field(init=False)
    gateway: Any = None
    node: Any = None
    """What xdist's hooks know it by."""
    channel: Any = None
    collected: bool = False
    complaint: str = ""
    running: bool = False

    def tell(self, *message: object) -> None:
        if self.channel:
            with suppress(OSError):  # Its death is on the way as an event.
                self.channel.send(message)


class WorkerPool:
    """`workers` holds each slot's living worker. What happens to one is posted as an event of xdist's."""

    def __init__(self, xdist: XdistSession, fleet: Fleet, slots: Sequence[WorkerSlot]) -> None:
        self.workers: dict[int, Worker] = {}
        self._xdist, self._fleet, self._slots = xdist, fleet, slots
        self._hosts = {host.node.name: host for host in fleet.hosts}
        self._numbers = itertools.count()

    def start(self, slot: int) -> None:
        worker = Worker(id=f"gw{next(self._numbers)}", slot=slot, host=self._hosts[self._slots[slot].node])
        worker.heartbeat = Heartbeat(0, lambda cause: self._xdist.post("died", worker, cause))
        self.expect(worker, promptly=False)
        self._fleet.watchdog.add(worker.heartbeat)
        self.workers[slot] = worker
        threading.Thread(target=self._connect, args=(worker,), daemon=True).start()

    def is_current(self, worker: Worker) -> bool:
        return self.workers.get(worker.slot) is worker

    def expect(self, worker: Worker, promptly: bool) -> None:
        # A little longer than a node gets, so that a frozen node is found out as a whole.
        timeout = self._fleet.node_list.timeout
        worker.heartbeat.limit = timeout + 2 * BEAT_SECONDS if promptly else timeout * _SLOW_FACTOR

    def launch(self, worker: Worker) -> None:
        """Start pytest in a worker that has connected. Raises OSError if it has died since."""
        config, link, slot = self._xdist.config, worker.host.link, self._slots[worker.slot]
        config.hook.pytest_xdist_newgateway(gateway=worker.gateway)
        worker.channel = worker.gateway.newchannel()
        worker.channel.setcallback(lambda message: self._hear(worker, message))
        assignment = {
            "devices": pickle.dumps(list(slot.devices)),
            "threads": slot.threads,
            "channel": worker.channel,
            "scratch": link.scratch if link else "",
            "launched": bool(worker.host.node.launch),
            "dist": config.option.dist,
        }
        worker.node = self._xdist.new_node(worker.gateway, worker, assignment)
        self._xdist.start_pytest(worker.node, _arguments_for(config, link.scratch) if link else None)

    def remove(self, worker: Worker, kill: bool) -> None:
        del self.workers[worker.slot]
        self._fleet.watchdog.discard(worker.heartbeat)
        if kill and worker.gateway:
            threading.Thread(target=self._kill, args=(worker,), daemon=True).start()

    def _connect(self, worker: Worker) -> None:
        link = worker.host.link
        try:
            gateway = link.spawn(worker.id) if link else self._xdist.local_gateway(worker.id)
            wait_until_ready(gateway)
        except BROKEN as error:
            self._xdist.post("died", worker, f"it did not start: {last_line(error)}")
        else:
            worker.gateway = gateway
            self._xdist.post("connected", worker)

    def _hear(self, worker: Worker, message: tuple[Any, ...]) -> None:
        worker.heartbeat.beat()
        if message[0] != "beat":
            self._xdist.post("said", worker, *message)

    def _kill(self, worker: Worker) -> None:
        """A node that cannot even do this is lost."""
        link, watchdog = worker.host.link, self._fleet.watchdog
        heartbeat = Heartbeat(self._fleet.node_list.timeout, link.cut if link else lambda _: None)
        watchdog.add(heartbeat)
        with suppress(OSError, EOFError):
            kill_gateway(worker.gateway)
        watchdog.discard(heartbeat)


def _arguments_for(config: pytest.Config, scratch: str) -> list[str]:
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
