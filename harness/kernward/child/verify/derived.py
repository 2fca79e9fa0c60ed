"""An error bound for each element, from nothing but the reference.

The reference is run again on inputs shaken by about a float's rounding, on inputs with one NaN, and in
float32. How far an element moves shows how well it is conditioned, and how far the NaN spreads shows how
many terms it has.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.verify.bounds import largest
from kernward.model.findings import FindingError
from kernward.model.types import ScalarType

Arrays = Mapping[str, NDArray[Any]]

_EPSILON = 2.0**-24
_AMPLIFIED = 16
"""A shake is this many roundings, so that it crosses every step that a right kernel's errors may."""
_SHAKE = _AMPLIFIED * _EPSILON
_NUDGE = 2.0**-46
"""Moves a smooth result by nothing, and one that sits exactly on a step to one side of it."""
_DIRECTIONS = 4


class Sensitivity:
    """`reference` takes inputs in float64 or float32, and `wants` are its answers to `inputs`.

    `floats` names the inputs that may be shaken. Indices and masks are left as they are.
    """

    def __init__(
        self, reference: Callable[[Arrays], Arrays], inputs: Arrays, floats: list[str], wants: Arrays
    ) -> None:
        self._reference, self._inputs, self._floats, self._wants = reference, inputs, floats, wants

    def slack(self, name: str, element: ScalarType) -> NDArray[Any]:
        """For a float output: how far each element may be off, before it is rounded to its type."""
        size = _finite(np.abs(self._wants[name].astype(np.float64)))
        spread = _finite(self._spreads[name]) / _AMPLIFIED + _EPSILON * size
        slack = 8 * _EPSILON * size.max() + 16 * math.sqrt(self._terms[name]) * spread
        # A result such as 1 - cosine hardly moves with its inputs, and still has its sums' rounding. NumPy
        # adds pairwise, so a kernel's error may be that many times the reference's usual one.
        rounding = _finite(_distance(self._in_float32[name], self._wants[name]))
        slack += 4 * (rounding + math.sqrt(self._terms[name]) * np.median(rounding))
        if not self._repeats(name):
            return np.zeros(size.shape)
        # A GPU may flush a subnormal float to zero.
        return np.asarray(slack * 2.0**-29 if element.size == 8 else slack + 2.0**-126)

    def also_right(self, name: str, got: NDArray[Any]) -> NDArray[np.bool_]:
        """For an integer or fp8 output: the elements that are on the other side of a step too near to call.

        An exact tie is not too near: there the kernel must choose as the reference does.
        """

        def stored(answers: Arrays) -> NDArray[Any]:
            with np.errstate(all="ignore"):
                return answers[name].astype(got.dtype)

        wanted, nudged = stored(self._wants), self._shaken(_NUDGE, 1)
        tied = np.logical_or.reduce([stored(answers) != wanted for answers in nudged])
        near = np.logical_or.reduce([stored(answers) == got for answers in self._shaken(_SHAKE)])
        # What an integer type makes of a NaN, or of a result that it cannot hold, excuses nothing.
        sound = np.abs(wanted.astype(np.float64) - self._wants[name]) < 1 if got.dtype.kind in "iu" else True
        return np.asarray((near & ~tied | (stored(self._in_float32) == got)) & sound & self._repeats(name))

    def _repeats(self, name: str) -> bool:
        """A reference that answers the same inputs differently would pass its own noise off as a bound."""
        drift = _finite(_distance(self._again[name], self._wants[name]))
        return bool(drift.max() <= _EPSILON * largest(self._wants[name]))

    @cached_property
    def _again(self) -> Arrays:
        return self._answers(self._inputs)

    def _answers(self, changed: Arrays) -> Arrays:
        """A reference may refuse inputs that it was never meant for. They then tell nothing."""
        try:
            answers = self._reference({**self._inputs, **changed}) if changed else {}
        except FindingError:
            answers = {}
        return {**self._wants, **answers}

    def _shaken(self, by: float, directions: int = _DIRECTIONS) -> Iterator[Arrays]:
        """Each direction there and back. The directions are the same in every call."""
        for seed in range(directions):
            rng, steps = np.random.default_rng(seed), {}
            for name in self._floats:
                draw = rng.uniform(-1, 1, self._inputs[name].shape)
                steps[name] = by * (draw + np.copysign(0.5, draw))
            for sign in (1, -1):
                yield self._answers({name: self._inputs[name] * (1 + sign * steps[name]) for name in steps})

    def _farthest(self, pairs: Iterable[tuple[Arrays, Arrays]]) -> Arrays:
        farthest = {name: np.zeros(want.shape) for name, want in self._wants.items()}
        for first, second in pairs:
            for name, most in farthest.items():
                np.fmax(most, _distance(first[name], second[name]), out=most)
        return farthest

    @cached_property
    def _spreads(self) -> Arrays:
        """A step at an exact tie, as at 2.5 in `rint`, is left out: a shake is measured from its nudge."""
        nudged = self._farthest((answers, self._wants) for answers in self._shaken(_NUDGE, 1))
        tied = any(nudged[name].max() > _EPSILON * largest(want) for name, want in self._wants.items())
        origins = self._shaken(_NUDGE) if tied else itertools.repeat(self._wants)
        return self._farthest(zip(self._shaken(_SHAKE), origins, strict=False))

    @cached_property
    def _terms(self) -> Mapping[str, float]:
        terms = dict.fromkeys(self._wants, 0.0)
        for source in self._floats:
            if not (values := self._inputs[source].copy()).ndim:
                continue
            # The middle of every axis, as a corner may be masked or padded away.
            values[tuple(length // 2 for length in values.shape)] = np.nan
            for name, answer in self._answers({source: values}).items():
                spoilt = np.isnan(answer) & ~np.isnan(self._wants[name])
                terms[name] = max(terms[name], float(spoilt.mean()) * values.size)
        # Where no NaN came through, each element is taken to have its share of the largest input.
        most = max((values.size for values in self._inputs.values()), default=1)
        return {name: max(terms[name] or most / want.size, 1) for name, want in self._wants.items()}

    @cached_property
    def _in_float32(self) -> Arrays:
        return self._answers({name: self._inputs[name].astype(np.float32) for name in self._floats})


def _distance(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        distance: NDArray[Any] = np.abs(first.astype(np.float64) - second.astype(np.float64))
    return distance


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    return np.where(np.isfinite(values), values, 0)
