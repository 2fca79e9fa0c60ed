"""The reference in float64, whole and at single elements. Alpha and beta are the floats that kernels get."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward import Sampler
from kernward_solvers.gemm.problem import GemmProblem

TAKE_ELEMENTS = 1 << 20
"""The most elements asked of an input at once."""

Array = NDArray[Any]


def multiply(p: GemmProblem, inputs: Mapping[str, Array]) -> Array:
    a, b = inputs["a"], inputs["b"]
    product: Array = _rounded(p.alpha) * ((a.mT if p.trans_a else a) @ (b.mT if p.trans_b else b))
    if p.beta:
        product += _rounded(p.beta) * inputs["c"]
    return product


def multiply_at(p: GemmProblem, inputs: Mapping[str, Sampler], positions: Array) -> Array:
    """Positions count elements as a NumPy array of the tensor's shape does: without the gaps."""
    flat = np.asarray(positions, np.int64).ravel()
    sums = np.zeros(flat.size)
    terms = min(p.k, TAKE_ELEMENTS)
    count = TAKE_ELEMENTS // terms
    for first in range(0, flat.size, count):
        chosen = slice(first, first + count)
        batch, row, column = np.unravel_index(flat[chosen, None], (p.batch, p.m, p.n))
        for start in range(0, p.k, terms):
            term = np.arange(start, min(p.k, start + terms))
            a = batch * p.m * p.k + (term * p.m + row if p.trans_a else row * p.k + term)
            b = batch * p.k * p.n + (column * p.k + term if p.trans_b else term * p.n + column)
            sums[chosen] += np.einsum("pt,pt->p", inputs["a"].take(a), inputs["b"].take(b))
        sums[chosen] *= _rounded(p.alpha)
        if p.beta:
            sums[chosen] += _rounded(p.beta) * inputs["c"].take(flat[chosen])
    return sums.reshape(np.shape(positions))


def _rounded(factor: float) -> float:
    return float(np.float32(factor))
