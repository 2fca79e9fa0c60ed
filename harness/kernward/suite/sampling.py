"""Choosing a sweep's cases: awkward values of each range, in combinations that cover many pairs.

The choice depends on nothing but the sweep. Scores are integers, and the only chance is `Random.random`
with a fixed seed, which Python promises to keep as it is.
"""

import bisect
import itertools
import math
import random
from collections import Counter, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

Axis = Sequence[Any]
"""A swept name's values: a `range`, or a list as a tuple."""
Point = tuple[Any, ...]
"""A value from each axis."""

MAX_TRIED = 200_000
"""Combinations that are held to a `where` before the search gives up."""

_POOL = 2048
_SEARCHES = 64
_REQUIRED, _LISTED_PAIR, _REPEAT = 1 << 40, 1 << 30, 1 << 20
"""What a case scores for a listed value or an end, and for two listed values; and loses for a repeat."""

T = TypeVar("T")


def choose(
    axes: Sequence[Axis], samples: int, meets: Callable[[Point], bool], groups: Collection[int] = ()
) -> tuple[list[Point], list[set[Any]]]:
    """Up to `samples` points, smallest first, and each axis's values that were seen to meet the condition."""
    kinds = [
        dict(itertools.islice(_distinct(awkward(axis, groups)), max(samples, 8)))
        if isinstance(axis, range)
        else dict.fromkeys(axis, "")
        for axis in axes
    ]
    pool = _pool(axes, [list(values) for values in kinds], samples, meets)
    chosen = pool if len(pool) <= samples else _covering(axes, kinds, pool, samples)
    places = [axis.index if isinstance(axis, range) else _places(axis) for axis in axes]
    chosen.sort(key=lambda point: [place(value) for place, value in zip(places, point, strict=True)])
    return chosen, [set(values) for values in zip(*pool, strict=True)]


