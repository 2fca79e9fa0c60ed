"""A run, arranged for the page's sections and for its script. Every list has the worst first."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kernward.model.results import (
    WORST_FIRST,
    Outcome,
    Result,
    RunRecord,
    TimeChange,
    TimingVerdict,
    count_outcomes,
)
from kernward.reports.run_status import never_ran, without_result
from kernward.reports.summary import Cause, causes, entry_of, remarks
from kernward.reports.text import device_of, headline, near, visible
from kernward.reports.timings import SLOWEST_FIRST


@dataclass(frozen=True, kw_only=True)
class GridRow:
    number: int
    """The entry's position in `Overview.entries`."""
    file: str
    name: str
    cells: Mapping[str, Mapping[Outcome, int]]
    """By device."""
    nowhere: int
    """Cases that ran on no device."""

    @property
    def failed(self) -> bool:
        return any(Outcome.FAILED in cell for cell in self.cells.values())


class Overview:
    def __init__(self, record: RunRecord) -> None:
        self._record = record
        self.results = record.results
        self.counts = count_outcomes(self.results)
        self.cases = len({result.id for result in self.results})
        self.causes = causes(self.results)
        self.remarks = remarks(self.results)
        self.nowhere = set(never_ran(record))
        self.entries = {entry: at for at, entry in enumerate(sorted(set(map(entry_of, self.results))))}
        self.devices = sorted(
            {*record.devices, *map(device_of, self.results)}, key=lambda one: (not one, one)
        )
        """An empty name, which comes last, stands for no device."""

    @property
    def only_checked(self) -> bool:
        """Whether nothing was launched, so that a green run must not read as if it had been."""
        return self._record.check_only or self.counts.keys() - {Outcome.NOT_RUN} == {Outcome.CHECKED}

    @property
    def idle(self) -> bool:
        """Whether no case was even checked, as in a shard that was dealt nothing for its device."""
        return self.counts.keys() <= {Outcome.NOT_RUN}

    @cached_property
    def _namesakes(self) -> set[str]:
        """The names of entries that several files use."""
        return {name for name, files in Counter(name for _, name in self.entries).items() if files > 1}

    def file_if_needed(self, id: str) -> str:
        """A case's file, where its name alone could be that of another file's."""
        file, _, name = id.partition("::")
        return file if name.partition("[")[0] in self._namesakes else ""

    def entry_label(self, result: Result) -> str:
        file, name = entry_of(result)
        return f"{name} in {file}" if name in self._namesakes else name or file

    @cached_property
    def unverified(self) -> int:
        return sum(result.uncompared for result in self.results)

    @cached_property
    def grid(self) -> list[GridRow]:
        by_entry: dict[tuple[str, str], dict[str, list[Result]]] = {entry: {} for entry in self.entries}
        for result in self.results:
            by_entry[entry_of(result)].setdefault(device_of(result), []).append(result)
        rows = [
            GridRow(
                number=self.entries[file, name],
                file=file,
                name=name,
                cells={device: count_outcomes(own) for device, own in cells.items()},
                nowhere=len({result.id for own in cells.values() for result in own} & self.nowhere),
            )
            for (file, name), cells in by_entry.items()
        ]
        return sorted(rows, key=lambda row: (not row.failed, not row.nowhere))

    @cached_property
    def columns(self) -> list[str]:
        """The grid's devices. Skips that reached none need no column beside that of what ran nowhere."""
        needed = any(not one.device and one.outcome is not Outcome.NOT_RUN for one in self.results)
        return [device for device in self.devices if device or needed]

    @cached_property
    def gaps(self) -> list[tuple[str, list[str]]]:
        """The ids of the cases that ran nowhere, by reason."""
        by_reason: dict[str, set[str]] = {}
        for result in self.results:
            if result.id in self.nowhere:
                by_reason.setdefault(result.reason or "only the contract was checked", set()).add(result.id)
        if lost := set(without_result(self._record)):
            by_reason["selected, but left no result"] = lost
        return sorted(((why, sorted(ids)) for why, ids in by_reason.items()), key=lambda gap: -len(gap[1]))

    @cached_property
    def changes(self) -> list[TimeChange]:
        timings = self._record.comparison.timings if self._record.comparison else ()
        return sorted(timings, key=lambda change: (SLOWEST_FIRST.index(change.pace), -abs(change.ratio - 1)))

    @cached_property
    def paces(self) -> Mapping[TimingVerdict, int]:
        return Counter(change.pace for change in self.changes)

    @cached_property
    def uncompared_timings(self) -> list[Result]:
        compared = {(change.id, change.device, change.driver) for change in self.changes}
        timed = [(one.timing.ms, one) for one in self.results if one.timing and one.key not in compared]
        return [result for _, result in sorted(timed, key=lambda pair: -pair[0])]

    def is_new(self, cause: Cause) -> bool:
        """Whether one of its cases did not fail in the baseline."""
        return not self._new_failures.isdisjoint(result.key for result in cause.results)

    @cached_property
    def _new_failures(self) -> set[tuple[str, str, str]]:
        mentions = self._record.comparison.new_failures if self._record.comparison else ()
        return {(mention.id, mention.device, mention.driver) for mention in mentions}

    @staticmethod
    def devices_of(cause: Cause) -> Sequence[str]:
        return sorted({device_of(result) for result in cause.results if result.device})


