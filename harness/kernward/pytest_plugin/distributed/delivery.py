"""Passing workers' reports on to pytest: once for each item, however often and wherever it was tried."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from kernward.distributed.absences import is_meant_for
from kernward.distributed.accounts import Forfeit
from kernward.distributed.demands import Demand
from kernward.distributed.hosts import Host
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding
from kernward.model.results import Observation, Outcome, Reach, Result
from kernward.pytest_plugin.distributed.crew import Event
from kernward.pytest_plugin.items import reproducing_command, results_of
from kernward.pytest_plugin.run import Run
from kernward.reports.records import to_record
from kernward.reports.text import render_result
from kernward.suite.cases import collect

_CRASH_HINT = "kernels run in a child of the worker, so look for lack of memory, a hook, or a driver's fault"


class Delivery:
    """`_held` has, for each item, the hook calls of each of its tasks that is settled."""

    def __init__(
        self, run: Run, ids: Sequence[str], demands: Sequence[Demand], absent: Sequence[Host]
    ) -> None:
        self._run, self._ids, self._demands, self._absent = run, ids, demands, absent
        self._held: dict[int, list[list[Event]]] = defaultdict(list)
        self._cases: Callable[[str], dict[str, Case]] = cache(self._collect)

    def unpack(self, pickled: bytes, node: object) -> list[Event]:
        """From a worker's events, in xdist's form, to the hook calls that they stand for."""
        config, events = self._run.config, []
        for name, arguments in pickle.loads(pickled):
            if name == "testreport":
                report = config.hook.pytest_report_from_serializable(config=config, data=arguments["data"])
                report.node = node
                events.append(("logreport", {"report": report}))
            else:
                events.append((name, arguments))
        return events

    def hold(self, item: int, events: list[Event]) -> None:
        if self._absent and was_declined(events):
            self._mention_absences(item, events)
        self._held[item].append(events)

    def hold_forfeit(self, forfeit: Forfeit) -> None:
        id, demand = self._ids[forfeit.item], self._demands[forfeit.item]
        path, _, name = id.partition("::")
        place: dict[str, Any] = {"nodeid": id, "location": (path, None, name)}
        setup, call, teardown = (
            pytest.TestReport(**place, keywords={}, outcome="passed", longrepr=None, when=when)
            for when in ("setup", "call", "teardown")
        )
        call.outcome, call.longrepr = "failed", forfeit.reason
        if demand.is_case:
            _carry(call, self._made_up(id, self._cases(demand.file).get(name), forfeit))
        reports = [("logreport", {"report": report}) for report in (setup, call, teardown)]
        self._held[forfeit.item].append([("logstart", place), *reports, ("logfinish", place)])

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

    def _mention_absences(self, item: int, events: list[Event]) -> None:
        """A case that ran nowhere names the missing nodes, and fails if one of them was meant for it."""
        report = _call_of(events)
        assert report
        result = results_of(report)[0]
        meant = [host for host in self._absent if is_meant_for(host.node, self._demands[item])]
        reason = "; ".join([result.reason, *(host.trouble for host in meant or self._absent)])
        if meant:
            _carry(report, replace(result, outcome=Outcome.FAILED, reason=f"it did not run: {reason}"))
        else:
            report.__dict__["kernward"] = to_record([replace(result, reason=reason)])

    def _made_up(self, id: str, case: Case | None, forfeit: Forfeit) -> Result:
        crash = Finding(code=Code.CRASH, message=forfeit.reason, subject="worker", hint=_CRASH_HINT)
        findings, reason = ((crash,), "") if forfeit.crashed else ((), forfeit.reason)
        if case is None:
            return Result(id=id, outcome=Outcome.FAILED, findings=findings, reason=reason)
        seen = Observation(reach=Reach.NOTHING, findings=findings)
        result = self._run.runner.result(case, id, forfeit.device, Outcome.FAILED, reason, seen)
        return replace(result, reproduce=reproducing_command(case, self._run))

    def _collect(self, file: str) -> dict[str, Case]:
        try:
            return {case.name: case for case in collect(Path(file), self._run.registry)}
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


def _carry(report: pytest.TestReport, failure: Result) -> None:
    report.outcome, report.longrepr = "failed", render_result(failure)
    report.__dict__["kernward"] = to_record([failure])


def _merged(tries: Sequence[list[Event]]) -> list[Event]:
    """The events of the worst try, with every device's results, as a run without workers reports them."""
    worst = max(tries, key=_severity)
    calls = [call for events in tries if (call := _call_of(events))]
    if shown := _call_of(worst):
        records = [record for call in calls for record in getattr(call, "kernward", ())]
        shown.__dict__["kernward"] = sorted(records, key=lambda record: (record["device"], record["driver"]))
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
