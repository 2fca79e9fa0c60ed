"""Which of the collected cases run: by stage, by solver, by the shell's switches and by shard."""

import hashlib
import heapq
import json
import os
import re
from collections import Counter
from collections.abc import Generator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import pytest

from kernward.distributed.run_state import usage_errors
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.results import MOST_SHARDS, Shard
from kernward.pytest_plugin.entry_files import as_text, named_items
from kernward.pytest_plugin.items import CaseItem
from kernward.pytest_plugin.run import Run
from kernward.suite.settings import switched_off

# Weights are arithmetic operations. Recorded durations would differ from one machine to the next.
_ANY_TEST = 50_000_000
_HEAVIEST = 10**18
_COMMAND = 20 * _ANY_TEST
_TIMING = 20 * _ANY_TEST
_SENT = "kernward_shards"


class Selection:
    """A case or an entry that the command line names by its node id is taken whatever its stage."""

    def __init__(self, run: Run) -> None:
        self._run, self._named = run, named_items(run.config)
        self._only = run.option.kw_case

    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        self._run.validate()
        kept: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for item in items:
            wanted = self._wanted(item) if isinstance(item, CaseItem) else self._only is None
            (kept if wanted else dropped).append(item)
        if dropped:
            items[:] = kept
            config.hook.pytest_deselected(items=dropped)

    def _wanted(self, item: CaseItem) -> bool:
        run, case = self._run, item.case
        if self._only is not None:
            file = as_text(os.path.relpath(item.path, run.config.invocation_params.dir))
            return self._only in (f"{file}::{case.name}", item.nodeid)
        named = any((item.path, name) in self._named for name in (case.name, case.entry.name))
        if not (named or run.stage.includes(case.entry.stage)):
            return False
        if run.solvers and case.solver not in run.solvers:
            return False
        solver = run.registry.solvers.get(case.solver)
        return solver is None or not switched_off(run.shell_settings, solver)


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


def _unit(item: pytest.Item) -> str:
    """What goes to a shard whole: an item, or the tests that CTest's fixtures and DEPENDS join."""
    bundle = item.case.bundle if isinstance(item, CaseItem) else None
    return f"{item.nodeid.partition('::')[0]}::{bundle.name}" if bundle else item.nodeid


def digest(numbers: Mapping[str, int]) -> str:
    return hashlib.sha256(json.dumps(numbers, sort_keys=True).encode()).hexdigest()[:16]


class Sharding:
    """`--kw-shard`: cuts the selected tests into parts of about equal cost, the same on every machine.

    `wholes` holds the digest of the whole selection from each process that found something to cut.
    `others_fit` says that this run's devices could take a case of another shard. Then it is only the luck of
    the split if every case of this one is skipped.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self.wholes: set[str] = set()
        self.others_fit = False

    @cached_property
    def wanted(self) -> Shard | None:
        text = self._run.option.kw_shard
        return None if text is None else parse_shard(text)

    @property
    def shard(self) -> Shard | None:
        return self.wanted and replace(self.wanted, whole="+".join(sorted(self.wholes)))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None]:
        """After every other plugin's choice, so that the shards share out what will really run."""
        yield
        with usage_errors():
            wanted = self.wanted
        if not (wanted and items):
            return
        weights: Counter[str] = Counter()
        for item in items:
            weights[_unit(item)] += weight(item.case if isinstance(item, CaseItem) else None)
        shards = split(weights, wanted.count)
        numbers = {item.nodeid: shards[_unit(item)] for item in items}
        others = [item for item in items if numbers[item.nodeid] != wanted.number]
        self.wholes.add(digest(numbers))
        self.others_fit = not config.option.collectonly and any(map(self._fits, others))
        getattr(config, "workeroutput", {})[_SENT] = list(self.wholes), self.others_fit
        config.hook.pytest_deselected(items=others)
        items[:] = [item for item in items if numbers[item.nodeid] == wanted.number]

    def _fits(self, item: pytest.Item) -> bool:
        return isinstance(item, CaseItem) and any(not item.case.unfit(one) for one in self._run.devices)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self.wanted:  # Or a worker that met no entry file would run every test.
            node.workerinput.setdefault("kernward", {})

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        wholes, others_fit = getattr(node, "workeroutput", {}).get(_SENT, ((), False))
        self.wholes.update(wholes)
        self.others_fit |= others_fit
