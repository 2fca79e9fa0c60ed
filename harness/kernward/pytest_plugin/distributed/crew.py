"""Starting, watching and ending xdist's workers, without ever making the controller wait for one."""

import itertools
import pickle
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import execnet
import pytest
from xdist.workermanage import Marker, NodeManager, WorkerController

from kernward.distributed.accounts import Seat
from kernward.distributed.hosts import Fleet, Host
from kernward.distributed.watchdog import BEAT_SECONDS, Pulse
from kernward.pytest_plugin.distributed.shipping import arguments_for

Event = tuple[str, dict[str, Any]]
_PATIENCE = 10
"""Times the fleet's timeout, while a worker imports or runs a user's code, which can hold the GIL."""


@dataclass(eq=False, kw_only=True)
class Worker:
    """`running` says that it is inside an item, which is then to blame if it dies."""

    id: str
    seat: int
    host: Host
    pulse: Pulse = field(init=False)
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


class Crew:
    """`seated` holds each seat's living worker. What happens to one is posted as an event of xdist's."""

    def __init__(
        self, config: pytest.Config, fleet: Fleet, seats: Sequence[Seat], post: Callable[[Event], None]
    ) -> None:
        self.seated: dict[int, Worker] = {}
        self.manager = NodeManager(config, ["popen"] * len(seats))
        self._config, self._fleet, self._seats, self._post = config, fleet, seats, post
        self._hosts = {host.node.name: host for host in fleet.hosts}
        self._numbers = itertools.count()
        config.hook.pytest_xdist_setupnodes(config=config, specs=self.manager.specs)

    def start(self, seat: int) -> None:
        worker = Worker(id=f"gw{next(self._numbers)}", seat=seat, host=self._hosts[self._seats[seat].node])
        worker.pulse = Pulse(0, lambda cause: self._post(("died", {"worker": worker, "cause": cause})))
        self.expect(worker, promptly=False)
        self._fleet.watchdog.add(worker.pulse)
        self.seated[seat] = worker
        threading.Thread(target=self._connect, args=(worker,), daemon=True).start()

    def expect(self, worker: Worker, promptly: bool) -> None:
        # A little longer than a node gets, so that a frozen node is found out as a whole.
        timeout = self._fleet.roster.timeout
        worker.pulse.limit = timeout + 2 * BEAT_SECONDS if promptly else timeout * _PATIENCE

    def launch(self, worker: Worker) -> None:
        """Start pytest in a worker that has connected. Raises OSError if it has died since."""
        config, gateway, link, seat = self._config, worker.gateway, worker.host.link, self._seats[worker.seat]
        config.hook.pytest_xdist_newgateway(gateway=gateway)
        node = gateway.node = (_NodeController if link else WorkerController)(
            self.manager, gateway, config, self._post
        )
        node.kernward_worker = worker
        worker.channel = gateway.newchannel()
        worker.channel.setcallback(lambda message: self._hear(worker, message))
        node.workerinput["kernward"] = {
            "devices": pickle.dumps(list(seat.devices)),
            "threads": seat.threads,
            "channel": worker.channel,
            "scratch": link.scratch if link else "",
            "dist": config.option.dist,
        }
        if link:
            node.setup_with(arguments_for(config, link.scratch))
        else:
            node.setup()

    def unseat(self, worker: Worker, kill: bool) -> None:
        del self.seated[worker.seat]
        self._fleet.watchdog.discard(worker.pulse)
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
        worker.pulse.beat()
        if message[0] != "beat":
            self._post(("said", {"worker": worker, "word": message[0], "details": message[1:]}))

    def _kill(self, worker: Worker) -> None:
        """A node that cannot even do this is lost."""
        link, watchdog = worker.host.link, self._fleet.watchdog
        pulse = Pulse(self._fleet.roster.timeout, link.cut if link else lambda _: None)
        watchdog.add(pulse)
        with suppress(OSError, EOFError):
            worker.gateway._io.kill()
        watchdog.discard(pulse)


def last_line(error: object) -> str:
    return str(error).strip().rpartition("\n")[2]
