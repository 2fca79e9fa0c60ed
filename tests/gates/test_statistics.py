import random
from collections import Counter

import pytest

from kernward.child.timing import is_enough
from kernward.model.results import Timing, TimingVerdict
from kernward.reports.timings import estimate, round_time, timing_from, timing_verdict


def simulated(source, ms):
    """A run with an offset of its own, an offset for each round, jitter, and now and then a stall."""
    offset, rounds = source.gauss(1, 0.005), []
    while not is_enough(rounds, 0):
        level = ms * offset * source.gauss(1, 0.015) * source.choice([1] * 19 + [1.5])
        rounds.append([level * source.gauss(1, 0.003) + source.choice([0] * 9 + [2]) for _ in range(8)])
    return timing_from(rounds, 0.0125)


def paces(factor):
    source = random.Random(1)
    return Counter(
        timing_verdict(simulated(source, 0.2), simulated(source, 0.2 * factor), 5) for _ in range(150)
    )


def test_noise_is_not_a_change():
    counts = paces(1)
    assert counts[TimingVerdict.SLOWER] == counts[TimingVerdict.FASTER] == 0
    assert counts[TimingVerdict.UNCLEAR] <= 15


@pytest.mark.parametrize(("factor", "pace"), [(1.1, TimingVerdict.SLOWER), (1 / 1.1, TimingVerdict.FASTER)])
def test_a_tenth_shows_through_the_noise(factor, pace):
    assert paces(factor)[pace] >= 135


def test_the_interval_covers_the_truth_as_often_as_it_says():
    source = random.Random(2)
    estimates = [estimate([source.lognormvariate(0, 0.05) for _ in range(8)]) for _ in range(2000)]
    missed = sum(abs(ms - 1) > spread for ms, spread in estimates)
    assert 5 <= missed <= 45


def test_many_samples_that_agree_do_not_hide_rounds_that_differ():
    timing = timing_from([[level] * 500 for level in (1.0, 1.3, 0.8, 1.2, 0.9)], 0)
    assert timing.low < 0.8 < 1.3 < timing.high


def test_a_round_ignores_stalls_and_survives_a_clock_that_did_not_tick():
    assert round_time([1, 90, 1, 50, 1]) == 1
    assert timing_from([[0.0]] * 5, 0.01).low > 0


def test_sampling_goes_on_until_the_noise_is_known_or_the_time_is_up():
    steady, noisy = [[1.0]] * 8, [[1.0], [1.2]] * 4
    assert is_enough(steady, 0)
    assert not is_enough(noisy, 0)
    assert is_enough(noisy, 60)
    assert is_enough(noisy * 3, 0)
    assert not is_enough(steady[:4], 60)


def around(ms, width=0.01):
    return Timing(ms=ms, low=ms / (1 + width), high=ms * (1 + width), rounds=(), samples=0)


@pytest.mark.parametrize(
    ("old", "new", "threshold", "pace"),
    [
        (around(1), around(1.02), 5, TimingVerdict.SAME),
        (around(1), around(1.05), 5, TimingVerdict.UNCLEAR),
        (around(1), around(1.07), 5, TimingVerdict.SLOWER),
        (around(1), around(1.07), 10, TimingVerdict.SAME),
        (around(1.07), around(1), 5, TimingVerdict.FASTER),
        (around(1, 0.3), around(1.2), 5, TimingVerdict.UNCLEAR),
        (around(0.004), around(0.005), 5, TimingVerdict.SAME),
        (around(0.004), around(0.008), 5, TimingVerdict.SLOWER),
    ],
)
def test_a_verdict_holds_for_the_whole_interval(old, new, threshold, pace):
    assert timing_verdict(old, new, threshold) is pace
