"""Narrowing the collected cases by stage, by solver and by the shell's switches."""

import pytest

from kernward.entries.settings import switched_off
from kernward.model.cases import Case
from kernward.pytest_plugin.items import CaseItem
from kernward.pytest_plugin.run import Run


class Selection:
    def __init__(self, run: Run) -> None:
        self._run = run

    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        self._run.validate()
        kept: list[pytest.Item] = []
        dropped: list[pytest.Item] = []
        for item in items:
            (dropped if isinstance(item, CaseItem) and not self._wanted(item.case) else kept).append(item)
        if dropped:
            items[:] = kept
            config.hook.pytest_deselected(items=dropped)

    def _wanted(self, case: Case) -> bool:
        run = self._run
        if not run.stage.includes(case.entry.stage) or (run.solvers and case.solver not in run.solvers):
            return False
        solver = run.registry.solvers.get(case.solver)
        return solver is None or not switched_off(run.shell_settings, solver)
