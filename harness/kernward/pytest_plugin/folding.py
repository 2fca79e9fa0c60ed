"""Keeping pytest's own failure sections short where one cause fails many cases.

Only copies are changed, so JUnit and other plugins keep every text whole.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import pytest

from kernward.messages import counted
from kernward.pytest_plugin.items import results_of
from kernward.reports.summary import causes

IN_FULL = 3
"""Cases of each cause."""


@dataclass(frozen=True)
class Folded:
    in_full: list[pytest.TestReport]
    """For FAILURES: the first few cases of each cause, and every failure that is not a case's."""
    in_brief: list[pytest.TestReport]
    """For the short summary, which prints whole texts in CI: every failure, a case's cut to a line."""


def fold(failed: Sequence[pytest.TestReport]) -> Folded | None:
    """None where there is nothing to leave out."""
    owners = [(result, report) for report in failed for result in results_of(report)]
    report_of = {id(result): report for result, report in owners}
    groups = [
        list(dict.fromkeys(report_of[id(result)] for result in cause.results))
        for cause in causes(result for result, _ in owners)
    ]
    # On several devices a case may have several causes, and one of them is enough to show it.
    hidden = {report for group in groups for report in group[IN_FULL:]}
    hidden -= {report for group in groups for report in group[:IN_FULL]}
    if not hidden:
        return None
    footers = {
        group[IN_FULL - 1]: f"\n\nand {counted(more, 'more case')} with this cause; -v shows each in full"
        for group in groups
        if (more := len(hidden.intersection(group)))
    }
    cases = set(report_of.values())
    return Folded(
        in_full=[
            _with_text(report, f"{report.longrepr}{footers[report]}") if report in footers else report
            for report in failed
            if report not in hidden
        ],
        in_brief=[
            _with_text(report, str(report.longrepr).partition("\n")[0]) if report in cases else report
            for report in failed
        ],
    )


def _with_text(report: pytest.TestReport, text: str) -> pytest.TestReport:
    other = copy.copy(report)
    other.longrepr = text
    return other
