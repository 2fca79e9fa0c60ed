"""Choosing the cases of an entry that are small enough for Oclgrind to run under stress."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from kernward.model.entries import Case

_OPERATIONS, _ELEMENTS = 200_000, 8192
"""About a second of Oclgrind's time: for an operation, and for a kernel entry, whose work is unknown."""
_TILE = 1024
"""Operations for each term of a sum, however few the outputs: a tiled kernel works out the whole tile."""
_PER_ENTRY, _MOST_VARIANTS = 4, 8


def mark_smallest(cases: Sequence[Case]) -> list[Case]:
    """For each variant of the code, the smallest case and a few above it: one tile seldom races."""
    builds = {_build(case) for case in cases}
    variants: dict[Hashable, dict[float, int]] = {}
    for position, case in enumerate(cases):
        kind = (case.problem.dtype, case.problem.direction) if case.problem else ()
        variant = case.solver, kind, _build(case) if len(builds) <= _MOST_VARIANTS else ()
        variants.setdefault(variant, {}).setdefault(simulated_seconds(case), position)
    marked = list(cases)
    for by_cost in variants.values():
        costs = sorted(seconds for seconds in by_cost if seconds <= 1) or [min(by_cost)]
        steps = max(_PER_ENTRY // len(variants) - 1, 1)
        for position in {by_cost[costs[(len(costs) - 1) * step // steps]] for step in range(steps + 1)}:
            marked[position] = replace(cases[position], smallest=True)
    return marked


def simulated_seconds(case: Case) -> float:
    """A rough guess."""
    return (case.cost + _TILE * case.terms) / _OPERATIONS if case.problem else case.cost / _ELEMENTS


def _build(case: Case) -> Hashable:
    spec = case.entry.kernel
    return tuple((one.kernel.name, one.kernel.flags) for one in spec.launches) if spec else ()
