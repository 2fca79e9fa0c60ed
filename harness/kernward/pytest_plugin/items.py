"""Entry files and cases as pytest's nodes, and results as its reports."""

import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from kernward.distributed.routing import by_model
from kernward.distributed.run_state import CASE, DEVICE, attach_results, results_of
from kernward.model.devices import Device
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding
from kernward.model.results import Observation, Outcome, Reach, Result
from kernward.pytest_plugin.empty_run import KIT_KEYWORD
from kernward.pytest_plugin.run import RUN, Run
from kernward.reports.records import result_from
from kernward.reports.text import render_result, visible
from kernward.suite.cases import collect

_BLANK_RESULT = "kernward_case"
_NOT_REPEATED = "another plugin asked to run it again, and a failure stands; --kw-reruns tells a flaky case"
_TIMEOUT_HINT = (
    "that limit also counts the self-test and the builds; raise it, or leave it to the entry's `timeout`"
)


class EntryFile(pytest.File):
    items: dict[str, "CaseItem"]
    """By name, selected or not."""

    def collect(self) -> Iterator[pytest.Item]:
        run = self.config.stash[RUN]
        if self.path.is_symlink() and not os.path.exists(self.path):  # noqa: PTH110
            link = f"{self.path} is a link to {self.path.readlink()}, which is not there"
            raise self.CollectError(
                visible(f"{link}, so entries may be missing; mend, remove or --ignore it")
            )
        try:
            cases = collect(self.path, run.registry, run.families, run.assignment.get("scratch") or "")
        except KernwardError as error:
            raise self.CollectError(visible(str(error))) from None
        for tag in {tag for case in cases for tag in case.entry.tags}:
            self.config.addinivalue_line("markers", f"{tag}: a tag of Kernward entries")
        items = [CaseItem.from_parent(self, name=case.name, case=case) for case in cases]
        self.items = {item.name: item for item in items}
        yield from items


class CaseFailed(Exception):
    """Carries a failure's text to `repr_failure`."""


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.case = self.stash[CASE] = case
        self.results: list[Result] = []
        self._failure: list[Result] = []
        for tag in case.entry.tags:
            self.add_marker(tag)

    def runtest(self) -> None:
        """A case that has failed is not run again, so no plugin that repeats tests can make it pass."""
        earlier = [replace(one, notes=(*one.notes, _NOT_REPEATED)) for one in self._failure]
        self.results = earlier or list(self._run(self.config.stash[RUN]))
        if failed := [one for one in self.results if one.outcome is Outcome.FAILED]:
            self._failure = self._failure or self.results
            raise CaseFailed("\n\n".join(map(render_result, failed)))

    def _run(self, run: Run) -> Iterator[Result]:
        command, device = run.reproducing_command(self.case), None
        try:
            for device in self._devices(run):
                result = run.runner.run(self.case, self.nodeid, device)
                yield replace(result, reproduce=command)
                if result.output:
                    self.add_report_section("call", "stderr", visible(result.output))
        except pytest.fail.Exception as error:  # Only a signal's handler raises it here: pytest-timeout's.
            message = f"pytest ended the case: {error.msg}"
            finding = Finding(code=Code.TIMEOUT, message=message, subject="pytest", hint=_TIMEOUT_HINT)
            device = device or next((one for one in run.devices if not self.case.unfit(one)), None)
            seen = Observation(reach=Reach.NOTHING, findings=(finding,))
            result = run.runner.result(self.case, self.nodeid, device, Outcome.FAILED, "", seen)
            yield replace(result, reproduce=command)
        run.notice_faulty_devices()

    def _devices(self, run: Run) -> list[Device | None]:
        """None leaves the choice to the runner."""
        if run.assignment or not run.option.kw_each_device:
            return [self.stash.get(DEVICE, None)]
        groups = by_model([device for device in run.devices if not self.case.unfit(device)])
        if run.runner.launches(self.case):
            return [next(filter(run.runner.healthy, group), group[0]) for group in groups] or [None]
        return [group[0] for group in groups] or [None]

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, CaseFailed | KernwardError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.entry.line - 1, self.name


