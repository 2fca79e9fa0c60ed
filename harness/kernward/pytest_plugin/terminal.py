"""The header and the summary, in the process that the user watches."""

import copy
import time
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pytest

from kernward.distributed.run_state import results_of
from kernward.messages import counted
from kernward.model.devices import model_name
from kernward.model.results import Outcome, Result
from kernward.pytest_plugin.recording import Recording
from kernward.pytest_plugin.run import Run
from kernward.reports.summary import causes, summary_lines
from kernward.reports.text import shortened, visible
from kernward.stores.database import set_aside_since
from kernward.suite.settings import switched_off

TerminalReporter = Any
"""pytest exports the class only from 8.4 on."""

_LISTED = 10
IN_FULL = 3
"""Cases of each cause."""


class Terminal:
    def __init__(self, run: Run, recording: Recording) -> None:
        self._run, self._recording = run, recording
        self._announced = False
        self._started = time.time()
        self._failed: list[Any] = []
        self._folded: Folded | None = None

    def pytest_report_header(self) -> list[str]:
        return self._header()

    def pytest_report_collectionfinish(self) -> list[str]:
        return self._header() if self._run.option.verbose >= 0 else []

    def _header(self) -> list[str]:
        run = self._run
        if self._announced or run.option.collectonly:
            return []
        self._announced = True
        run.validate()
        mode = ", contract checks only" * run.option.kw_check_only
        limits = f", limits of {run.option.kw_limits}" * bool(run.option.kw_limits)
        lines = [f"kernward: stage {run.stage}{mode}{limits}"]
        chosen = run.option.kw_device or run.option.kw_sanitize
        for device in run.devices:
            fallback = "; no GPU was found" * (device.type != "gpu" and not chosen)
            lines.append(f"kernward: device {device.index}, {device}, {device.type}{fallback}")
        queued = run.fleet.queued if run.node_list else []
        if not (run.devices or queued):
            lines.append("kernward: no OpenCL device; OpenCL C is checked against its declarations alone")
        reasons = (switched_off(run.shell_settings, solver) for solver in run.registry.solvers.values())
        lines += [f"kernward: in this shell, {reason}" for reason in dict.fromkeys(reasons) if reason]
        if run.node_list:
            fleet = run.fleet
            later = f"; {len(queued)} to be launched" * bool(queued)
            lines.append(f"kernward: {len(fleet.ready)} of {len(fleet.hosts)} nodes are ready{later}")
            lines += [f"kernward: {host.trouble}" for host in fleet.hosts if host.absent]
            unused = [host.node.name for host in fleet.ready if run.devices and not host.devices]
            lines += [f"kernward: node {name} has none of the devices asked for" for name in unused]
        return lines

    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
        records = getattr(report, "kernward", ())
        if records and report.passed and all(record["outcome"] == Outcome.CHECKED for record in records):
            return "passed", ".", "PASSED (checked)"
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: TerminalReporter) -> Generator[None]:
        """Around pytest's own sections: it folds FAILURES, and puts the summary below the long lists."""
        self._failed = terminalreporter.stats.get("failed", [])
        self._folded = fold(self._failed) if self._run.option.verbose <= 0 else None
        if self._folded:
            terminalreporter.stats["failed"] = self._folded.in_full
        try:
            yield
        finally:
            if self._folded:
                terminalreporter.stats["failed"] = self._failed
        recording = self._recording
        if recording.summary:
            terminalreporter.section(
                "kernward baseline" if self._run.gates.older_run else "kernward files", "-"
            )
        for line in recording.summary:
            terminalreporter.line(line)
        if recording.results or recording.failures:
            self._write_summary(terminalreporter)

    @pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_terminal_summary")
    def pytest_terminal_summary_inner(self, terminalreporter: TerminalReporter) -> Generator[None]:
        """Between FAILURES and the short summary, where other plugins must see every report as it is."""
        if self._folded:
            terminalreporter.stats["failed"] = self._failed
        self._write_fleet(terminalreporter)
        yield
        if self._folded:
            terminalreporter.stats["failed"] = self._folded.in_brief

    def _write_summary(self, terminal: TerminalReporter) -> None:
        terminal.section("kernward")
        for line in summary_lines(self._recording.results, everything=self._run.option.verbose > 0):
            terminal.line(
                line, red=line.startswith("failed ("), yellow=line.startswith(("not run", "warning"))
            )
        for file in set_aside_since(self._started):
            terminal.line(f"a damaged store was set aside: {file}", yellow=True)
        for reason in self._recording.failures:
            terminal.line(visible(f"FAILED: {reason}"), red=True, bold=True)

    def _write_fleet(self, terminal: TerminalReporter) -> None:
        results, notices = self._recording.results, self._run.notices
        by_node = Counter(result.node for result in results if result.node and result.seconds)
        differing = _disagreements(results)
        if by_node or differing or notices:
            terminal.section("kernward fleet", "-")
        if by_node:
            terminal.line(
                "cases by node: " + ", ".join(f"{name} {by_node[name]}" for name in sorted(by_node))
            )
        replaced = [notice for notice in notices if notice.endswith("was replaced")]
        others = [notice for notice in notices if not notice.endswith("was replaced")]
        everything = self._run.option.verbose > 0
        for line in (*others, *shortened(replaced, _LISTED, everything)):
            terminal.line(line, yellow=True)
        if differing:
            terminal.line(f"devices disagree ({len(differing)}):", red=True)
        for line in shortened(differing, _LISTED, everything):
            terminal.line(f"  {line}")


def _disagreements(results: Iterable[Result]) -> list[str]:
    """A line for each case that came out differently on two devices. One that skipped it has no say."""
    sides: dict[str, dict[str, list[str]]] = {}
    for result in results:
        if result.device and result.outcome is not Outcome.NOT_RUN and (result.primary or not result.reason):
            found = f"[{result.primary.code}]" if result.primary else str(result.outcome)
            where = f"{result.node}: " * bool(result.node) + model_name(result.device, result.driver)
            sides.setdefault(result.id, {}).setdefault(found, []).append(where)
    return [
        f"{id}: " + "; ".join(f"{found} on {', '.join(sorted(own[found]))}" for found in sorted(own))
        for id, own in sorted(sides.items())
        if len(own) > 1
    ]


@dataclass(frozen=True)
class Folded:
    in_full: list[pytest.TestReport]
    """For FAILURES: the first few cases of each cause, and every failure that is not a case's."""
    in_brief: list[pytest.TestReport]
    """For the short summary, which prints whole texts in CI: every failure, a case's cut to a line."""


def fold(failed: Sequence[pytest.TestReport]) -> Folded | None:
    """Keep pytest's failure sections short where one cause fails many cases. None if all can stay.

    Only copies are changed, so JUnit and other plugins keep every text whole.
    """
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