class Catalogue:
    """What the script needs to search, filter and list every result.

    `results` is in the order of the list, and `index` has one value for each of them in every column.
    """

    def __init__(self, overview: Overview) -> None:
        self._overview = overview
        self.results = sorted(overview.results, key=lambda one: (WORST_FIRST.index(one.outcome), one.id))
        self.solvers = sorted({result.solver for result in self.results if result.solver})
        codes = {result.primary.code for result in self.results if result.primary}
        self.codes = sorted(codes, key=lambda code: code.rank)

    def index(self) -> dict[str, Any]:
        """The columns that a filter uses are named as in the page's links."""
        overview, results = self._overview, self.results
        cause_of = {id(one): at for at, cause in enumerate(overview.causes) for one in cause.results}
        device_at = {device: at for at, device in enumerate(overview.devices)}
        labels = {entry_of(result): overview.entry_label(result) for result in results}
        columns: dict[str, Iterable[object]] = {
            "id": (result.id for result in results),
            "file": (overview.file_if_needed(result.id) for result in results),
            "gist": map(_gist, results),
            "keywords": map(_keywords, results),
            "outcome": (result.outcome for result in results),
            "solver": (result.solver for result in results),
            "finding": (result.primary.code if result.primary else "" for result in results),
            "device": (device_at[device_of(result)] for result in results),
            "entry": (overview.entries[entry_of(result)] for result in results),
            "cause": (cause_of.get(id(result), "") for result in results),
            "ran": ("nowhere" if result.id in overview.nowhere else "" for result in results),
        }
        return {
            "size": len(results),
            "columns": {name: _interned(values) for name, values in columns.items()},
            "labels": {
                "outcome": {outcome: outcome.label for outcome in Outcome},
                "device": [visible(device) for device in overview.devices],
                "entry": [visible(labels[entry]) for entry in overview.entries],
                "cause": [visible(cause.title) for cause in overview.causes],
            },
        }


def _interned(values: Iterable[object]) -> dict[str, list[Any]]:
    positions: dict[object, int] = {}
    rows = [positions.setdefault(value, len(positions)) for value in values]
    return {"values": [visible(str(value)) for value in positions], "rows": rows}


def _gist(result: Result) -> str:
    """The one line that the list shows under a case's name."""
    if result.primary:
        return headline(result.primary)
    lines = (result.reason, *map(headline, result.findings), *result.notes)
    return next(filter(None, lines), "").partition("\n")[0]


def _keywords(result: Result) -> str:
    """What a search finds beyond the id, the gist and the device."""
    found = [f"{headline(one)} {one.kernel} {one.subject} {near(one.place)}" for one in result.findings]
    found += (" ".join(row) for one in result.findings if one.table for row in one.table.rows)
    env = (f"{name}={value}" for name, value in result.env.items())
    return " ".join((result.problem, result.issue, result.reason, *found, *env, *result.notes))
