"""Keeping a live suite's tests together through pytest's selection."""

from collections.abc import Generator

import pytest

from kernward.distributed.run_state import CASE
from kernward.model.entries import Bundle
from kernward.pytest_plugin.items import CaseItem, EntryFile
from kernward.suite.bundles import for_run, with_fixtures


class Bundles:
    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        """As `ctest -R` does, add the tests that set up and clean up. Shards are cut after this."""
        yield
        groups: dict[Bundle, list[CaseItem]] = {}
        for item in items:
            if isinstance(item, CaseItem) and item.case.bundle:
                groups.setdefault(item.case.bundle, []).append(item)
        for bundle, members in groups.items():
            names, file = {item.name for item in members}, members[0].parent
            assert isinstance(file, EntryFile)
            items += (
                file.items[one.name] for one in with_fixtures(names, bundle.cases) if one.name not in names
            )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        items = [item for item in session.items if isinstance(item, CaseItem) and item.case.test]
        workers = getattr(session.config, "workerinput", {}).get("workercount", 1)
        for item, case in zip(items, for_run([item.case for item in items], workers), strict=True):
            item.case = item.stash[CASE] = case
