"""The header and the summary, in the process that the user watches.

Only copies are changed, so JUnit and other plugins keep every text whole.
"""

import copy
import time
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pytest

from kernward.distributed import routing
from kernward.messages import counted
from kernward.model.devices import model_name
from kernward.model.results import Outcome, Result, RunRecord
from kernward.pytest_plugin.empty_run import KIT, asks_for_cases, whereabouts
from kernward.pytest_plugin.entry_files import has_entry_files
from kernward.pytest_plugin.items import results_of
from kernward.pytest_plugin.run import Run
from kernward.pytest_plugin.selection import sharding_of
from kernward.reports.run_status import NO_CASE, shortfall
from kernward.reports.summary import causes, summary_lines
from kernward.reports.text import shortened, visible
from kernward.stores.database import set_aside_since
from kernward.suite.settings import switched_off

_LISTED = 10
IN_FULL = 3
"""Cases of each cause."""


class Reporting:
    """`results` holds every result so far, from this process or from workers."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._announced = self._fell_short = False
        self._started = time.time()
        self._failed: list[Any] = []
        self._folded: Folded | None = None
        self.results: list[Result] = []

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
        if not run.devices:
            lines.append("kernward: no OpenCL device; OpenCL C is checked against its declarations alone")
        reasons = (switched_off(run.shell_settings, solver) for solver in run.registry.solvers.values())
        return lines + [f"kernward: in this shell, {reason}" for reason in dict.fromkeys(reasons) if reason]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.results += results_of(report)

    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, str] | None:
        records = getattr(report, "kernward", ())
        if records and report.passed and all(record["outcome"] == Outcome.CHECKED for record in records):
            return "passed", ".", "PASSED (checked)"
        return None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus == pytest.ExitCode.OK and self._shortfall():
            session.exitstatus, self._fell_short = pytest.ExitCode.TESTS_FAILED, True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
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
        if self.results or self._fell_short:
            self._write_summary(terminalreporter)

    @pytest.hookimpl(wrapper=True, trylast=True, specname="pytest_terminal_summary")
    def pytest_terminal_summary_inner(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Between FAILURES and the short summary, where other plugins must see every report as it is."""
        if self._folded:
            terminalreporter.stats["failed"] = self._failed
        yield
        if self._folded:
            terminalreporter.stats["failed"] = self._folded.in_brief

    def _write_summary(self, terminal: pytest.TerminalReporter) -> None:
        terminal.section("kernward")
        for line in summary_lines(self.results, everything=self._run.option.verbose > 0):
            terminal.line(
                line, red=line.startswith("failed ("), yellow=line.startswith(("not run", "warning"))
            )
        for file in set_aside_since(self._started):
            terminal.line(f"a damaged store was set aside: {file}", yellow=True)
        if reason := self._shortfall():
            terminal.line(visible(f"FAILED: {reason}"), red=True, bold=True)

    def _shortfall(self) -> str | None:
        option = self._run.option
        if not self.results:
            return self._why_empty()
        record = RunRecord(results=tuple(self.results), check_only=option.kw_check_only)
        return shortfall(record, option.kw_require_all, sharding_of(self._run).others_fit)

    def _why_empty(self) -> str | None:
        """Ordinary tests that pass must not hide that no kernel was tested."""
        config = self._run.config
        if config.option.kw_shard or config.stash[KIT].outcomes or not asks_for_cases(config):
            return None
        return NO_CASE if has_entry_files(config) else f"{NO_CASE}; {whereabouts(config)}"


class FleetSummary:
    """`_compared` holds the results of the cases that ran on several devices."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._compared: list[Result] = []
        self._durations: list[tuple[str, str, float]] = []
        self._by_node: Counter[str] = Counter()

    def pytest_report_header(self) -> list[str]:
        run = self._run
        if not run.node_list or run.option.collectonly:
            return []
        run.validate()
        unused = [host.node.name for host in run.fleet.ready if run.devices and not host.devices]
        return [
            f"kernward: {len(run.fleet.ready)} of {len(run.fleet.hosts)} nodes are ready",
            *(f"kernward: {host.trouble}" for host in run.fleet.hosts if host.absent),
            *(f"kernward: node {name} has none of the devices asked for" for name in unused),
        ]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        records = getattr(report, "kernward", ())
        if len(records) > 1:
            self._compared += results_of(report)
        for one in records:
            self._by_node[one["node"]] += bool(one["seconds"])
            if one["seconds"] and one["outcome"] not in (Outcome.CHECKED, Outcome.NOT_RUN):
                self._durations.append((one["id"], model_name(one["device"], one["driver"]), one["seconds"]))

    def pytest_sessionfinish(self) -> None:
        if self._durations and not (self._run.option.kw_check_only or self._run.option.kw_sanitize):
            routing.record_durations(self._durations)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        run, differing = self._run, disagreements(self._compared)
        shares = ", ".join(
            f"{name} {count}" for name, count in sorted(self._by_node.items()) if name and count
        )
        if not (shares or differing or run.notices or run.faults):
            return
        terminalreporter.section("kernward fleet", "-")
        if shares:
            terminalreporter.line(f"cases by node: {shares}")
        replaced = [notice for notice in run.notices if notice.endswith("was replaced")]
        others = [notice for notice in run.notices if not notice.endswith("was replaced")]
        for line in (*others, *self._shortened(replaced)):
            terminalreporter.line(line, yellow=True)
        if differing:
            terminalreporter.line(f"devices disagree ({len(differing)}):", red=True)
        for line in self._shortened([f"{id}: {'; '.join(sides)}" for id, sides in differing.items()]):
            terminalreporter.line(f"  {line}")
        for fault in run.faults:
            terminalreporter.line(f"FAILED: {fault}", red=True, bold=True)

    def _shortened(self, lines: list[str]) -> list[str]:
        return shortened(lines, _LISTED, self._run.option.verbose > 0)


def disagreements(results: Iterable[Result]) -> dict[str, list[str]]:
    """For each such case, what each side found and who is on it. A device that skipped it has no say."""
    sides: dict[str, dict[str, list[str]]] = {}
    for result in results:
        if result.device and result.outcome is not Outcome.NOT_RUN and (result.primary or not result.reason):
            found = f"[{result.primary.code}]" if result.primary else str(result.outcome)
            where = f"{result.node}: " * bool(result.node) + model_name(result.device, result.driver)
            sides.setdefault(result.id, {}).setdefault(found, []).append(where)
    return {
        id: [f"{found} on {', '.join(sorted(devices))}" for found, devices in sorted(own.items())]
        for id, own in sorted(sides.items())
        if len(own) > 1
    }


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
