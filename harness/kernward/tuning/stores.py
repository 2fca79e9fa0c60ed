"""The find-db and the perf-db, which hold verified measurements, and the cache of plan summaries.

A fingerprint holds anywhere, but takes planning and reading every kernel. A cached summary holds only on
this machine, for the same question in the same environment, and until a file behind it is touched.
"""

import hashlib
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass

import msgspec

from kernward.child.protocol import PlanSummary
from kernward.disk import Stamp, stamp_of
from kernward.model.operations import Param
from kernward.stores.database import Database, Record
from kernward.suite.settings import is_setting

_MAX_BYTES = 64 << 20
_MAX_FILES = 1000
"""Past this, looking at them all is no quicker than asking a child."""

FIND, PERF = "find", "perf"


@dataclass(frozen=True, kw_only=True)
class Measurement:
    key: str
    solver: str
    op: str
    line: str
    """A command line for the problem, so that it can be run again."""
    params: Mapping[str, Param]
    fingerprint: str
    """Of all that the measurement depends on. It counts only while the solver still gives this one."""
    time_ms: float
    workspace_bytes: int


class Measurements:
    """`name` is FIND for each solver's latest time, or PERF for the parameters that tuning chose."""

    def __init__(self, target: str, name: str, *, strict: bool = False) -> None:
        # Tuning takes minutes to repeat, and a Find less time than a disk may take to flush.
        self.database = Database(target, name, strict=strict, durable=name == PERF)

    def get(self, key: str) -> dict[str, Measurement]:
        return {one.solver: one for one in _readable(self.database.get(key))}

    def everything(self) -> list[Measurement]:
        return _readable(self.database.everything())

    def put(self, measurements: Iterable[Measurement]) -> None:
        self.database.put(Record(one.key, one.solver, asdict(one)) for one in measurements)

    def delete(self, key: str, solver: str | None = None) -> None:
        self.database.delete(key, solver)


def measurement_from(record: Record) -> Measurement:
    """Raises ValueError if the record is not what `put` writes."""
    one = msgspec.convert(record.body, Measurement)
    if (one.key, one.solver) != (record.key, record.part) or not 0 <= one.time_ms < math.inf:
        raise ValueError("a field is out of range")
    return one


def _readable(records: Iterable[Record]) -> list[Measurement]:
    measurements = []
    for record in records:
        with suppress(ValueError):
            measurements.append(measurement_from(record))
    return measurements


_VOLATILE = ("_", "OLDPWD", "SHLVL", "PYTEST_CURRENT_TEST")


def environment() -> str:
    """What a child that started now would inherit. Settings reach it as data."""
    return repr(
        sorted(pair for pair in os.environ.items() if not (pair[0] in _VOLATILE or is_setting(pair[0])))
    )


class PlanSummaryCache:
    """`question` is the repr of all that the summaries depend on, files aside."""

    def __init__(self, target: str) -> None:
        self._database = Database(target, "plans", limit=_MAX_BYTES)

    def get(self, question: str) -> list[PlanSummary] | None:
        for record in self._database.get(_key(question)):
            if _untouched(msgspec.convert(record.body["files"], dict[str, Stamp | None])):
                return [PlanSummary(**fields) for fields in record.body["outlines"]]
        return None

    def put(self, question: str, summaries: Sequence[PlanSummary]) -> None:
        """Faults are never kept: each Find meets them anew."""
        files = {path: stamp for summary in summaries for path, stamp in summary.files.items()}
        sound = all(summary.fingerprint and not summary.findings for summary in summaries)
        if sound and len(files) <= _MAX_FILES and _untouched(files):
            kept = [
                {"fingerprint": one.fingerprint, "workspace_bytes": one.workspace_bytes, "steps": one.steps}
                for one in summaries
            ]
            self._database.put([Record(_key(question), "", {"files": files, "outlines": kept})])


def _key(question: str) -> str:
    return hashlib.sha256(question.encode(errors="replace")).hexdigest()


def _untouched(files: Mapping[str, Stamp | None]) -> bool:
    return all(stamp_of(path) == stamp for path, stamp in files.items())
