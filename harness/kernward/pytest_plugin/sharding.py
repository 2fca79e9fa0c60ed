"""`--kw-shard`."""

from collections.abc import Generator
from dataclasses import replace
from functools import cached_property
from typing import Any

import pytest

from kernward.gates.shards import digest, parse_shard, split, weight
from kernward.model.runs import Shard
from kernward.pytest_plugin.items import CaseItem
from kernward.pytest_plugin.run import Run, usage_errors

_SENT = "kernward_shards"


class Sharding:
    """`_wholes` holds the digest of the whole selection from each process that found something to cut."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._wholes: set[str] = set()

    @cached_property
    def wanted(self) -> Shard | None:
        text = self._run.option.kw_shard
        return None if text is None else parse_shard(text)

    @property
    def shard(self) -> Shard | None:
        return self.wanted and replace(self.wanted, whole="+".join(sorted(self._wholes)))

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
        weights = {item.nodeid: weight(item.case if isinstance(item, CaseItem) else None) for item in items}
        numbers = split(weights, wanted.count)
        self._wholes.add(digest(numbers))
        getattr(config, "workeroutput", {})[_SENT] = list(self._wholes)
        config.hook.pytest_deselected(items=[item for item in items if numbers[item.nodeid] != wanted.number])
        items[:] = [item for item in items if numbers[item.nodeid] == wanted.number]

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if self.wanted:  # Or a worker that met no entry file would run every test.
            node.workerinput.setdefault("kernward", {})

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._wholes.update(getattr(node, "workeroutput", {}).get(_SENT, ()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and self._wholes:
            session.exitstatus = pytest.ExitCode.OK
