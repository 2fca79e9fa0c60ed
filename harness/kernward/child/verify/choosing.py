"""A case's inputs: its family, kept to each buffer's own rules and scaled down until the result fits."""

import bisect
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from kernward.child.verify.inputs import Contents, Made, Seeded, seeded_inputs
from kernward.child.verify.oracles import Oracle
from kernward.child.verify.ranges import special, within
from kernward.model.families import Family
from kernward.model.operations import Tensor
from kernward.suite.blame import blame

Inputs = Mapping[str, Contents]
Misfits = Callable[[Inputs], float]
"""Counts the reference's results that their output's type cannot hold, NaN and infinity among them."""

_FEWEST_NOT_FINITE = 3
"""A NaN, and each infinity."""


def choose_inputs(
    tensors: Sequence[Tensor], oracle: Oracle, seed: int, family: Family, misfits: Misfits
) -> Inputs:
    seeded = seeded_inputs(tensors, seed, family)
    sources = [tensor for tensor in tensors if tensor.name in seeded]

    def inputs(halvings: int, not_finite: Mapping[str, int]) -> Inputs:
        chosen = {}
        for one in sources:
            scaled = replace(seeded[one.name], halvings=max(halvings, oracle.fewest_halvings(one)))
            chosen[one.name] = _contents(one, scaled, not_finite.get(one.name, 0))
        return {**chosen, **oracle.own_inputs(chosen, seed, family)}

    if family is Family.PLAIN or not oracle.validate:
        return inputs(0, {})
    count = functools.cache(lambda halvings: misfits(inputs(halvings, {})))
    halvings = _least_halvings(count, max((one.most_halvings for one in seeded.values()), default=0))
    if family is not Family.SPECIAL:
        return inputs(halvings, {})
    room = count(halvings) + sum(math.prod(one.shape) for one in tensors if one.access != "in") / 3

    def most_not_finite(tensor: Tensor) -> int:
        """As many as leave two thirds of the results finite, for a NaN that is wanted proves little."""
        size = math.prod(tensor.shape)
        number = size // 8
        while number > _FEWEST_NOT_FINITE and misfits(inputs(halvings, {tensor.name: number})) > room:
            number //= 4
        return max(number, min(_FEWEST_NOT_FINITE, size // 4))

    floats = (one for one in sources if one.element.kind == "float" and one.values is None)
    return inputs(halvings, {one.name: most_not_finite(one) for one in floats})


def _least_halvings(count: Callable[[int], float], most: int) -> int:
    """Some results never fit, as the roots of negative numbers do not. No scale is sought for those."""
    if not count(0):
        return 0
    hopeless = 2 * count(most)
    return bisect.bisect_left(range(most), True, key=lambda halvings: count(halvings) <= hopeless)


def _contents(tensor: Tensor, seeded: Seeded, not_finite: int) -> Contents:
    size = math.prod(tensor.shape)
    if isinstance(tensor.values, tuple):
        with blame(f"the values of {tensor.name}"):
            values = within(seeded, size, tensor.values)
        return Made(lambda: values)
    if seeded.family is Family.SPECIAL:
        return Made(lambda: special(seeded, size, not_finite))
    return seeded
