"""An xdist worker's side of the scheduling.

xdist's own loop holds an item back until the next one comes, and cannot be told a device. This one takes
its orders from a second channel, and answers there with all of an item's reports at once.
"""

import functools
import gc
import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import pytest

from kernward.distributed.demands import Demand, demand_of
from kernward.distributed.watchdog import BEAT_SECONDS
from kernward.pytest_plugin.distributed.packing import packed
from kernward.pytest_plugin.items import CaseItem
from kernward.pytest_plugin.run import Run

Ticket = tuple[int, int, int | None]


class WorkerLoop:
    """`_tickets` holds the tasks that can still be given back; `_changed` guards it and the flags."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._channel = run.assignment["channel"]
        self._items: list[pytest.Item] = []
        self._events: list[tuple[str, dict[str, Any]]] = []
        self._changed = threading.Condition()
        self._tickets: deque[Ticket] = deque()
        self._stopped = self._starved = self._in_case = False
        self._channel.setcallback(self._hear, endmarker=("gone",))
        threading.Thread(target=self._beat, name="kernward-heartbeat", daemon=True).start()

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except pytest.UsageError as error:
            self._say("misused", [str(message) for message in error.args])  # xdist 3.8 drops it.
            raise

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._items = session.items

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        plugins = session.config.pluginmanager.get_plugins()
        relay: Any = next(plugin for plugin in plugins if type(plugin).__name__ == "WorkerInteractor")
        relay.sendevent = functools.partial(self._intercept, relay.sendevent)
        if all(isinstance(item, CaseItem) for item in self._items):  # Other tests may look at the collector.
            gc.freeze()  # All this lives to the end, where pytest would walk it again and again.
        following = None
        while not (session.shouldfail or session.shouldstop) and (ticket := following or self._next()):
            number, relay.item_index, position = ticket
            item = self._items[relay.item_index]
            if isinstance(item, CaseItem):
                following = None
                self._run_case(number, item, position)
            else:
                following = self._next(ask=True)
                self._perform(number, item, self._items[following[1]] if following else None)
        return True

    def _run_case(self, number: int, item: CaseItem, position: int | None) -> None:
        runner = self._run.runner
        item.device = device = None if position is None else self._run.devices[position]
        self._in_case = True
        try:
            if device and runner.launches(item.case) and not runner.healthy(device):
                self._say("faulty", number, runner.complaint(device))
            else:
                self._perform(number, item, None)
        finally:
            self._in_case = False

    def _perform(self, number: int, item: pytest.Item, following: pytest.Item | None) -> None:
        self._say("started")
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        self._say("done", number, packed(self._events))
        self._events.clear()

    def _intercept(self, send: Callable[..., None], name: str, **arguments: Any) -> None:
        if name in ("logstart", "testreport", "logfinish"):
            self._events.append((name, arguments))
        else:
            send(name, **arguments)

    def _next(self, ask: bool = False) -> Ticket | None:
        """With `ask` it waits only for the controller's answer: fixtures end by what follows a test."""
        with self._changed:
            self._starved = False
            if ask and not self._tickets:
                self._say("hungry")
            self._changed.wait_for(lambda: self._tickets or self._stopped or (ask and self._starved))
            return self._tickets.popleft() if self._tickets and not self._stopped else None

    def _hear(self, message: tuple[Any, ...]) -> None:
        """In execnet's receiving thread."""
        with self._changed:
            match message:
                case ("run", tickets):
                    self._tickets += tickets
                    self._starved = not tickets
                case ("return", numbers):
                    self._say("returned", [ticket[0] for ticket in self._tickets if ticket[0] in numbers])
                    self._tickets = deque(ticket for ticket in self._tickets if ticket[0] not in numbers)
                case ("describe",):
                    self._say("described", pickle.dumps(self._demands()))
                case ("stop" | "gone" as word,):
                    self._stopped = True
                    if word == "gone" and self._in_case:
                        os.kill(os.getpid(), signal.SIGINT)
            self._changed.notify()

    def _demands(self) -> list[Demand]:
        scratch, dist = self._run.assignment["scratch"], self._run.assignment["dist"]
        demands = []
        for item in self._items:
            if isinstance(item, CaseItem):
                demand = demand_of(item.case)
                demands.append(demand._replace(file=demand.file.removeprefix(scratch)))
            else:
                module, group = item.nodeid.partition("::")[0], _group_of(item, dist)
                demands.append(Demand(module, program=group or module, inseparable=bool(group)))
        return demands

    def _beat(self) -> None:
        pause = threading.Event().wait  # Ordinary tests put mocks in the place of `time.sleep`.
        while not self._channel.isclosed():
            self._say("beat")
            pause(BEAT_SECONDS)

    def _say(self, *message: object) -> None:
        with suppress(OSError):
            self._channel.send(message)


def _group_of(item: pytest.Item, dist: str) -> str:
    """What `--dist` keeps an ordinary test together with."""
    if dist == "loadfile":
        return item.nodeid.partition("::")[0]
    if dist == "loadscope":
        return item.nodeid.partition("[")[0].rpartition("::")[0]
    marks = item.iter_markers("xdist_group") if dist == "loadgroup" else ()
    names = {str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")) for mark in marks}
    return "@".join(["", *sorted(names)])
