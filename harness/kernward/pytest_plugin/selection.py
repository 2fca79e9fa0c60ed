"""Narrowing the collected cases by stage, by solver and by the shell's switches."""

import pytest

from kernward.pytest_plugin.entry_files import named_items
from kernward.pytest_plugin.items import CaseItem
from kernward.pytest_plugin.run import Run
from kernward.suite.settings import switched_off


class Selection:
    """A case or an entry that the command line names by its node id is taken whatever its stage."""

    def __init__(self, run: Run) -> None:
        self._run, self._named = run, named_items(run.config)

    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        self._run.validate()
        kept: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for item in items:
            (dropped if isinstance(item, CaseItem) and not self._wanted(item) else kept).append(item)
        if dropped:
            items[:] = kept
            config.hook.pytest_deselected(items=dropped)

    def _wanted(self, item: CaseItem) -> bool:
        run, case = self._run, item.case
        named = any((item.path, name) in self._named for name in (case.name, case.entry.name))
        if not (named or run.stage.includes(case.entry.stage)):
            return False
        if run.solvers and case.solver not in run.solvers:
            return False
        solver = run.registry.solvers.get(case.solver)
        return solver is None or not switched_off(run.shell_settings, solver)
