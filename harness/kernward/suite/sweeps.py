"""The keys `sweep`, `where` and `samples`: what a kernel must handle, and the ids of the cases chosen."""

import bisect
import contextlib
import itertools
import keyword
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernward.model.errors import KernwardError
from kernward.suite import expressions, sampling
from kernward.suite.expressions import Names
from kernward.suite.nodes import Node, NodeError, Table
from kernward.suite.sampling import Axis, Point

KEYS = ("sweep", "where", "samples")
DEFAULT_SAMPLES = 32
MAX_SAMPLES = 1000
MAX_CASES = 50_000
"""In all the sweeps of a file."""
MAX_NAMES = 16
MAX_VALUE = 1 << 60

_MAX_WORD = 40


@dataclass(frozen=True)
class Sweep:
    axes: Mapping[str, Axis]
    points: Sequence[Point]
    samples: int
    meets: Callable[[Point], bool]

    def smaller(self, point: Point) -> Iterator[Point]:
        """Points of the sweep one step below this one, the boldest step first. Words stay as they are."""
        lower = [_lower(axis, value) for axis, value in zip(self.axes.values(), point, strict=True)]
        for steps in itertools.zip_longest(*lower):
            # A `where` may tie two values together, so each step is tried on all at once too.
            together = tuple(old if new is None else new for old, new in zip(point, steps, strict=True))
            singly = ((*point[:at], new, *point[at + 1 :]) for at, new in enumerate(steps) if new is not None)
            yield from filter(self.meets, (together, *singly))

    def values(self, point: Point) -> Names:
        return dict(zip(self.axes, point, strict=True))

    def labels(self) -> dict[Point, str]:
        """What stands between an id's brackets: `rows3-n772-half`."""
        words = [{} if isinstance(axis, range) else _words(name, axis) for name, axis in self.axes.items()]
        return {
            point: "-".join(
                spelled.get(value, f"{name}{value}")
                for name, spelled, value in zip(self.axes, words, point, strict=True)
            )
            for point in self.points
        }


def read_sweep(table: Table, groups: Sequence[Node]) -> Sweep:
    """`groups` are the launches' lists of work-items in a group."""
    node = table["sweep"]
    if not isinstance(node.value, dict) or not node.value:
        raise node.expected(
            "names with their values, as in sweep = { n = { from = 1, to = 100 }, k = [1, 3] }"
        )
    if len(node.value) > MAX_NAMES:
        raise node.error(f"a sweep has at most {MAX_NAMES} names, and this one has {len(node.value)}")
    samples = table["samples"].integer(1) if "samples" in table else DEFAULT_SAMPLES
    if samples > MAX_SAMPLES:
        raise table["samples"].error(f"samples is at most {MAX_SAMPLES:,}; split the sweep")
    axes = {name: _axis(name, values) for name, values in node.table().items()}
    meets = _condition(table["where"], axes) if "where" in table else lambda _: True
    points, possible = sampling.choose(list(axes.values()), samples, meets, _group_sizes(groups, axes))
    if not points:
        every = math.prod(map(len, axes.values())) <= sampling.MAX_TRIED
        tried = (
            "no combination of the swept values" if every else f"none of {sampling.MAX_TRIED:,} combinations"
        )
        raise table["where"].error(f"where: {tried} meets {table['where'].text()!r}")
    for (name, axis), used, values in zip(axes.items(), zip(*points, strict=True), possible, strict=True):
        if not isinstance(axis, range) and values - set(used):
            raise table.get("samples", node).error(
                f"{samples} samples cannot use each of the {len(values)} values of {name}; raise samples"
            )
    return Sweep(axes, points, samples, meets)


def most_cases(defaults: Table, entry: Node) -> int:
    """An entry's `samples`, before it is read. A bad value is reported on its own line later."""
    with contextlib.suppress(NodeError):
        if "sweep" in (table := {**defaults, **entry.table()}):
            return min(table["samples"].integer(1), MAX_SAMPLES) if "samples" in table else DEFAULT_SAMPLES
    return 0


