"""How far a run is, and showing that while it goes on."""

import os
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pytest

from kernward.distributed.hosts import Fleet
from kernward.distributed.internals import write_own_line
from kernward.distributed.pending import PendingResults
from kernward.distributed.pool import WorkerPool
from kernward.model.devices import Device
from kernward.reports.run_status import some

_RECENT_TASKS = 40
_ENOUGH_TASKS = 3

_STATES = ("running", "idle", "starting", "out")


@dataclass(frozen=True, kw_only=True)
class DeviceState:
    name: str
    state: str
    """One of `_STATES`."""
    done: int = 0
    failed: int = 0
    detail: str = ""
    """The running case, or why the device is out."""


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    done: int
    total: int
    failed: int
    seconds_left: float | None
    devices: Sequence[DeviceState]
    queued: Sequence[str] = ()
    """Nodes, by name."""

    def __str__(self) -> str:
        queued = f"; queued: {some(self.queued)}" * bool(self.queued)
        if not self.total:
            return (
                "the workers are collecting" if self.devices or not queued else "no node has started"
            ) + queued
        left = "" if self.seconds_left is None else f", about {_in_words(self.seconds_left)} left"
        counts = f"{self.done} of {self.total} done, {self.failed} failed"
        return f"{counts}{left}; devices: {tally(self.devices)}{queued}"


class EtaEstimator:
    """Corrects the estimated time left by how wrong the latest estimates were.

    Only the latest count: tasks go longest first, so those are most like the ones to come. A short one that
    has to compile is wrong by far more than a long one.
    """

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque(maxlen=_RECENT_TASKS)
        self._latest = 0.0

    def note(self, estimated: float, taken: float, now: float) -> None:
        self._recent.append((estimated, taken))
        self._latest = now

    def seconds_left(self, by_estimates: float, now: float) -> float | None:
        """Never less than the wait for the next result has already lasted."""
        estimated = sum(seconds for seconds, _ in self._recent)
        if len(self._recent) < _ENOUGH_TASKS or not estimated:
            return None
        taken = sum(seconds for _, seconds in self._recent)
        return max(by_estimates * taken / estimated, now - self._latest)


class LogLines:
    """For logs. A line comes often enough that CI does not take the run for dead."""

    def __init__(self, write: Callable[[str], None], period: float = 20) -> None:
        self._write, self._period = write, period
        self._due = time.monotonic() + period

    def show(self, snapshot: Callable[[], Snapshot]) -> None:
        if time.monotonic() >= self._due:
            self._draw(snapshot())
            self._due = time.monotonic() + self._period

    def say(self, line: str) -> None:
        self._write(line)

    def close(self) -> None:
        pass

    def _draw(self, snapshot: Snapshot) -> None:
        self.say(f"kernward: {snapshot}")


def tally(devices: Sequence[DeviceState]) -> str:
    counts = Counter(device.state for device in devices)
    return ", ".join(f"{counts[state]} {state}" for state in _STATES if counts[state]) or "none"


def _in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Display:
    """The live table stands in for pytest's dots. `-v`, `-q` and `-s` keep pytest's own output."""

    def __init__(
        self, config: pytest.Config, pending: PendingResults, pool: WorkerPool, fleet: Fleet
    ) -> None:
        self._pending, self._pool, self._fleet = pending, pool, fleet
        self._terminal: Any = config.pluginmanager.getplugin("terminalreporter")
        verbosity = config.getoption("verbose", 0)
        self._quiet = not self._terminal or verbosity < 0
        plain = verbosity or config.getoption("capture", "no") == "no" or os.environ.get("CI")
        self._live = not (plain or self._quiet or os.environ.get("TERM") == "dumb") and sys.stdout.isatty()
        self._output = (
            _live_table(config) if self._live else LogLines(partial(write_own_line, self._terminal))
        )
        self._ids: Sequence[str] = ()
        self._done: Counter[Device | None] = Counter()
        self._failed: Counter[Device | None] = Counter()
        self._eta = EtaEstimator()

    def begin(self, ids: Sequence[str]) -> None:
        self._ids = ids

    def count(self, device: Device | None, failed: bool) -> None:
        self._done[device] += 1
        self._failed[device] += failed

    def note_duration(self, estimated: float, taken: float) -> None:
        self._eta.note(estimated, taken, time.monotonic())

    def say(self, line: str) -> None:
        if not self._quiet:
            self._output.say(line)

    def refresh(self) -> None:
        if not self._quiet:
            self._output.show(self._snapshot)

    def close(self) -> None:
        self._output.close()
        self._live = False

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, Any, Any]:
        status = yield
        return (status[0], "", status[2]) if self._live and status else status

    def _snapshot(self) -> Snapshot:
        pending, running, ready = self._pending, {}, set[Device]()
        for slot, worker in self._pool.workers.items():
            if worker.collected:
                ready.update(pending.slots[slot].devices)
            if (number := pending.policy.first(slot)) is not None:
                running[pending.device_of(number)] = self._ids[pending.item_of(number)].partition("::")[2]
        states = []
        for device in pending.devices:
            at_work = "running" if device in running else "idle" if device in ready else "starting"
            states.append(
                DeviceState(
                    name=f"{device.node} {device.index}: {device.name}".lstrip(),
                    state="out" if device in pending.gone else at_work,
                    done=self._done[device],
                    failed=self._failed[device],
                    detail=(pending.gone.get(device) or running.get(device, "")).partition("\n")[0],
                )
            )
        return Snapshot(
            done=pending.settled,
            total=pending.total,
            failed=self._failed.total(),
            seconds_left=self._eta.seconds_left(pending.policy.seconds_left(), time.monotonic()),
            devices=states,
            queued=[host.node.name for host in self._fleet.queued],
        )


def _live_table(config: pytest.Config) -> LogLines:
    """rich is slow to import, so only a terminal pays for it."""
    from rich.console import Console

    from kernward.distributed.live_table import LiveTable

    return LiveTable(Console(file=sys.stdout, no_color=config.getoption("color") == "no" or None))
