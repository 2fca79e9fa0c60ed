"""Showing how far a run is: a live table on a terminal, and a line now and then anywhere else."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

_STYLES = {"running": "green", "idle": "dim", "starting": "yellow", "out": "red"}


@dataclass(frozen=True, kw_only=True)
class DeviceState:
    name: str
    state: str
    """`starting`, `running`, `idle` or `out`."""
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

    def __str__(self) -> str:
        if not self.total:
            return "the workers are collecting"
        left = "" if self.seconds_left is None else f", about {_in_words(self.seconds_left)} left"
        return (
            f"{self.done} of {self.total} done, {self.failed} failed{left}; devices: {_tally(self.devices)}"
        )


class Lines:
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


class Board(Lines):
    """For a terminal. It is redrawn in place, and leaves nothing behind."""

    def __init__(self, console: Console) -> None:
        super().__init__(lambda line: console.print(Text(line), soft_wrap=True), period=0.2)
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )

    def close(self) -> None:
        self._live.stop()

    def _draw(self, snapshot: Snapshot) -> None:
        self._live.start()
        self._live.update(_board(snapshot, self._live.console), refresh=True)


def _board(snapshot: Snapshot, console: Console) -> Group:
    room, devices = max(console.height - 6, 1), list(snapshot.devices)
    if len(devices) > room:
        devices.sort(key=lambda device: (device.state != "out", not device.failed))
    table = Table(box=None, pad_edge=False, expand=True, header_style="dim")
    table.add_column("device", no_wrap=True, max_width=console.width // 3)
    for title in ("state", "done", "failed"):
        table.add_column(title, no_wrap=True)
    table.add_column("", no_wrap=True, ratio=1)
    for device in devices[:room]:
        state = Text(device.state, _STYLES[device.state])
        failed = Text(str(device.failed), "red" if device.failed else "")
        table.add_row(Text(device.name), state, str(device.done), failed, Text(device.detail, "dim"))
    rest = [Text(f"and {len(devices) - room} more: {_tally(devices[room:])}")] if len(devices) > room else []
    bar = ProgressBar(snapshot.total, snapshot.done, complete_style="red" if snapshot.failed else "green")
    return Group(table, *rest, Text(str(snapshot)), bar)


def _tally(devices: Sequence[DeviceState]) -> str:
    counts = Counter(device.state for device in devices)
    return ", ".join(f"{counts[state]} {state}" for state in _STYLES if counts[state]) or "none"


def _in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
