"""Internal: the pytest plugin.

pytest loads this module in every project, so it only adds options and watches for entry files. The
rest of Kernward is imported, and its hooks are registered, once there is one: see `activation.py`.
"""

from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from kernward.pytest_plugin.empty_run import (
    KIT_KEYWORD,
    KIT_OUTCOMES,
    KIT_REPORT,
    asks_for_cases,
    overlooked,
)
from kernward.pytest_plugin.entry_files import (
    dangling_links,
    file_id,
    has_entry_files,
    is_entry_file,
    searching,
    starts_at_entries,
)
from kernward.pytest_plugin.options import add_options, pytest_load_initial_conftests  # noqa: F401  A hook.
from kernward.pytest_plugin.stale_reports import withdraw_unless_recorded


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    add_options(parser)
    # No later hook is called if the command line does not parse.
    if config := pluginmanager.get_plugin("pytestconfig"):
        config.add_cleanup(partial(withdraw_unless_recorded, config))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    option = config.option
    if hasattr(config, "workerinput"):
        leading, wanted = False, "kernward" in config.workerinput
    else:
        # xdist reads its options in this hook, and its controller never collects, so it needs to know now.
        spreading = getattr(option, "numprocesses", None) or getattr(option, "tx", None)
        leading = option.kw_nodes is not None or bool(spreading and has_entry_files(config))
        # Without entries these still have work to do: no older results file may be left standing.
        wanted = leading or bool(option.kw_shard or option.kw_results or option.kw_html)
        wanted = wanted or asks_for_cases(config)
    if wanted and not option.help:
        _activate(config, leading)
    elif not hasattr(config, "workerinput") and starts_at_entries(config):
        _get_ready(config, leading)
    status = yield
    # Another plugin may have changed the status since the session finished.
    recording = config.pluginmanager.get_plugin("kernward-recording")
    return recording.conclude(status) if recording and recording.status is not None else status


def _activate(config: pytest.Config, leading: bool = False, late: bool = False) -> None:
    if not late:
        _get_ready(config, leading)
    from kernward.pytest_plugin.activation import activate

    activate(config, leading, late)


def _get_ready(config: pytest.Config, leading: bool) -> None:
    if not config.pluginmanager.has_plugin("kernward-start-up"):
        from kernward.pytest_plugin.start_up import StartUp

        config.pluginmanager.register(StartUp(config, leading), "kernward-start-up")


class _Kit:
    """Notes the outcomes and coverage of the kit's items, which run whether or not there are entries."""

    def __init__(self, config: pytest.Config) -> None:
        self._outcomes = config.stash[KIT_OUTCOMES] = set()
        self._coverage: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and KIT_KEYWORD in report.keywords:
            self._outcomes.add(report.outcome)
            self._coverage += getattr(report, "kernward_kit", {}).get("coverage", ())

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._coverage:
            terminalreporter.section("kernward conformance: shapes covered", "-")
            terminalreporter.line("\n".join(self._coverage))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        done = yield
        if self._outcomes == {"skipped"}:  # That may fail the run, which takes a record.
            _activate(session.config, late=True)
        return done


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call" and KIT_REPORT in item.stash:
        report.__dict__["kernward_kit"] = item.stash[KIT_REPORT]
    return report


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Kit(config), "kernward-kit")


@pytest.hookimpl(wrapper=True)
def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> Generator[None, object, object]:
    with searching(collection_path, config):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    """pytest passes over a dangling link without a word. As an entry file, it fails to be collected."""
    report = yield
    if isinstance(collector, pytest.Directory) and report.passed:
        for link in dangling_links(collector.path, collector.config):
            if not collector.ihook.pytest_ignore_collect(collection_path=link, config=collector.config):
                report.result.append(_entry_file(link, collector))
    return report


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    named = parent.session.isinitpath(file_path)
    return _entry_file(file_path, parent) if is_entry_file(file_path, parent.config, named) else None


def _entry_file(path: Path, parent: pytest.Collector) -> pytest.Collector:
    _activate(parent.config)
    from kernward.pytest_plugin.items import EntryFile

    return EntryFile.from_parent(parent, path=path, nodeid=file_id(path, parent.config))


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if (reason := overlooked(config)) and not has_entry_files(config):
        terminalreporter.line(f"kernward: {reason}", yellow=True)
