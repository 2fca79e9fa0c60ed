"""The fleet's own lines of the header and the summary, and the durations that the next run goes by."""

from collections import Counter

import pytest

from kernward.distributed import durations
from kernward.distributed.disagreement import disagreements
from kernward.model.devices import model_name
from kernward.model.results import Outcome, Result
from kernward.pytest_plugin.items import results_of
from kernward.pytest_plugin.run import Run
from kernward.reports.text import shortened

_LISTED = 10


class FleetSummary:
    """`_compared` holds the results of the cases that ran on several devices."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._compared: list[Result] = []
        self._durations: list[tuple[str, str, float]] = []
        self._by_node: Counter[str] = Counter()

    def pytest_report_header(self) -> list[str]:
        run = self._run
        if not run.roster or run.option.collectonly:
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
            durations.record(self._durations)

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
