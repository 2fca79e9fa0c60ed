"""Choosing the problems: small awkward ones to run, and huge ones to check."""

import dataclasses
import itertools
import random
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kernward.formats.options import split_words
from kernward.model.errors import KernwardError
from kernward.model.operations import Operation, Problem, Solver
from kernward.suite.op_cases import why_not

USUAL_COUNT = 200
_PRIMES = (2, 3, 5, 7, 13, 31)
_ROUND = (4, 8, 16, 32)
_SMALL = range(9)
_USUAL_TILES = (16, 64)
_MOST_DRAWS = 8
"""Calls of `edge_cases` for each set of sizes. A narrow solver accepts little of each."""
_MOST_STEPS = 4000
_FLAG = re.compile(r"-[^\d.]")
_NUMBER = re.compile(r"((?<![\d.])\d+(?![\d.]))")
_SIDES = (3 << 14, 3 << 15)
"""Multiples of any usual tile, whose squares are just past 2^31 and past 2^32."""


def tile_sizes(solver: Solver[Any], given: Sequence[int]) -> list[int]:
    tuned = (value for name, values in solver.tunables.items() if "tile" in name.lower() for value in values)
    return sorted({*given, *(size for size in tuned if type(size) is int and size > 0)} or _USUAL_TILES)


def edge_problems(
    operation: Operation[Any],
    solver: Solver[Any],
    tiles: Sequence[int],
    seed: int,
    count: int,
    fixed: Sequence[str] = (),
    known: Sequence[Problem] = (),
) -> list[Problem]:
    """Up to `count` that the solver accepts, cheapest first. Types, directions and sizes get even shares.

    The `fixed` flags end every line. `known` problems are further places to search from.
    """
    around = [[size for size in (tile - 1, tile, tile + 1) if size] for tile in tiles]
    pools = [[1, *_PRIMES], *([2, 3, *sizes] for sizes in around), [1, *itertools.chain(*around)], [1]]
    pools.append([*_ROUND, *tiles])
    search = _Search(operation, solver, fixed, random.Random(seed))
    found = [search.drawn(sorted(set(pool)), count) for pool in pools]
    wanted = max(count - len({*itertools.chain(*found)}), count // 4)
    found.append(search.near(known, sorted({*_SMALL, *itertools.chain(*pools)}), wanted))
    rng = search.rng
    queues = [rng.sample(problems, len(problems)) for some in found for problems in _by_kind(some)]
    if not (queues or known):
        raise KernwardError(search.why_nothing())
    rng.shuffle(queues)
    return sorted(itertools.islice(_in_turn(queues), count), key=operation.cost)


def huge_problems(
    operation: Operation[Any], solver: Solver[Any], small: Sequence[Problem], fixed: Sequence[str] = ()
) -> tuple[list[Problem], int]:
    """Problems with a tensor past 2^31 elements: a sample of those accepted, and how many were declined.

    They are accepted problems with one or two numbers of the command line raised, so nothing but their size
    should put the solver off. The sample has each set of oversized tensors that could be reached.
    """
    sample: dict[tuple[object, ...], Problem] = {}
    declined = 0
    for problems in _by_kind(small):
        for problem in dict.fromkeys(_enlarged(operation, (problems[0], problems[-1]), fixed)):
            sizes = [tensor.size for tensor in operation.tensors(problem)]
            if max(sizes) <= 2**31:
                continue
            if isinstance(why_not(solver, problem), str):
                declined += 1
                continue
            kind = (problem.dtype, problem.direction, *((size > 2**31) + (size > 2**32) for size in sizes))
            sample[kind] = min(sample.get(kind, problem), problem, key=operation.cost)
    return sorted(sample.values(), key=operation.cost), declined


def traits(problem: Problem) -> list[tuple[str, str]]:
    """Each field that tells problems apart, with its value in words."""
    values = ((one.name, getattr(problem, one.name)) for one in dataclasses.fields(problem) if one.compare)
    return [
        (name, "x".join(map(str, value)) if isinstance(value, tuple) else str(value))
        for name, value in values
    ]


class _Search:
    """Looks for problems that a solver accepts.

    `_answers` has each problem met so far, with the solver's reason for declining it, or None.
    `_refusal` is why the operation last could not read a line.
    """

    def __init__(
        self, operation: Operation[Any], solver: Solver[Any], fixed: Sequence[str], rng: random.Random
    ) -> None:
        self._operation, self._solver, self._fixed, self.rng = operation, solver, fixed, rng
        self._answers: dict[Problem, str | None] = {}
        self._refusal = ""

    def drawn(self, sizes: Sequence[int], enough: int) -> list[Problem]:
        found: dict[Problem, None] = {}
        for _ in range(_MOST_DRAWS):
            met = len(self._answers)
            problems = self._operation.edge_cases(self.rng.getrandbits(32), sizes)
            if self._fixed:
                problems = [one for problem in problems for one in self._read(self._words(problem))]
            found |= dict.fromkeys(filter(self._accepts, problems))
            if len(found) >= enough or len(self._answers) == met:
                break
        return list(found)

    def near(self, known: Sequence[Problem], numbers: Sequence[int], enough: int) -> list[Problem]:
        """New problems, a flag or two from accepted ones: a wrong `why_not` shows just past what it was for.

        While none is accepted, the search goes on from one that was declined for a rare reason, since that
        one has got past the solver's usual objections.
        """
        met = [*self._answers, *known]
        if not met:
            return []
        operation, rng = self._operation, self.rng
        most_cost, most_size = max(map(operation.cost, met)), max(map(self._size, met))
        accepted = [*(one for one in self._answers if self._answers[one] is None), *known]
        declined: dict[str, list[Problem]] = {}
        for problem in () if accepted else met:
            declined.setdefault(self._objection(problem), []).append(problem)
        found: list[Problem] = []
        for _ in range(_MOST_STEPS):
            if accepted and len(found) >= enough:
                break
            start = rng.choice(accepted or min(rng.choices(list(declined.values()), k=3), key=len))
            words = self._words(start)
            for _ in range(rng.choice((1, 1, 2))):
                words = self._changed(words, self._words(rng.choice(met)), numbers)
            for problem in self._read(words):
                if (
                    problem in self._answers
                    or operation.cost(problem) > most_cost
                    or self._size(problem) > most_size
                ):
                    continue
                if self._accepts(problem):
                    found.append(problem)
                    accepted.append(problem)
                else:
                    declined.setdefault(self._objection(problem), []).append(problem)
        return found

    def why_nothing(self) -> str:
        if not self._answers and self._refusal:
            return f"nothing was tested: no line is valid with {shlex.join(self._fixed)}: {self._refusal}"
        if not self._answers:
            name = self._operation.name
            return f"nothing was tested: {name}.edge_cases gives no problems; implement it to use the kit"
        reasons = Counter(self._answers.values())
        listed = "".join(f"\n  {count} times: {reason}" for reason, count in reasons.most_common(5))
        return (
            f"nothing was tested: {self._solver.name} applies to none of {reasons.total()} edge shapes"
            f"{listed}\n  hint: give conformance the flags that it needs in `args`, or a line in `cases`"
        )

    def _changed(self, words: list[str], other: list[str], numbers: Sequence[int]) -> list[str]:
        """With a flag of another line, or one number replaced: there alone, or in the next place too."""
        rng = self.rng
        flags = [at for at, word in enumerate(other) if _FLAG.match(word)]
        places = [at for at, word in enumerate(words) if word.isdecimal()]
        if flags and (not places or rng.random() < 0.25):
            start = rng.choice(flags)
            return words + other[start : next((at for at in flags if at > start), len(other))]
        if not places:
            return words
        first = rng.randrange(len(places))
        chosen, number = places[first : first + rng.choice((1, 2))], str(rng.choice(numbers))
        return [number if at in chosen else word for at, word in enumerate(words)]

    def _words(self, problem: Problem) -> list[str]:
        return split_words(self._operation.format(problem))

    def _read(self, words: Sequence[str]) -> Sequence[Problem]:
        try:
            problems = self._operation.parse([*words, *self._fixed], None)
            return [one for one in problems if one.validate and self._size(one)]
        except Exception as error:  # A made-up line may be nonsense, and how that is refused is not on trial.
            self._refusal = str(error)
            return ()

    def _accepts(self, problem: Problem) -> bool:
        """Where `why_not` misbehaves the problem is kept, and its case then fails with that finding."""
        if problem not in self._answers:
            answer = why_not(self._solver, problem)
            self._answers[problem] = answer if isinstance(answer, str) else None
        return self._answers[problem] is None

    def _objection(self, problem: Problem) -> str:
        return _NUMBER.sub("#", self._answers[problem] or "")

    def _size(self, problem: Problem) -> int:
        return max(tensor.size for tensor in self._operation.tensors(problem))


def _in_turn(queues: Sequence[list[Problem]]) -> Iterator[Problem]:
    """From each queue in turn, the problem with most of the recurring traits that its kind still lacks."""
    own = {
        problem: {(problem.dtype, problem.direction, *trait) for trait in traits(problem)}
        for queue in queues
        for problem in queue
    }
    counts = Counter(trait for some in own.values() for trait in some)
    # A trait that few problems have is a mere size, and says little.
    lacking = {trait for trait, count in counts.items() if count > 3}
    taken: set[Problem] = set()
    while queues := [queue for queue in queues if not taken.issuperset(queue)]:
        for queue in queues:
            if left := [problem for problem in queue if problem not in taken]:
                best = max(left, key=lambda one: sum(counts[trait] for trait in own[one] & lacking))
                lacking -= own[best]
                taken.add(best)
                yield best


def _by_kind(problems: Iterable[Problem]) -> list[list[Problem]]:
    kinds: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        kinds.setdefault((problem.dtype, problem.direction), []).append(problem)
    return list(kinds.values())


def _enlarged(
    operation: Operation[Any], problems: Iterable[Problem], fixed: Sequence[str]
) -> Iterator[Problem]:
    for problem, side in itertools.product(problems, _SIDES):
        parts = _NUMBER.split(operation.format(problem))
        for one, other in itertools.combinations_with_replacement(range(1, len(parts), 2), 2):
            changed = list(parts)
            changed[one] = changed[other] = str(side * side if one == other else side)
            try:
                yield from operation.parse([*split_words("".join(changed)), *fixed], problem.dtype)
            except KernwardError:
                continue
