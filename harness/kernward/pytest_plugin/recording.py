"""The record of a run, in the controlling process. The exit status, results file and page come from it."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from kernward.distributed.routing import record_durations
from kernward.distributed.run_state import results_of, usage_errors
from kernward.model.devices import Device, model_name
from kernward.model.errors import KernwardError
from kernward.model.results import Outcome, Result, RunRecord
from kernward.pytest_plugin.empty_run import only_informs, why_cases_are_needed
from kernward.pytest_plugin.entry_files import is_entry_file
from kernward.pytest_plugin.items import CaseItem, gist
from kernward.pytest_plugin.run import Run
from kernward.pytest_plugin.selection import Sharding
from kernward.reports.comparing import UNCOMPARED, compare, comparison_lines, nothing_compared
from kernward.reports.destinations import destination
from kernward.reports.merging import labels_in
from kernward.reports.records import result_from
from kernward.reports.results_file import GrowingFile, new_record, write_results
from kernward.reports.run_status import NO_CASE, problems, shortfall

_Exit = pytest.ExitCode


class Recording:
    """`_head` is the record without what the run adds. It stays None where there is nothing to record.

    `_errors` are those that pytest shows itself, and `_own_errors` those that only this plugin knows of.
    Once the run is concluded, `status` is its exit status, `summary` tells of the baseline and the files, and
    `failures` has the reasons for a red run that pytest does not show.
    """

    def __init__(self, run: Run, sharding: Sharding) -> None:
        self.results: list[Result] = []
        self.status: int | None = None
        self.summary: list[str] = []
        self.failures: list[str] = []
        self._run, self._sharding, self._gates = run, sharding, run.gates
        self._head: RunRecord | None = None
        self._file: Path | None = None
        self._page: Path | None = None
        self._growing: GrowingFile | None = None
        self._selected: dict[str, None] = {}
        self._devices: list[Device] = []
        self._errors: list[str] = []
        self._own_errors: list[str] = []

    @property
    def begun(self) -> bool:
        return self._head is not None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self.begin()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self) -> None:
        self.begin()  # Kernward may have been activated during collection.

    def begin(self) -> None:
        run, option = self._run, self._run.option
        with usage_errors():
            _ = self._sharding.wanted
            self._gates.validate()
            if self._head or only_informs(run.config):
                return
            self._choose_files()
            self._keep_baseline()
            stored = self._file or self._page or self._gates.older_run
            head = (
                new_record(run.config.rootpath) if stored else RunRecord()
            )  # It asks git, which takes time.
            self._head = replace(
                head,
                labels=labels_in([option.kw_label or ""]),
                stage=run.stage.value,
                check_only=option.kw_check_only,
            )
            if stored:
                # At once, so that no older run's verdict outlives this one's start.
                self._restart_file()
                self._write_page(self._record(), NO_CASE)
                self._devices = run.devices  # Nodes that join later add to the list.

    def _choose_files(self) -> None:
        option, base = self._run.option, self._run.config.invocation_params.dir
        if option.kw_results is not None:
            self._file = destination(option.kw_results, "--kw-results", base)
        if option.kw_html is not None:
            self._page = destination(option.kw_html, "--kw-html", base)
            if self._page == self._file or self._is_baseline(self._page):
                raise KernwardError(f"--kw-html {option.kw_html}: the page would replace a results file")

    def _keep_baseline(self) -> None:
        """A mistyped option, or a run that is killed, must not cost the baseline that it replaces."""
        older = self._gates.older_run
        if not (self._file and self._is_baseline(self._file) and older):
            return
        kept = self._file.with_name(f"{self._file.name}.previous")
        if not older.finished:
            remedy = f"copy {kept.name} over it" if kept.exists() else "record it again"
            raise KernwardError(f"--kw-baseline: {self._file} is of a run that did not finish; {remedy}")
        if older.results:
            self._run.validate()
            write_results(kept, older)

    def _is_baseline(self, path: Path | None) -> bool:
        return self._gates.baseline_file is not None and self._gates.baseline_file.resolve() == path

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._select(item.nodeid for item in session.items if isinstance(item, CaseItem))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        config, files = self._run.config, {id.partition("::")[0] for id in ids}
        ours = {file for file in files if is_entry_file(config.rootpath / file, config, named=True)}
        self._select(id for id in ids if id.partition("::")[0] in ours)

    def _select(self, ids: Iterable[str]) -> None:
        before = len(self._selected)
        self._selected.update(dict.fromkeys(ids))
        if self._head and (not before or len(self._selected) > before):
            with self._surviving():
                self._restart_file()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._errors.append(f"{report.nodeid} could not be collected: {gist(report)}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        results = results_of(report)
        self.results += results
        if results:
            self._selected[report.nodeid] = None
        elif (report.when, report.outcome) in (("setup", "skipped"), ("call", "skipped"), ("call", "passed")):
            self._selected.pop(report.nodeid, None)  # Another plugin's test of a TOML file.
        if report.failed and not any(result.outcome is Outcome.FAILED for result in results):
            self._errors.append(f"{report.nodeid} failed: {gist(report)}")
        of_kit = [result_from(one) for one in getattr(report, "kernward_kit", {}).get("results", ())]
        self.results += of_kit
        self._selected.update(dict.fromkeys(result.id for result in of_kit))
        if self._growing:
            with self._surviving():
                self._growing.add([*results, *of_kit])

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        """After other plugins have had their say, and before pytest prints the summary."""
        try:
            return (yield)
        finally:
            session.exitstatus = self.conclude(session.exitstatus)
            if not (self._run.option.kw_check_only or self._run.option.kw_sanitize):
                _keep_durations(self.results)

    def conclude(self, status: int) -> int:
        """The exit status, given pytest's: 0 exactly if the record has no problem. It writes the files.

        When called again, a red run stays red, and a green one that has turned red is recorded so.
        """
        if self.status is not None and (self.status or not status):
            return status or self.status
        run = self._run
        if status == _Exit.NO_TESTS_COLLECTED and (self._sharding.wholes or run.faults):
            status = _Exit.OK  # A shard may be dealt nothing, and a fault says more.
        if not self._head:
            return status
        self._stop_file()
        if_empty = NO_CASE if status or self.results else why_cases_are_needed(run.config, NO_CASE)
        ended = status in (_Exit.OK, _Exit.TESTS_FAILED, _Exit.NO_TESTS_COLLECTED)
        self._head = replace(self._head, finished=ended)
        if status and not self._problems(self._record(), if_empty):
            self._errors.append(f"pytest exited with status {int(status)}")
        self._compare()
        self._write_files(if_empty)
        record = self._record()
        found = self._problems(record, if_empty)
        unshown = {*run.faults, *self._own_errors}
        unshown.add(shortfall(record, run.option.kw_require_all, self._sharding.others_fit) or "")
        self.failures = [problem for problem in found if not status or problem in unshown]
        self.status = (status or _Exit.TESTS_FAILED) if found else _Exit.OK
        return self.status

    def _compare(self) -> None:
        if self._head and (older := self._gates.older_run):
            comparison = compare(older, self._record(), self._gates.timing.baseline.threshold)
            self._head = replace(self._head, comparison=comparison)
            self.summary += comparison_lines(comparison, self._run.option.verbose > 0)
            if reason := nothing_compared(older, self._record(), comparison):
                self._own_errors.append(UNCOMPARED + reason)

    def _write_files(self, if_empty: str) -> None:
        """A file that cannot be written fails the run, and the other file must say so."""
        if self._page:
            with self._surviving():
                self._write_page(self._record(), if_empty)
                self.summary.append(f"report: {self._page}")
        if self._file:
            errors = len(self._own_errors)
            with self._surviving():
                write_results(self._file, self._record())
                self.summary.append(f"results: {self._file}")
            if len(self._own_errors) > errors:
                with self._surviving():
                    self._write_page(self._record(), if_empty)

    def pytest_unconfigure(self) -> None:
        self._stop_file()

    def _record(self) -> RunRecord:
        assert self._head
        return replace(
            self._head,
            shard=self._sharding.shard,
            devices=tuple(dict.fromkeys(one.model for one in self._devices)),
            notices=tuple(self._run.notices),
            selected=tuple(self._selected),
            results=tuple(self.results),
            errors=tuple(dict.fromkeys([*self._errors, *self._run.faults, *self._own_errors])),
        )

    def _restart_file(self) -> None:
        if self._file:
            self._growing = GrowingFile(self._file, self._record())

    def _stop_file(self) -> None:
        if self._growing:
            self._growing.close()
        self._growing = None

    def _write_page(self, record: RunRecord, if_empty: str) -> None:
        if self._page:
            from kernward.reports.page import write_page

            write_page(self._page, record, self._problems(record, if_empty))

    def _problems(self, record: RunRecord, if_empty: str) -> list[str]:
        return problems(record, self._run.option.kw_require_all, self._sharding.others_fit, if_empty)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """A full disk fails the run, at its end."""
        try:
            yield
        except KernwardError as error:
            self._own_errors.append(str(error))
            self._stop_file()


def _keep_durations(results: Iterable[Result]) -> None:
    """The next run goes by them."""
    ran = [one for one in results if one.seconds and one.outcome not in (Outcome.CHECKED, Outcome.NOT_RUN)]
    if ran:
        record_durations((one.id, model_name(one.device, one.driver), one.seconds) for one in ran)
