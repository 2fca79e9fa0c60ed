"""The search: ever simpler attempts, for as long as one of them still fails."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from kernward.model.operations import Problem
from kernward.shrinking.restating import Attempt

_MOST_STEPS = 10_000
"""Of one problem's `smaller`, which may be endless."""


def descend(
    start: Attempt, smaller: Callable[[Problem], Iterable[Problem]], fails: Callable[[Attempt], bool]
) -> Iterator[Attempt]:
    """Each attempt that fails, simpler than the one before. No single step simplifies the last.

    After a success the search goes on from the same place in the list of steps. Starting over would try the
    bold steps again each time, and they have just been seen not to work.
    """
    current, position, tried = start, 0, {start}
    while True:
        steps = list(enumerate(_steps(current, smaller)))
        for index, attempt in steps[position:] + steps[:position]:
            if attempt not in tried:
                tried.add(attempt)
                if fails(attempt):
                    current, position = attempt, index
                    yield current
                    break
        else:
            return


def _steps(attempt: Attempt, smaller: Callable[[Problem], Iterable[Problem]]) -> Iterator[Attempt]:
    """The problem comes first, so that each variable, which may cost a process, is tried on a small one."""
    if attempt.problem is not None:
        for problem in itertools.islice(smaller(attempt.problem), _MOST_STEPS):
            yield replace(attempt, problem=problem)
    env = attempt.env
    if env:
        yield replace(attempt, env=())
    for position in range(len(env)):
        yield replace(attempt, env=env[:position] + env[position + 1 :])
