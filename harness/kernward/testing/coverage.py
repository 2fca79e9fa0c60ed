"""What the kit's cases covered, so that an author can see what a pass does not say."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from kernward.model.results import Outcome, Result
from kernward.testing.problems import traits
from kernward.testing.solver import Probe

_LISTED = 12


def coverage_lines(probes: Sequence[Probe], results: Sequence[Result]) -> Iterator[str]:
    """The values of each field of the problem, then families and stress. A failed check ends early."""
    tried = [pair for pair in zip(probes, results, strict=False) if pair[1].outcome is not Outcome.NOT_RUN]
    values: dict[str, Counter[str]] = {}
    for probe, _ in tried:
        for name, value in traits(probe.problem):
            values.setdefault(name, Counter())[value] += 1
    for name, counts in values.items():
        yield f"{name}: {_some(counts)}"
    ran = [result for _, result in tried if result.launches]
    if ran:
        yield f"inputs: {_counted([result.family for result in ran])}"
        yield f"stress: {_counted([one.value for result in ran for one in result.stress]) or 'none'}"
    missing = (f"{one.value}: {reason}" for result in ran for one, reason in result.stress_missing.items())
    yield from (f"without {line}" for line in dict.fromkeys(missing))


def _some(counts: Counter[str]) -> str:
    """The commonest values, in order."""
    shown = ", ".join(sorted((value for value, _ in counts.most_common(_LISTED)), key=_naturally))
    rest = len(counts) - _LISTED
    return f"{shown} and {rest} more, up to {max(counts, key=_naturally)}" if rest > 0 else shown


def _naturally(value: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", value)], value


def _counted(words: Collection[str]) -> str:
    return ", ".join(f"{word} {count}" for word, count in Counter(words).items())
