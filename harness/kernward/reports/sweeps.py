"""What the failing cases of a sweep share, in words: "only where n is odd", "only under offset".

Of the traits that every failing case has, the one or two are told that describe those cases in the fewest
bits: the trait's own cost, and that of picking the failures from the cases that have it. So a coincidence
among a few cases loses to saying nothing.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernward.model.results import Result

_DIVISORS = (3, *(1 << shift for shift in range(2, 11)))
_SECOND_TRAIT_BITS = 2
_MOST_TRAITS = 40


@dataclass(frozen=True)
class _Trait:
    words: str
    bits: float
    holds: Callable[[Result], bool]


def shared_by(failed: Sequence[Result], passed: Sequence[Result]) -> str:
    """Empty where nothing sets the failures apart."""
    if not passed:
        return ""
    # Each trait with the passing cases that have it too.
    traits = [
        (trait, others)
        for trait in _traits(failed, passed)
        if all(map(trait.holds, failed))
        if len(others := {at for at, one in enumerate(passed) if trait.holds(one)}) < len(passed)
    ]

    def bits(own: float, others: int) -> float:
        return own + math.log2(math.comb(len(failed) + others, others))

    traits = sorted(traits, key=lambda pair: bits(pair[0].bits, len(pair[1])))[:_MOST_TRAITS]
    accounts = [(bits(one.bits, len(others)), [one], len(others)) for one, others in traits]
    accounts += [
        (
            bits(one.bits + other.bits + _SECOND_TRAIT_BITS, len(these & those)),
            [one, other],
            len(these & those),
        )
        for (one, these), (other, those) in itertools.combinations(traits, 2)
    ]
    telling = [one for one in accounts if one[0] < bits(-2, len(passed)) or (len(one[1]), one[2]) == (1, 0)]
    if not telling:
        return ""
    _, chosen, spared = min(telling, key=lambda account: account[0])
    told = " and ".join(sorted((trait.words for trait in chosen), reverse=True))
    return f"only {told.replace(' and where ', ' and ')}" + f" ({spared} of those passed)" * bool(spared)


def _traits(failed: Sequence[Result], passed: Sequence[Result]) -> Iterator[_Trait]:
    families = sorted({one.family for one in failed})
    yield _Trait(f"under {_either(families)}", len(families), lambda one: one.family in families)
    everyone = [*failed, *passed]
    names = [name for name in failed[0].swept if all(name in one.swept for one in everyone)]
    sizes = [name for name in names if all(type(one.swept[name]) is int for one in everyone)]
    for name in names:
        values = list(dict.fromkeys(one.swept[name] for one in failed))
        each = math.log2(len({one.swept[name] for one in everyone}))
        if len(values) <= 3:
            yield _about(f"{name} is {_either(values)}", len(values) * each, set(values).__contains__, name)
        if name in sizes:
            yield from _of_size(name, values, each)
    for a, b in itertools.permutations(sizes, 2):
        yield _about(f"{a} differs from {b}", 2, lambda x, y: x != y, a, b)
        yield _about(f"{a} equals {b}", 2, lambda x, y: x == y, a, b)
        yield _about(f"{a} is more than {b}", 4, lambda x, y: x > y, a, b)
        yield _about(f"{a} is not a multiple of {b}", 4, lambda x, y: y and x % y, a, b)


def _of_size(name: str, values: Sequence[Any], bound_bits: float) -> Iterator[_Trait]:
    least, most = min(values), max(values)
    yield _about(f"{name} is odd", 2, lambda n: n % 2, name)
    yield _about(f"{name} is even", 2, lambda n: not n % 2, name)
    for by in _DIVISORS:
        yield _about(f"{name} is not a multiple of {by}", 4, lambda n, by=by: n % by, name)
        yield _about(f"{name} is a multiple of {by}", 4, lambda n, by=by: not n % by, name)
    yield _about(f"{name} is not a power of two", 3, lambda n: n.bit_count() != 1, name)
    yield _about(f"{name} is a power of two", 3, lambda n: n.bit_count() == 1, name)
    yield _about(f"{name} is {least} or more", bound_bits + 1, lambda n: n >= least, name)
    yield _about(f"{name} is {most} or less", bound_bits + 1, lambda n: n <= most, name)


def _about(words: str, bits: float, test: Callable[..., object], *names: str) -> _Trait:
    return _Trait(f"where {words}", bits, lambda one: bool(test(*(one.swept[name] for name in names))))


def _either(values: Sequence[object]) -> str:
    return " or ".join(map(str, values))
