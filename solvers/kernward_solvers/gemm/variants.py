"""Problems made by rule: awkward ones to try a solver on, and simpler ones to shrink a failure to."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from kernward_solvers.gemm.problem import DTYPES, GemmProblem

EDGE_PRODUCTS = 1 << 22
"""One matrix of an edge case takes at most this many multiplications, unless a single extent is larger."""

Gaps = tuple[int, ...]
"""How far each leading dimension exceeds its matrix's width."""

_NO_GAPS = (0, 0, 0)
_SMALLEST = GemmProblem(m=1, n=1, k=1, lda=1, ldb=1, ldc=1)


def edge_cases(seed: int, sizes: Sequence[int]) -> list[GemmProblem]:
    """For each type and pair of transposes: a plain product, and batches that are scaled, gapped or both."""
    rng = random.Random(seed)
    problems = [replace(_SMALLEST, dtype=dtype) for dtype in DTYPES]
    switches = itertools.product((False, True), repeat=4)
    for dtype, (trans_a, trans_b, scaled, gapped) in itertools.product(DTYPES, switches):
        extents = [rng.choice(sizes or (1,))]
        for _ in range(2):
            room = EDGE_PRODUCTS // math.prod(extents)
            extents.append(rng.choice([size for size in sizes if size <= room] or [1]))
        m, n, k = rng.sample(extents, 3)
        problem = replace(_SMALLEST, dtype=dtype, m=m, n=n, k=k, trans_a=trans_a, trans_b=trans_b)
        if scaled:
            problem = replace(problem, alpha=rng.choice((0.5, -1.0, 2.0)), beta=rng.choice((1.0, -0.5)))
        if scaled or gapped:
            problem = replace(problem, batch=rng.choice((2, 3)))
        problems.append(_spaced(problem, tuple(rng.sample((1, 3, 8), 3)) if gapped else _NO_GAPS))
    return list(dict.fromkeys(problems))


def smaller(problem: GemmProblem) -> list[GemmProblem]:
    return [candidate for candidate in dict.fromkeys(_steps(problem)) if candidate != problem]


def _steps(p: GemmProblem) -> Iterator[GemmProblem]:
    gaps = tuple(leading - width for leading, width in zip((p.lda, p.ldb, p.ldc), p.widths, strict=True))

    def changed(**fields: Any) -> GemmProblem:
        return _spaced(replace(p, **fields), gaps)

    def lowered(lower: Callable[[int], int]) -> Iterator[GemmProblem]:
        for field in ("batch", "m", "n", "k"):
            yield changed(**{field: max(1, lower(getattr(p, field)))})
        for index, gap in enumerate(gaps):
            yield _spaced(p, (*gaps[:index], max(0, lower(gap)), *gaps[index + 1 :]))

    yield from lowered(lambda value: 0)
    yield from (changed(trans_a=False), changed(trans_b=False), changed(alpha=1.0), changed(beta=0.0))
    yield from lowered(lambda value: value // 2)
    yield from lowered(lambda value: value - 1)


def _spaced(problem: GemmProblem, gaps: Gaps) -> GemmProblem:
    lda, ldb, ldc = (width + gap for width, gap in zip(problem.widths, gaps, strict=True))
    return replace(problem, lda=lda, ldb=ldb, ldc=ldc)
