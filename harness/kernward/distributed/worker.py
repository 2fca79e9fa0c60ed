"""An xdist worker's side of the scheduling.

xdist's own loop holds an item back until the next one comes, and cannot be told a device. This one takes
its orders from a second channel, and answers there with all of an item's reports at once.
"""

import io
import os
import pickle
import signal
import threading
import time
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pytest

from kernward.distributed.internals import HeldReports
from kernward.distributed.link import BEAT_SECONDS
from kernward.distributed.routing import RoutingInfo, routing_of
from kernward.distributed.run_state import CASE, DEVICE, RunState
from kernward.runner.supervisor import describe_exit

Ticket = tuple[int, int, int | None]
"""A task's number, its item's position, and which of the worker's devices it is for."""
_TERMINATED = describe_exit(-signal.SIGTERM).encode()
_SIGNAL_SECONDS = 3


class WorkerLoop:
    """`_tickets` holds the tasks that can still be given back; `_changed` guards it and the flags."""

    def __init__(self, run: RunState) -> None:
        self._run = run
        self._channel = run.assignment["channel"]
        self._items: list[pytest.Item] = []
        self._changed = threading.Condition()
        self._tickets: deque[Ticket] = deque()
        self._stopped = self._none_left = self._in_case = False
        self._channel.setcallback(self._hear, endmarker=("gone",))
        threading.Thread(target=self._beat, name="kernward-heartbeat", daemon=True).start()

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except pytest.UsageError as error:
            self._say("usage_error", [str(message) for message in error.args])  # xdist 3.8 drops it.
            raise

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._items = session.items

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._reports = HeldReports(session.config)
        following = None
        while not (session.shouldfail or session.shouldstop) and (ticket := following or self._next()):
            number, index, position = ticket
            if CASE in self._items[index].stash:
                following = None
                self._run_case(number, index, position)
            else:
                following = self._next(ask=True)
                self._perform(number, index, self._items[following[1]] if following else None)
        return True

    def _run_case(self, number: int, index: int, position: int | None) -> None:
        runner, stash = self._run.runner, self._items[index].stash
        stash[DEVICE] = device = None if position is None else self._run.devices[position]
        self._in_case = True
        try:
            launches = runner.launches(stash[CASE])
            if device and launches and not runner.healthy(device) and device in runner.faults:
                self._say("faulty", number, runner.complaint(device))
            else:
                self._perform(number, index, None)
        finally:
            self._in_case = False

    def _perform(self, number: int, index: int, following: pytest.Item | None) -> None:
        self._say("started")
        pickled = io.BytesIO()
        _PlainPickler(pickled).dump(self._reports.run(self._items, index, following))
        if self._run.assignment["launched"] and _TERMINATED in pickled.getvalue():
            # A scheduler ends a job's processes one by one. If this one is next, the case is given back.
            time.sleep(_SIGNAL_SECONDS)
        self._say("done", number, pickled.getvalue())

    def _next(self, ask: bool = False) -> Ticket | None:
        """With `ask` it waits only for the controller's answer: fixtures end by what follows a test."""
        with self._changed:
            self._none_left = False
            if ask and not self._tickets:
                self._say("wants_more")
            self._changed.wait_for(lambda: self._tickets or self._stopped or (ask and self._none_left))
            return self._tickets.popleft() if self._tickets and not self._stopped else None

    def _hear(self, message: tuple[Any, ...]) -> None:
        """In execnet's receiving thread."""
        with self._changed:
            match message:
                case ("run", tickets):
                    self._tickets += tickets
                    self._none_left = not tickets
                case ("return", numbers):
                    self._say("returned", [ticket[0] for ticket in self._tickets if ticket[0] in numbers])
                    self._tickets = deque(ticket for ticket in self._tickets if ticket[0] not in numbers)
                case ("describe",):
                    self._say("described", pickle.dumps(self._routings()))
                case ("stop" | "gone" as word,):
                    self._stopped = True
                    if word == "gone" and self._in_case:
                        os.kill(os.getpid(), signal.SIGINT)
            self._changed.notify()

    def _routings(self) -> list[RoutingInfo]:
        scratch, dist = self._run.assignment["scratch"], self._run.assignment["dist"]
        routings = []
        for item in self._items:
            if CASE in item.stash:
                routing = routing_of(item.stash[CASE])
                routings.append(routing._replace(file=routing.file.removeprefix(scratch)))
            else:
                module, group = item.nodeid.partition("::")[0], _group_of(item, dist)
                routings.append(RoutingInfo(module, program=group or module, inseparable=bool(group)))
        return routings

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


class _PlainPickler(pickle.Pickler):
    """execnet's serializer is pure Python, and takes longer over three reports than a small case runs."""

    def reducer_override(self, value: object) -> Any:
        """What is not plain data, as in a test's properties, goes as text: its class may be only here."""
        return NotImplemented if value is str else (str, (str(value),))


class ControllerPaths:
    """On a node, takes the scratch folder out of every report. What is left is the controller's path."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch

    @pytest.hookimpl(wrapper=True)
    def pytest_report_to_serializable(self) -> Generator[None, object, object]:
        return self._rewritten((yield))

    def _rewritten(self, value: Any) -> Any:
        if type(value) is str:
            return value.replace(self._scratch, "")
        if type(value) in (list, tuple):
            return type(value)(map(self._rewritten, value))
        if type(value) is dict:
            return {key: self._rewritten(item) for key, item in value.items()}
        return value