def awkward(axis: range, groups: Collection[int] = ()) -> Iterator[tuple[int, str]]:
    """Values of a range with their kinds, the most telling first. In the end all come, some twice."""
    low, high, step = axis[0], axis[-1], axis.step
    powers = [sign << shift for sign in (-1, 1) for shift in range(64)] + [0]
    multiples = (
        group * _prime_from(anchor // group | 1)
        for anchor in itertools.islice(_spread(axis), 64)
        for group in sorted(groups)
    )
    turns = itertools.zip_longest(
        _around(axis, _spread(sorted(one for one in powers if low - step <= one <= high + step)), "power"),
        ([(step * _prime_from(anchor // step), "prime")] for anchor in _anchors(axis)),
        _around(axis, multiples, "group"),
        ([(one, "triple")] for one in _spread(sorted(3 * one for one in powers if 3 * one in axis))),
        fillvalue=(),
    )
    yield from ((low, "end"), (high, "end"))
    yield from (pair for turn in turns for pairs in turn for pair in pairs if pair[0] in axis)
    yield from ((value, "other") for value in _spread(axis))


def spread_over(points: Sequence[Point], extras: Sequence[T], samples: int) -> list[tuple[Point, T]]:
    """Each point with one of the extras, and with more while samples are left: as evenly as may be."""
    uses: Counter[Hashable] = Counter()
    given: dict[Point, list[T]] = {point: [] for point in points}
    for point in itertools.islice(itertools.cycle(points), min(samples, len(points) * len(extras))):
        traits = [
            *enumerate(point),
            *((~axis, one % 2) for axis, one in enumerate(point) if type(one) is int),
        ]
        extra = min(
            (one for one in extras if one not in given[point]),
            key=lambda one: (uses[one], sum(uses[one, trait] for trait in traits)),
        )
        given[point].append(extra)
        uses.update([extra, *((extra, trait) for trait in traits)])
    return [(point, extra) for point in points for extra in extras if extra in given[point]]


def _places(values: Axis) -> Callable[[Any], int]:
    return {value: place for place, value in enumerate(values)}.__getitem__


def _distinct(pairs: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    seen = set()
    for value, kind in pairs:
        if value not in seen:
            seen.add(value)
            yield value, kind


def _spread(values: Sequence[T]) -> Iterator[T]:
    """The middle one, then the middles of the two halves, and so on."""
    spans = deque([(0, len(values))])
    while spans:
        start, stop = spans.popleft()
        if start < stop:
            yield values[middle := (start + stop) // 2]
            spans += ((middle + 1, stop), (start, middle))


def _around(axis: range, marks: Iterable[int], kind: str) -> Iterator[list[tuple[int, str]]]:
    """The nearest values on both sides of each mark, and a power of two itself."""
    for mark in marks:
        below = mark - ((mark - axis.start) % axis.step or axis.step)
        above = mark + ((axis.start - mark) % axis.step or axis.step)
        yield [(above, f"above a {kind}"), (below, f"below a {kind}"), *[(mark, kind)] * (kind == "power")]


def _anchors(axis: range) -> Iterator[int]:
    """Places all over a range, and by turns near its low end, where an even spread puts few."""
    for turn, value in enumerate(itertools.islice(_spread(axis), 64)):
        yield axis[math.isqrt(bisect.bisect_left(axis, value))] if turn % 2 else value


def _prime_from(number: int) -> int:
    """The next prime. Past a million, a number with no factor under a thousand is awkward enough."""
    return next(
        one
        for one in itertools.count(max(number, 2))
        if all(one % factor for factor in range(2, min(math.isqrt(one), 1000) + 1))
    )


def _pool(
    axes: Sequence[Axis], values: Sequence[Axis], samples: int, meets: Callable[[Point], bool]
) -> list[Point]:
    """The points to choose from: combinations of the values, and the nearest fit to some that do not fit."""
    required = [one[:2] if isinstance(axis, range) else one for axis, one in zip(axes, values, strict=True)]
    drawn = dict.fromkeys([*_drawn(required, _POOL // 4), *_drawn(values, max(_POOL, 4 * samples))])
    pool = dict.fromkeys(filter(meets, drawn))
    if len(pool) == len(drawn):
        return list(pool)
    held = {pair for point in pool for pair in enumerate(point)}
    misfits = sorted((one for one in drawn if one not in pool), key=lambda one: held >= set(enumerate(one)))
    ranges = [number for number, axis in enumerate(axes) if isinstance(axis, range)]
    # Under a strict condition, few points may lie in line with awkward values.
    anywhere = _drawn([list(itertools.islice(_spread(axis), _POOL)) for axis in axes], _POOL)
    starts = filter(None, itertools.chain(*itertools.zip_longest(misfits, anywhere)))
    waiting = (_along(point, one, axes[one]) for point in starts for one in ranges)
    searches = deque(itertools.islice(waiting, _SEARCHES))
    for tried in range(MAX_TRIED):
        if not searches or (len(pool) >= samples and tried > MAX_TRIED // 10):
            break
        point = next(search := searches.popleft(), None)
        if point and (point in pool or not meets(point)):
            searches.append(search)
            continue
        if point:
            pool[point] = None
        if len(pool) < _POOL:
            searches += itertools.islice(waiting, 1)
    if len(pool) < samples and math.prod(map(len, axes)) <= MAX_TRIED:
        rest = [point for point in itertools.product(*axes) if meets(point)]
        pool |= dict.fromkeys(itertools.islice(_spread(rest), _POOL))
    return list(pool)


def _drawn(values: Sequence[Axis], most: int) -> list[Point]:
    """Every combination, or else `most` of them, in which each value comes equally often."""
    chance = random.Random(0)

    def shuffled(items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: chance.random())

    if math.prod(map(len, values)) <= most:
        return shuffled(itertools.product(*values))
    return list(zip(*(shuffled(itertools.islice(itertools.cycle(one), most)) for one in values), strict=True))


def _along(point: Point, number: int, axis: Axis) -> Iterator[Point]:
    """The points that differ in one axis, the nearest first."""
    place = axis.index(point[number])
    for pair in itertools.zip_longest(axis[place + 1 :], axis[:place][::-1]):
        yield from ((*point[:number], one, *point[number + 1 :]) for one in pair if one is not None)


def _covering(
    axes: Sequence[Axis], kinds: Sequence[dict[Any, str]], pool: Sequence[Point], samples: int
) -> list[Point]:
    """Greedily, the point that adds most. A value, or a pair of values or of kinds, counts less each time."""
    columns, weights, ids = [], list[int](), []

    def count(features: Sequence[Hashable], weight: int, special: Mapping[Any, int] | None = None) -> None:
        numbers = {one: len(weights) + place for place, one in enumerate(dict.fromkeys(features))}
        weights.extend((special or {}).get(one, weight) for one in numbers)
        ids.append([numbers[one] for one in features])

    for axis, kind, values in zip(axes, kinds, zip(*pool, strict=True), strict=True):
        if isinstance(axis, range):
            worth = {value: 4096 * (len(kind) - rank) // len(kind) + 2048 for rank, value in enumerate(kind)}
            count(values, 2048, worth | dict.fromkeys((min(values), max(values)), _REQUIRED))
            columns.append([kind.get(value) for value in values])
        else:
            count(values, _REQUIRED)
            columns.append(list(values))
    import numpy as np  # Only now, since a run without sweeps needs none in this process.

    repeats, in_ranges = np.zeros(len(pool), np.int64), np.zeros(len(pool), np.bool_)
    for a, b in itertools.combinations(range(len(axes)), 2):
        ranges = isinstance(axes[a], range) + isinstance(axes[b], range)
        count(list(zip(columns[a], columns[b], strict=True)), 512 if ranges else _LISTED_PAIR)
        # With equal values, one parameter could be used for the other and nothing would show.
        equal = np.array([point[a] == point[b] for point in pool])
        repeats += _REPEAT * equal * (ranges != 1)
        in_ranges |= equal & (ranges == 2)
    losses = repeats + in_ranges * (3 * _REQUIRED // 4)
    features, left, chosen = np.array(ids), np.array(weights, np.int64), []
    for _ in range(samples):
        best = int((left[features].sum(axis=0) - losses).argmax())
        chosen.append(pool[best])
        losses[best] = 1 << 60
        left[features[:, best]] = np.minimum(left[features[:, best]], 1024) * 3 // 4
    return chosen
