"""What the script needs to search, filter and list every result."""

from collections.abc import Iterable
from typing import Any

from kernward.model.results import Result
from kernward.reports.page.overview import WORST_FIRST, Overview
from kernward.reports.summary import WORDS, entry_of
from kernward.reports.text import device_of, headline, visible


class Catalogue:
    """`results` is in the order of the list, and `index` has one value for each of them in every column."""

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
        columns: dict[str, Iterable[object]] = {
            "id": (result.id for result in results),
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
                "outcome": WORDS,
                "device": [visible(device) for device in overview.devices],
                "entry": [visible(name or file) for file, name in overview.entries],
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
    found = (f"{headline(finding)} {finding.kernel}" for finding in result.findings)
    env = (f"{name}={value}" for name, value in result.env.items())
    return " ".join((result.problem, result.issue, *found, *env, *result.notes))
