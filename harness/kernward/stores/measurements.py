"""The find-db and the perf-db. Both hold verified measurements, by problem key and solver."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass

from kernward.model.solvers import Param
from kernward.stores.database import Database, Record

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
    """Raises TypeError or ValueError if the record is not what `put` writes."""
    one = Measurement(**record.body)
    sound = (
        (one.key, one.solver) == (record.key, record.part)
        and all(isinstance(text, str) for text in (one.op, one.line, one.fingerprint))
        and isinstance(one.params, dict)
        and all(isinstance(value, Param) for value in one.params.values())
        and 0 <= one.time_ms < math.inf
        and isinstance(one.workspace_bytes, int)
    )
    if not sound:
        raise ValueError("a field is out of range, or of the wrong type")
    return one


def _readable(records: Iterable[Record]) -> list[Measurement]:
    measurements = []
    for record in records:
        with suppress(TypeError, ValueError):
            measurements.append(measurement_from(record))
    return measurements
