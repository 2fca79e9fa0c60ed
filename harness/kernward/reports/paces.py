"""Whether one timing is the same as another, faster or slower."""

import math

from kernward.model.errors import KernwardError
from kernward.model.timings import RESOLUTION_MS, Pace, Timing

SLOWEST_FIRST = (Pace.SLOWER, Pace.UNCLEAR, Pace.FASTER, Pace.SAME)
DEFAULT_THRESHOLD = 5.0
"""Percent."""


def checked_threshold(percent: float | None, option: str) -> float:
    if percent is not None and not 0 <= percent < math.inf:
        raise KernwardError(f"{option} is {percent:g}; expected a percentage of 0 or more, such as 5")
    return DEFAULT_THRESHOLD if percent is None else percent


def ratio_of(old: Timing, new: Timing) -> tuple[float, float, float]:
    """New over old, and its interval. The two runs' errors are independent, so they add in quadrature."""
    ratio = new.ms / old.ms
    below = math.hypot(math.log(new.ms / new.low), math.log(old.high / old.ms))
    above = math.hypot(math.log(new.high / new.ms), math.log(old.ms / old.low))
    return ratio, ratio / math.exp(below), ratio * math.exp(above)


def pace_of(old: Timing, new: Timing, threshold: float) -> Pace:
    """Each verdict but `unclear` holds for the whole interval."""
    _, low, high = ratio_of(old, new)
    allowed = 1 + max(threshold / 100, RESOLUTION_MS / min(old.ms, new.ms))
    if low > allowed:
        return Pace.SLOWER
    if high < 1 / allowed:
        return Pace.FASTER
    return Pace.SAME if 1 / allowed <= low and high <= allowed else Pace.UNCLEAR
