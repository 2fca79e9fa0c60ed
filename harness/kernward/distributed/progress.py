"""How far a run is, and showing that in a log."""

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_STATES = ("running", "idle", "starting", "out")
_RECENT_TASKS = 40
_ENOUGH_TASKS = 3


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

    def __str__(self) -> str:
        if not self.total:
            return "the workers are collecting"
        left = "" if self.seconds_left is None else f", about {_in_words(self.seconds_left)} left"
        return f"{self.done} of {self.total} done, {self.failed} failed{left}; devices: {tally(self.devices)}"


class Pace:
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


def tally(devices: Sequence[DeviceState]) -> str:
    counts = Counter(device.state for device in devices)
    return ", ".join(f"{counts[state]} {state}" for state in _STATES if counts[state]) or "none"


def _in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
