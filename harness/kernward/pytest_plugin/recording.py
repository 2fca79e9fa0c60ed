"""`--kw-results`, `--kw-html` and the comparison with `--kw-baseline`, in the controlling process."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest

from kernward.model.errors import KernwardError
from kernward.model.results import Outcome, Result, RunRecord
from kernward.pytest_plugin.entry_files import is_entry_file
from kernward.pytest_plugin.items import CaseItem, JUnitProperties, MissingResults, gist, results_of
from kernward.pytest_plugin.run import Run, gates_of, usage_errors
from kernward.pytest_plugin.selection import sharding_of
from kernward.reports.comparing import UNCOMPARED, compare, comparison_lines, nothing_compared
from kernward.reports.destinations import destination
from kernward.reports.provenance import new_record
from kernward.reports.results_file import GrowingFile, write_results
from kernward.reports.run_status import problems
from kernward.reports.text import visible

_Exit = pytest.ExitCode


def plugins(run: Run) -> list[object]:
    shared = [gates_of(run.config), sharding_of(run), MissingResults()]
    return shared if run.is_worker else [*shared, JUnitProperties(run.config), Recording(run)]


class Recording:
    """`_head` is the record without what the run adds. It stays None where there is nothing to record.

    `_own_errors` are those that only this plugin knows of, so it must show them and fail the run.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._sharding, self._gates = run, sharding_of(run), gates_of(run.config)
        self._head: RunRecord | None = None
        self._file: Path | None = None
        self._page: Path | None = None
        self._growing: GrowingFile | None = None
        self._selected: dict[str, None] = {}
        self._results: list[Result] = []
        self._errors: list[str] = []
        self._own_errors: list[str] = []
        self._summary: list[str] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._begin()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self) -> None:
        self._begin()  # Kernward may have been activated during collection.

    def _begin(self) -> None:
        run, option = self._run, self._run.option
        with usage_errors():
            shard = self._sharding.wanted
            self._gates.validate()
            wanted = {option.kw_results, option.kw_html, option.kw_baseline} != {None}
            if self._head or not wanted or option.collectonly or getattr(option, "setuponly", False):
                return
            self._choose_files()
            self._keep_baseline()
            self._head = replace(
                new_record(run.config.rootpath),
                stage=run.stage.value,
                check_only=option.kw_check_only,
                shard=shard,
            )
            # At once, so that no older run's verdict outlives this one's start.
            self._restart_file()
            if self._page:
                self._write_page(self._page, self._record())
            self._head = replace(self._head, devices=tuple(dict.fromkeys(one.model for one in run.devices)))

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
        if not self._head:
            return
        results = results_of(report)
        self._results += results
        if results:
            self._selected[report.nodeid] = None
        elif report.passed and report.when == "call":
            self._selected.pop(report.nodeid, None)  # Another plugin's test of a TOML file.
        if report.failed and not any(result.outcome is Outcome.FAILED for result in results):
            self._errors.append(f"{report.nodeid} failed: {gist(report)}")
        if self._growing:
            with self._surviving():
                self._growing.add(results)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if not self._head:
            return
        record = self._concluded(session)
        self._stop_file()
        if self._page:
            with self._surviving():
                self._write_page(self._page, record)
                self._summary.append(f"report: {self._page}")
        if self._file:
            with self._surviving():
                write_results(self._file, record)
                self._summary.append(f"results: {self._file}")
        if self._own_errors and session.exitstatus == _Exit.OK:
            session.exitstatus = _Exit.TESTS_FAILED

    def _concluded(self, session: pytest.Session) -> RunRecord:
        status = session.exitstatus
        ended = status in (_Exit.OK, _Exit.TESTS_FAILED, _Exit.NO_TESTS_COLLECTED)
        record = replace(self._record(), finished=ended)
        if status != _Exit.OK and not self._problems(record):
            self._errors.append(f"pytest exited with status {int(status)}")
        if older := self._gates.older_run:
            comparison = compare(older, record, self._gates.timing.baseline.threshold)
            record = replace(record, comparison=comparison)
            self._summary += comparison_lines(comparison, self._run.option.verbose > 0)
            if reason := nothing_compared(older, record, comparison):
                self._own_errors.append(UNCOMPARED + reason)
        return replace(record, errors=self._record().errors)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        yield  # Below pytest's own lists, which can be long.
        if self._summary or self._own_errors:
            terminalreporter.section("kernward baseline" if self._gates.older_run else "kernward files", "-")
        for line in self._summary:
            terminalreporter.line(line)
        for error in dict.fromkeys(self._own_errors):
            terminalreporter.line(visible(f"FAILED: {error}"), red=True, bold=True)

    def pytest_unconfigure(self) -> None:
        self._stop_file()

    def _record(self) -> RunRecord:
        assert self._head
        return replace(
            self._head,
            shard=self._sharding.shard,
            selected=tuple(self._selected),
            results=tuple(self._results),
            errors=tuple(dict.fromkeys([*self._errors, *self._run.faults, *self._own_errors])),
        )

    def _restart_file(self) -> None:
        if self._file:
            self._growing = GrowingFile(self._file, self._record())

    def _stop_file(self) -> None:
        if self._growing:
            self._growing.close()
        self._growing = None

    def _write_page(self, path: Path, record: RunRecord) -> None:
        from kernward.reports.page import write_page

        write_page(path, record, self._problems(record))

    def _problems(self, record: RunRecord) -> list[str]:
        return problems(record, self._run.option.kw_require_all, self._sharding.others_fit)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """A full disk fails the run, at its end."""
        try:
            yield
        except KernwardError as error:
            self._own_errors.append(str(error))
            self._stop_file()
