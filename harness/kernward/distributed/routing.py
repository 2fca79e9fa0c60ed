"""What routing goes by: each item's needs, which a worker tells the controller, and past durations."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from kernward.disk import home_folder
from kernward.model.devices import Device, Requires, model_name
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.runner.calls import own_variables

_OVERHEAD = 0.01
_UNKNOWN_SECONDS = 1.0
_OPERATIONS_A_SECOND = {"gpu": 1e11, "cpu": 1e9}
"""With verification. Only the order that follows from them matters much."""
_KEPT_SECONDS = 90 * 86400
_FILE = "v1.sqlite3"
"""The format's version is in the name, so that two versions of Kernward can share a home."""
_TABLE = """CREATE TABLE IF NOT EXISTS durations (
    id TEXT, model TEXT, seconds REAL, recorded REAL, PRIMARY KEY (id, model)) WITHOUT ROWID"""
_TROUBLE = (sqlite3.Error, OSError, UnicodeError, KernwardError)


class RoutingInfo(NamedTuple):
    """A tuple, since a hundred thousand of them cross the wire."""

    file: str
    """The entry file, or an ordinary test's module."""
    is_case: bool = False
    requires: tuple[Requires, ...] = ()
    cost: float = 0
    env: str = ""
    program: str = ""
    inseparable: bool = False

    def fits(self, device: Device) -> bool:
        return not any(wanted.unmet_by(device) for wanted in self.requires)


def routing_of(case: Case) -> RoutingInfo:
    entry, problem = case.entry, case.problem
    if case.bundle:
        bundle = f"{entry.file}::{case.bundle.name}"
        return RoutingInfo(str(entry.file), True, case.requires, program=bundle, inseparable=True)
    if entry.kernel:
        program = " ".join(f"{one.kernel.files} {one.kernel.flags}" for one in entry.kernel.launches)
    else:
        program = f"{case.solver} {problem.dtype} {problem.direction}" if problem else entry.name
    env = repr(sorted(own_variables(case.entry).items()))
    return RoutingInfo(str(entry.file), True, case.requires, case.cost, env, program)


def estimate(routing: RoutingInfo, device: Device | None, recorded: Mapping[str, float]) -> float:
    """Seconds on the device: as recorded for its model, or for another, or else from the problem's size."""
    if device is None:
        return _OVERHEAD
    if recorded:
        any_board = recorded.get(model_name(device.name, device.driver), max(recorded.values()))
        return recorded.get(device.model, any_board)
    if not routing.cost:
        return _UNKNOWN_SECONDS
    return _OVERHEAD + routing.cost / _OPERATIONS_A_SECOND.get(device.type, _OPERATIONS_A_SECOND["cpu"])


def by_model(devices: Sequence[Device]) -> list[list[Device]]:
    """The devices, with the interchangeable ones together."""
    groups: dict[str, list[Device]] = {}
    for device in devices:
        groups.setdefault(device.model, []).append(device)
    return list(groups.values())


def recorded_durations(ids: Sequence[str]) -> list[dict[str, float]]:
    """For each id, its seconds by device model. They only guide the order, so trouble is ignored."""
    query = "SELECT model, seconds FROM durations WHERE id = ? AND seconds BETWEEN 0 AND 1e9"
    with suppress(*_TROUBLE), _database() as database:
        database.execute("BEGIN")
        return [dict(database.execute(query, (id,))) for id in ids]
    return [{} for _ in ids]


def record_durations(durations: Iterable[tuple[str, str, float]]) -> None:
    """Store each id, model and seconds, and forget the cases that have not run for long."""
    now = time.time()
    with suppress(*_TROUBLE), _database() as database:
        database.executemany("REPLACE INTO durations VALUES (?, ?, ?, ?)", ((*row, now) for row in durations))
        database.execute("DELETE FROM durations WHERE recorded < ?", (now - _KEPT_SECONDS,))


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = home_folder("durations") / _FILE
    try:
        with closing(sqlite3.connect(path, timeout=10)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(_TABLE)
            yield database
    except sqlite3.DatabaseError as error:
        _discard_if_damaged(path, error)
        raise


def _discard_if_damaged(path: Path, error: sqlite3.DatabaseError) -> None:
    if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        path.unlink(missing_ok=True)
