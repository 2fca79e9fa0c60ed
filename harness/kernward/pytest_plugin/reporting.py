"""The header, the summary and the exit status, in the process that the user watches."""

import time
from collections.abc import Generator
from typing import Any

import pytest

from kernward.model.results import Outcome, Result, RunRecord
from kernward.pytest_plugin.emptiness import KIT, asks_for_cases, whereabouts
from kernward.pytest_plugin.entry_files import has_entry_files
from kernward.pytest_plugin.folding import Folded, fold
from kernward.pytest_plugin.items import results_of
from kernward.pytest_plugin.run import Run
from kernward.pytest_plugin.sharding import sharding_of
from kernward.reports.run_status import NO_CASE, shortfall
from kernward.reports.summary import summary_lines
from kernward.reports.text import visible
from kernward.stores.database import set_aside_since
from kernward.suite.settings import switched_off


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
