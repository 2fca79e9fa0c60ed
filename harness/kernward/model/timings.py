"""How long a case takes on its device, and how that compares with another run."""

from dataclasses import dataclass
from enum import StrEnum

RESOLUTION_MS = 0.002
"""Device events cannot show a smaller change: the cost of a launch itself varies by about as much."""
SHORTEST_MS = 1e-6
"""What a time of zero is taken as."""


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Milliseconds of device time for one run of the whole plan."""

    ms: float
    low: float
    high: float
    """With `low`, the confidence interval of `ms`."""
    rounds: tuple[float, ...]
    """The time in each round. Every round has buffers of its own."""
    samples: int
    """Timed runs, in all the rounds."""


class Pace(StrEnum):
    SAME = "same"
    FASTER = "faster"
    SLOWER = "slower"
    UNCLEAR = "unclear"
    """The confidence interval lies across the threshold."""


@dataclass(frozen=True, kw_only=True)
class TimeChange:
    """One timed case against its baseline. `device` and `driver` are the new result's."""

    id: str
    device: str
    driver: str
    old_device: str
    old_driver: str
    pace: Pace
    old_ms: float
    new_ms: float
    ratio: float
    """New over old: 1.1 is 10% slower."""
    low: float
    high: float
    """With `low`, the confidence interval of `ratio`."""
