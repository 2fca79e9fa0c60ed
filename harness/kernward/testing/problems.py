"""Choosing the problems: small awkward ones to run, and huge ones to check."""

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kernward.formats.options import split_words
from kernward.model.errors import KernwardError
from kernward.model.operations import Operation, Problem, Solver
from kernward.suite.op_cases import why_not

USUAL_COUNT = 200
_PRIMES = (2, 3, 5, 7, 13, 31)
_USUAL_TILES = (16, 64)
_MOST_DRAWS = 32
"""Calls of `edge_cases` for each set of sizes. A narrow solver accepts little of each."""
_NUMBER = re.compile(r"((?<![\d.])\d+(?![\d.]))")
_SIDES = (3 << 14, 3 << 15)
"""Multiples of any usual tile, whose squares are just past 2^31 and past 2^32."""


def tile_sizes(solver: Solver[Any], given: Sequence[int]) -> list[int]:
    tuned = (value for name, values in solver.tunables.items() if "tile" in name.lower() for value in values)
    return sorted({*given, *(size for size in tuned if type(size) is int and size > 0)} or _USUAL_TILES)


def edge_problems(
    operation: Operation[Any], solver: Solver[Any], tiles: Sequence[int], seed: int, count: int
) -> list[Problem]:
    """Up to `count` that the solver accepts, cheapest first. Types, directions and sizes get even shares."""
    around = [[size for size in (tile - 1, tile, tile + 1) if size] for tile in tiles]
    pools = [[1, *_PRIMES], *([2, 3, *sizes] for sizes in around), [1, *itertools.chain(*around)], [1]]
    rng, reasons = random.Random(seed), Counter[str]()
    queues: list[list[Problem]] = []
    for pool in pools:
        kinds = _by_kind(_accepted(operation, solver, sorted(set(pool)), rng, count, reasons))
        queues += (rng.sample(problems, len(problems)) for problems in kinds)
    if not queues:
        raise KernwardError(_nothing_applies(operation, solver, reasons))
    rng.shuffle(queues)
    in_turn = (problem for turn in itertools.zip_longest(*queues) for problem in turn if problem is not None)
    return sorted(list(dict.fromkeys(in_turn))[:count], key=operation.cost)


def huge_problems(
    operation: Operation[Any], solver: Solver[Any], small: Sequence[Problem]
) -> tuple[list[Problem], int]:
    """Problems with a tensor past 2^31 elements: a sample of those accepted, and how many were declined.

    They are accepted problems with one or two numbers of the command line raised, so nothing but their size
    should put the solver off. The sample has each set of oversized tensors that could be reached.
    """
    sample: dict[tuple[object, ...], Problem] = {}
    declined = 0
    for problems in _by_kind(small):
        for problem in dict.fromkeys(_enlarged(operation, (problems[0], problems[-1]))):
            sizes = [tensor.size for tensor in operation.tensors(problem)]
            if max(sizes) <= 2**31:
                continue
            if isinstance(why_not(solver, problem), str):
                declined += 1
                continue
            kind = (problem.dtype, problem.direction, *((size > 2**31) + (size > 2**32) for size in sizes))
            sample[kind] = min(sample.get(kind, problem), problem, key=operation.cost)
    return sorted(sample.values(), key=operation.cost), declined


def _accepted(
    operation: Operation[Any],
    solver: Solver[Any],
    sizes: Sequence[int],
    rng: random.Random,
    enough: int,
    reasons: Counter[str],
) -> list[Problem]:
    found: dict[Problem, None] = {}
    for _ in range(_MOST_DRAWS):
        for problem in operation.edge_cases(rng.getrandbits(32), sizes):
            # Where `why_not` misbehaves the problem is kept, and its case then fails with that finding.
            if isinstance(reason := why_not(solver, problem), str):
                reasons[reason] += 1
            else:
                found[problem] = None
        if len(found) >= enough:
            break
    return list(found)


def _by_kind(problems: Iterable[Problem]) -> list[list[Problem]]:
    kinds: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        kinds.setdefault((problem.dtype, problem.direction), []).append(problem)
    return list(kinds.values())


def _enlarged(operation: Operation[Any], problems: Iterable[Problem]) -> Iterator[Problem]:
    for problem, side in itertools.product(problems, _SIDES):
        parts = _NUMBER.split(operation.format(problem))
        for one, other in itertools.combinations_with_replacement(range(1, len(parts), 2), 2):
            changed = list(parts)
            changed[one] = changed[other] = str(side * side if one == other else side)
            try:
                yield from operation.parse(split_words("".join(changed)), problem.dtype)
            except KernwardError:
                continue


def _nothing_applies(operation: Operation[Any], solver: Solver[Any], reasons: Counter[str]) -> str:
    if not reasons:
        return (
            f"nothing was tested: {operation.name}.edge_cases gives no problems; implement it to use the kit"
        )
    listed = "".join(f"\n  {count} times: {reason}" for reason, count in reasons.most_common(5))
    return f"nothing was tested: {solver.name} applies to none of {reasons.total()} edge shapes{listed}"