@contextlib.contextmanager
def naming(values: Names) -> Iterator[None]:
    """Says in an error which of a sweep's cases it is about."""
    try:
        yield
    except NodeError as error:
        if not values:
            raise
        spelled = ", ".join(f"{name} = {value!r:.60}" for name, value in values.items())
        raise NodeError(f"{error} (with {spelled})", error.path, error.word) from None


def _lower(axis: Axis, value: float | str) -> list[float]:
    """Values nearer zero. Less by a power of two, a size leaves the same tail in every smaller tile."""
    if isinstance(value, str):
        return []
    if not isinstance(axis, range):
        return sorted((one for one in axis if not isinstance(one, str) and abs(one) < abs(value)), key=abs)
    least, place = min(bisect.bisect_left(axis, 0), len(axis) - 1), axis.index(int(value))
    span, sign = abs(place - least), 1 if place > least else -1
    spans = (0, 1, 2, span // 2, *(span - (1 << bit) for bit in reversed(range(span.bit_length()))))
    return [axis[least + sign * one] for one in dict.fromkeys(spans) if one < span]


def _axis(name: str, node: Node) -> Axis:
    if not re.fullmatch(r"[A-Za-z_]\w{0,39}", name, re.ASCII) or keyword.iskeyword(name):
        raise node.error(
            f"{name[:60]!r} cannot be a name; use up to 40 letters, digits and _, and no Python keyword"
        )
    if isinstance(node.value, dict):
        return read_range(node)
    items = node.items()
    if not 0 < len(items) <= MAX_SAMPLES:
        raise node.error(f"{name} lists {len(items):,} values; a list has 1 to {MAX_SAMPLES:,}")
    return tuple(dict.fromkeys(map(_listed, items)))


def read_range(node: Node) -> range:
    """`{ from, to, step }`, with both ends included."""
    table = node.table(("from", "to", "step"))
    first, last = node.need("from", "1").integer(), node.need("to", "100").integer()
    step = table["step"].integer(1) if "step" in table else 1
    if max(abs(first), abs(last), step) > MAX_VALUE:
        raise node.error(f"{node.key}: a range stays within 2^60 of zero; list values beyond that")
    if first > last:
        raise node.error(f"{node.key}: the range from {first} to {last} is empty")
    return range(first, last + 1, step)


def _listed(node: Node) -> float | str:
    if isinstance(node.value, str):
        return node.string()
    if not isinstance(node.value, int | float):
        raise node.expected("a number, a boolean or a string")
    return int(node.value) if isinstance(node.value, bool) else node.value


def _condition(node: Node, names: Collection[str]) -> Callable[[Point], bool]:
    expression = node.expression(dict.fromkeys(names, 0), condition=True)
    if not expression.is_condition:
        raise node.expected('a comparison, as in "rows * n <= 8192"')

    def meets(point: Point) -> bool:
        values = dict(zip(names, point, strict=True))
        try:
            return bool(expression(values))
        except KernwardError as error:
            with naming(values):
                raise node.faulty(error) from None

    return meets


def holds(where: Node, values: Names) -> bool:
    return _condition(where, values)(tuple(values.values()))


def _group_sizes(groups: Sequence[Node], axes: Mapping[str, Axis]) -> set[int]:
    """The sides that no range decides. A bad one is reported when its launch is read."""
    sizes = set()
    for side in (side for group in groups for side in group.items()):
        with contextlib.suppress(KernwardError):
            names = sorted(expressions.parse(side.word()).names)
            if all(isinstance(axes.get(name), tuple) for name in names):
                for values in itertools.islice(itertools.product(*(axes[name] for name in names)), 8):
                    sizes.add(side.within(dict(zip(names, values, strict=True))).integer())
    return {size for size in sizes if 1 < size <= MAX_VALUE}


def _words(name: str, values: Axis) -> dict[float | str, str]:
    """A listed word stands for itself in an id, less what pytest could not select."""
    plain = {
        one: re.sub(r"[^A-Za-z0-9_.+]+", "_", one).strip("_")[:_MAX_WORD]
        for one in values
        if isinstance(one, str)
    }
    counts = Counter([*plain.values(), *(f"{name}{one}" for one in values if one not in plain)])
    return {
        value: word if word and counts[word] == 1 else f"{word or name}~{values.index(value) + 1}"
        for value, word in plain.items()
    }
