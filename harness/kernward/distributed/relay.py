"""From the reports of an item's tries on workers to the one set of reports that pytest expects."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from kernward.distributed.hosts import Host, is_meant_for
from kernward.distributed.internals import Event
from kernward.distributed.pending import LostTask
from kernward.distributed.routing import RoutingInfo
from kernward.distributed.run_state import RunState, attach_results, results_of
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding
from kernward.model.results import Observation, Outcome, Reach, Result
from kernward.reports.text import render_result
from kernward.suite.cases import collect

_CRASH_HINT = "kernels run in a child of the worker, so look for lack of memory, a hook, or a driver's fault"


class ReportRelay:
    """Passes workers' reports on to pytest: once for each item, however often and wherever it was tried.

    `_held` has, for each item, the hook calls of each of its tasks that is settled.
    """

    def __init__(self, run: RunState, ids: Sequence[str], routings: Sequence[RoutingInfo]) -> None:
        self._run, self._ids, self._routings = run, ids, routings
        self._held: dict[int, list[list[Event]]] = defaultdict(list)
        self._cases: Callable[[str], dict[str, Case]] = cache(self._collect)

    def unpack(self, pickled: bytes, node: object) -> list[Event]:
        config = self._run.config
        events: list[Event] = pickle.loads(pickled)
        for name, arguments in events:
            if name == "logreport":
                report = config.hook.pytest_report_from_serializable(config=config, data=arguments["report"])
                arguments["report"], report.node = report, node
        return events

    def hold(self, item: int, events: list[Event]) -> None:
        fleet = self._run.fleet
        if was_declined(events) and (absent := fleet.unknown):
            self._mention_absences(item, events, absent)
        self._held[item].append(events)

    def hold_lost(self, lost_task: LostTask) -> None:
        id, routing = self._ids[lost_task.item], self._routings[lost_task.item]
        path, _, name = id.partition("::")
        place: dict[str, Any] = {"nodeid": id, "location": (path, None, name)}
        setup, call, teardown = (
            pytest.TestReport(**place, keywords={}, outcome="passed", longrepr=None, when=when)
            for when in ("setup", "call", "teardown")
        )
        call.outcome, call.longrepr = "failed", lost_task.reason
        if routing.is_case:
            _fail_with(call, self._lost_result(id, self._cases(routing.file).get(name), lost_task))
        reports = [("logreport", {"report": report}) for report in (setup, call, teardown)]
        self._held[lost_task.item].append([("logstart", place), *reports, ("logfinish", place)])

    def release(self, item: int) -> list[pytest.TestReport]:
        """Make the item's hook calls, and return its reports."""
        tries = self._held.pop(item)
        events = tries[0] if len(tries) == 1 else _merged(tries)
        hook = self._run.config.hook
        for name, arguments in events:
            getattr(hook, f"pytest_runtest_{name}")(**arguments)
        return _reports(events)

    def release_failures(self) -> None:
        """In a run that stops early, a failure on one device does not wait for the others."""
        for item in [item for item, tries in self._held.items() if any(map(has_failed, tries))]:
            self.release(item)

    def _mention_absences(self, item: int, events: list[Event], absent: Sequence[Host]) -> None:
        """A case that ran nowhere names the missing nodes, and fails if one of them was meant for it."""
        report = _call_of(events)
        assert report
        result = results_of(report)[0]
        meant = [host for host in absent if is_meant_for(host.node, self._routings[item])]
        reason = "; ".join([result.reason, *(host.trouble for host in meant or absent)])
        if meant:
            _fail_with(report, replace(result, outcome=Outcome.FAILED, reason=f"it did not run: {reason}"))
        else:
            attach_results(report, [replace(result, reason=reason)])

    def _lost_result(self, id: str, case: Case | None, lost_task: LostTask) -> Result:
        crash = Finding(code=Code.CRASH, message=lost_task.reason, subject="worker", hint=_CRASH_HINT)
        findings, reason = ((crash,), "") if lost_task.crashed else ((), lost_task.reason)
        if case is None:
            return Result(id=id, outcome=Outcome.FAILED, findings=findings, reason=reason)
        seen = Observation(reach=Reach.NOTHING, findings=findings)
        result = self._run.runner.result(case, id, lost_task.device, Outcome.FAILED, reason, seen)
        return replace(result, reproduce=self._run.reproducing_command(case))

    def _collect(self, file: str) -> dict[str, Case]:
        try:
            return {case.name: case for case in collect(Path(file), self._run.registry, self._run.families)}
        except KernwardError:
            return {}  # It has changed since the workers read it.


def has_failed(events: Sequence[Event]) -> bool:
    return any(report.failed for report in _reports(events))


def seconds_taken(events: Sequence[Event]) -> float:
    return sum(report.duration for report in _reports(events))


def was_declined(events: Sequence[Event]) -> bool:
    """Whether the case was checked and then skipped, as too large or not for this device."""
    records = getattr(_call_of(events), "kernward", ())
    return any(record["outcome"] == Outcome.NOT_RUN for record in records) and not has_failed(events)


def _fail_with(report: pytest.TestReport, failure: Result) -> None:
    report.outcome, report.longrepr = "failed", render_result(failure)
    attach_results(report, [failure])


def _merged(tries: Sequence[list[Event]]) -> list[Event]:
    """The events of the worst try, with every device's results, as a run without workers reports them."""
    worst = max(tries, key=_severity)
    calls = [call for events in tries if (call := _call_of(events))]
    if shown := _call_of(worst):
        results = [result for call in calls for result in results_of(call)]
        attach_results(shown, sorted(results, key=lambda result: result.key))
        shown.duration = sum(call.duration for call in calls)
        shown.sections = [section for call in calls for section in call.sections]
        if len(failures := [str(call.longrepr) for call in calls if call.failed]) > 1:
            shown.longrepr = "\n\n".join(failures)
    return worst


def _severity(events: Sequence[Event]) -> tuple[bool, ...]:
    call = _call_of(events)
    return (
        has_failed(events),
        bool(call and call.failed),
        hasattr(call, "wasxfail"),
        bool(call and call.passed),
    )


def _reports(events: Sequence[Event]) -> list[pytest.TestReport]:
    return [arguments["report"] for name, arguments in events if name == "logreport"]


def _call_of(events: Sequence[Event]) -> pytest.TestReport | None:
    return next((report for report in reversed(_reports(events)) if report.when == "call"), None)
