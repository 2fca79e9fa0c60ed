"""Entry files and cases as pytest's nodes, and results as its reports."""

import os
import shlex
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from kernward.distributed.demands import by_model
from kernward.model.devices import Device
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.results import Outcome, Result
from kernward.pytest_plugin.run import RUN, Run
from kernward.reports.records import result_from, to_record
from kernward.reports.text import render_result
from kernward.suite.cases import collect


class EntryFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = collect(self.path, self.config.stash[RUN].registry)
        except KernwardError as error:
            raise self.CollectError(str(error)) from None
        for tag in {tag for case in cases for tag in case.entry.tags}:
            self.config.addinivalue_line("markers", f"{tag}: a tag of Kernward entries")
        for case in cases:
            yield CaseItem.from_parent(self, name=case.name, case=case)


class CaseFailed(Exception):
    """Carries a failure's text to `repr_failure`."""


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.case = case
        self.results: list[Result] = []
        self.device: Device | None = None
        """The controller's choice."""
        for tag in case.entry.tags:
            self.add_marker(tag)

    def runtest(self) -> None:
        run = self.config.stash[RUN]
        self.results, command = [], reproducing_command(self.case, run)
        for device in self._devices(run):
            result = run.runner.run(self.case, self.nodeid, device)
            self.results.append(replace(result, reproduce=command))
            if result.output:
                self.add_report_section("call", "stderr", result.output)
        run.notice_faulty_devices()
        if failed := [one for one in self.results if one.outcome is Outcome.FAILED]:
            raise CaseFailed("\n\n".join(map(render_result, failed)))

    def _devices(self, run: Run) -> list[Device | None]:
        """None leaves the choice to the runner."""
        if run.assignment or not run.option.kw_each_device:
            return [self.device]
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
    """Puts an item's results on its report, which xdist then carries to the controller."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when != "call" or not isinstance(item, CaseItem) or not item.results:
            return report
        results, item.results = item.results, []
        report.__dict__["kernward"] = to_record([_rooted(one, item.config.rootpath) for one in results])
        outcomes = {result.outcome: result for result in results}
        if report.passed and Outcome.EXPECTED in outcomes:
            report.outcome, report.wasxfail = "skipped", outcomes[Outcome.EXPECTED].reason
        elif report.passed and set(outcomes) == {Outcome.NOT_RUN}:
            report.outcome = "skipped"
            report.longrepr = (str(item.path), item.case.entry.line, f"Skipped: {results[0].reason}")
        return report


def _rooted(result: Result, root: Path) -> Result:
    """With places relative to the project, so that one fault is one cause whichever checkout met it."""
    if not result.findings or root.parent == root:
        return result
    findings = (replace(one, place=one.place.removeprefix(f"{root}/")) for one in result.findings)
    return replace(result, findings=tuple(findings))


def results_of(report: pytest.TestReport) -> list[Result]:
    return [result_from(record) for record in getattr(report, "kernward", ())]


def reproducing_command(case: Case, run: Run) -> str:
    option = run.option
    words = ["pytest", f"{os.path.relpath(case.entry.file, run.config.invocation_params.dir)}::{case.name}"]
    words += [f"--kw-device={spec}" for spec in option.kw_device or ()]
    words += ["--kw-check-only"] * option.kw_check_only + ["--kw-sanitize"] * option.kw_sanitize
    words += ["--kw-each-device"] * option.kw_each_device
    # With a baseline, a run that has no timed case fails for comparing nothing.
    for name in ("nodes", "limits", "reruns", *("baseline", "threshold") * case.entry.timed):
        if value := getattr(option, f"kw_{name}"):
            words.append(f"--kw-{name}={value}")
    seed = run.shell_settings.seed
    return f"KERNWARD_SEED={seed} " * bool(seed) + shlex.join(words)
