"""Cutting the selected tests into parts of about equal cost, the same on every machine."""

import hashlib
import heapq
import json
import re
from collections.abc import Mapping

from kernward.model.cases import Case
from kernward.model.errors import KernwardError
from kernward.model.runs import MOST_SHARDS, Shard

# Weights are arithmetic operations. Recorded durations would differ from one machine to the next.
_ANY_TEST = 50_000_000
_COMMAND = 20 * _ANY_TEST
_TIMING = 20 * _ANY_TEST
_HEAVIEST = 10**18


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS:
        raise KernwardError(
            f"--kw-shard is {text!r}; expected K/N such as 2/3, with K from 1 to N and N up to {MOST_SHARDS}"
        )
    return Shard(number=int(match[1]), count=int(match[2]))


def weight(case: Case | None) -> int:
    """None stands for an ordinary test."""
    if case is None or case.entry.check_only:
        return _ANY_TEST
    work = int(min(case.cost, _HEAVIEST)) if case.cost > 0 else 0
    return _ANY_TEST + work + _COMMAND * bool(case.entry.command) + _TIMING * case.entry.timed


def split(weights: Mapping[str, int], count: int) -> dict[str, int]:
    """The shard of each id, from 1. The heaviest that is left goes to the lightest shard."""
    loads = [(0, number) for number in range(1, count + 1)]
    numbers = {}
    for id in sorted(weights, key=lambda id: (-weights[id], id)):
        load, numbers[id] = loads[0]
        heapq.heapreplace(loads, (load + weights[id], numbers[id]))
    return numbers


def digest(numbers: Mapping[str, int]) -> str:
    return hashlib.sha256(json.dumps(numbers, sort_keys=True).encode()).hexdigest()[:16]
