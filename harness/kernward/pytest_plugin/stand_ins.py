"""A result for a case that ended without one: a marker skipped it, its set-up failed, or its worker died."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

import pytest

from kernward.model.results import Outcome, Result
from kernward.pytest_plugin.emptiness import KIT_KEYWORD
from kernward.pytest_plugin.items import CaseItem
from kernward.reports.records import result_from, to_record

_CARRIED = "kernward_case"


class StandIns:
    """`_open` holds what is known of each case that has begun and has no result yet."""

    def __init__(self) -> None:
        self._open: dict[str, Result] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """The controller has no items, so a case introduces itself in its first report."""
        report = yield
        if call.when == "setup" and isinstance(item, CaseItem):
            entry = item.case.entry
            report.__dict__[_CARRIED] = {
                "id": item.nodeid,
                "outcome": Outcome.NOT_RUN.value,
                "entry": entry.name,
                "solver": item.case.solver,
                "issue": entry.issue,
                "check_only": entry.check_only,
            }
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        if record := getattr(report, _CARRIED, None):
            self._open[report.nodeid] = result_from(record)
        if getattr(report, "kernward", None):
            self._open.pop(report.nodeid, None)
        elif (report.failed or report.skipped) and (known := self._open.pop(report.nodeid, None)):
            outcome = Outcome.FAILED if report.failed else Outcome.NOT_RUN
            report.__dict__["kernward"] = to_record([replace(known, outcome=outcome, reason=_reason(report))])
        return (yield)


def _reason(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return f"it ended without a result: {gist(report)}" if report.failed else gist(report)


def gist(report: pytest.CollectReport | pytest.TestReport) -> str:
    """The line that says what went wrong. A traceback stays out: it can show the machine's environment."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash and KIT_KEYWORD not in getattr(report, "keywords", ()):
        return f"{Path(crash.path).name}, line {crash.lineno}"
    lines = report.longreprtext.strip().splitlines() or [""]
    return next((line[1:].strip() for line in reversed(lines) if line.startswith("E  ")), lines[0])[:500]