class ItemReports:
    """Puts an item's results on its report, which xdist then carries to the controller.

    A case that ends without one is given one: a marker skipped it, its set-up failed, or its worker died.
    `_open` holds what is known of each case that has begun and has no result yet.
    """

    def __init__(self) -> None:
        self._open: dict[str, dict[str, Any]] = {}

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> object:
        """pytest-timeout's other method ends the whole process. A signal will do: kernels run in a child."""
        if isinstance(item, CaseItem) and settings.method != "signal":
            return item.ihook.pytest_timeout_set_timer(item=item, settings=settings._replace(method="signal"))
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "setup" and isinstance(item, CaseItem):
            # The controller has no items, so a case introduces itself in its first report.
            entry = item.case.entry
            report.__dict__[_BLANK_RESULT] = {
                "id": item.nodeid,
                "outcome": Outcome.NOT_RUN.value,
                "entry": entry.name,
                "solver": item.case.solver,
                "issue": entry.issue,
                "check_only": entry.check_only,
            }
        if call.when != "call" or not isinstance(item, CaseItem) or not item.results:
            return report
        results, item.results = item.results, []
        attach_results(report, [_rooted(one, item.config.rootpath) for one in results])
        outcomes = {result.outcome: result for result in results}
        if report.passed and Outcome.EXPECTED in outcomes:
            report.outcome, report.wasxfail = "skipped", outcomes[Outcome.EXPECTED].reason
        elif report.passed and set(outcomes) == {Outcome.NOT_RUN}:
            report.outcome = "skipped"
            report.longrepr = (str(item.path), item.case.entry.line, f"Skipped: {visible(results[0].reason)}")
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None]:
        if record := getattr(report, _BLANK_RESULT, None):
            self._open[report.nodeid] = record
        if not (report.passed or report.failed or report.skipped):  # A try that a plugin will repeat.
            report.__dict__.pop("kernward", None)
        elif getattr(report, "kernward", None):
            self._open.pop(report.nodeid, None)
        elif (report.failed or report.skipped) and (known := self._open.pop(report.nodeid, None)):
            outcome = Outcome.FAILED if report.failed else Outcome.NOT_RUN
            attach_results(report, [replace(result_from(known), outcome=outcome, reason=_reason(report))])
        return (yield)


def _rooted(result: Result, root: Path) -> Result:
    """With places relative to the project, so that one fault is one cause whichever checkout met it."""
    if not result.findings or root.parent == root:
        return result
    findings = (replace(one, place=one.place.removeprefix(f"{root}/")) for one in result.findings)
    return replace(result, findings=tuple(findings))


def _reason(report: pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return f"it ended without a result: {gist(report)}" if report.failed else gist(report)


def gist(report: pytest.CollectReport | pytest.TestReport) -> str:
    """The line that says what went wrong. A traceback stays out: it can show the machine's environment."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash and KIT_KEYWORD not in getattr(report, "keywords", ()):
        return f"{Path(crash.path).name}, line {crash.lineno}"
    lines = str(report.longrepr or "").strip().splitlines() or [""]  # `longreprtext` starts with the worker.
    return next((line[1:].strip() for line in reversed(lines) if line.startswith("E  ")), lines[0])[:500]


class JUnitProperties:
    """Device, driver, finding and issue as properties of JUnit's test cases."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        from kernward.distributed.internals import add_junit_property

        for name, value in _properties(results_of(report)) if report.when != "teardown" else ():
            add_junit_property(self._config, report, name, value)


def _properties(results: Sequence[Result]) -> Iterator[tuple[str, str]]:
    for result in results:
        own = {
            "device": result.device,
            "driver": result.driver,
            "node": result.node,
            "outcome": result.outcome.value,
            "finding": result.primary.code.value if result.primary else "",
            "time_ms": f"{result.timing.ms:.6g}" if result.timing else "",
        }
        yield from ((name, value) for name, value in own.items() if value)
    if results and results[0].issue:
        yield "issue", results[0].issue
