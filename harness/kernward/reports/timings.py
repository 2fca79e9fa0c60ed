"""From noisy samples to a time and its confidence interval, and whether one time differs from another.

Samples taken on the same buffers agree far better than two runs do, so the unit of evidence is the round.
"""

import math
from collections.abc import Sequence
from statistics import fmean, variance

from kernward.model.errors import KernwardError
from kernward.model.results import RESOLUTION_MS, SHORTEST_MS, Timing, TimingVerdict

_TRIMMED = 0.2
_STUDENT_99 = (63.66, 9.92, 5.84, 4.60, 4.03, 3.71, 3.50, 3.36, 3.25, 3.17, 3.11, 3.05, 3.01, 2.98, 2.95)
"""Two-sided 99% points of Student's t, from one degree of freedom. The last serves for any more."""
DEFAULT_THRESHOLD = 5.0
"""Percent."""


def round_time(samples: Sequence[float]) -> float:
    """The mean of the faster half.

    A disturbance only ever adds time. And unlike a median, a mean resolves less than a tick of the clock.
    """
    return max(fmean(sorted(samples)[: (len(samples) + 1) // 2]), SHORTEST_MS)


def estimate(rounds: Sequence[float]) -> tuple[float, float]:
    """The trimmed mean of two or more rounds, and the logarithmic half-width of its interval (Tukey's)."""
    logs = sorted(map(math.log, rounds))
    cut = int(_TRIMMED * len(logs))
    kept = logs[cut : len(logs) - cut]
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = math.sqrt(variance(winsorized) * (len(logs) - 1) / (len(kept) * (len(kept) - 1)))
    return math.exp(fmean(kept)), error * _STUDENT_99[min(len(kept) - 1, len(_STUDENT_99)) - 1]


def timing_from(samples: Sequence[Sequence[float]], drift: float) -> Timing:
    """`samples` holds each round's. `drift` is the relative noise between runs that no one run can see."""
    rounds = tuple(map(round_time, samples))
    ms, spread = estimate(rounds)
    width = math.exp(math.hypot(spread, drift))
    return Timing(ms=ms, low=ms / width, high=ms * width, rounds=rounds, samples=sum(map(len, samples)))


SLOWEST_FIRST = (TimingVerdict.SLOWER, TimingVerdict.UNCLEAR, TimingVerdict.FASTER, TimingVerdict.SAME)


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


def timing_verdict(old: Timing, new: Timing, threshold: float) -> TimingVerdict:
    """Each verdict but `unclear` holds for the whole interval."""
    _, low, high = ratio_of(old, new)
    allowed = 1 + max(threshold / 100, RESOLUTION_MS / min(old.ms, new.ms))
    if low > allowed:
        return TimingVerdict.SLOWER
    if high < 1 / allowed:
        return TimingVerdict.FASTER
    return TimingVerdict.SAME if 1 / allowed <= low and high <= allowed else TimingVerdict.UNCLEAR
