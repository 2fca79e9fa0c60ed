"""How long cases took before. They only guide the order, so trouble with the file never stops a run."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from kernward.disk import home_folder
from kernward.model.errors import KernwardError

_FILE = "v1.sqlite3"
"""The format's version is in the name, so that two versions of Kernward can share a home."""
_KEPT_SECONDS = 90 * 86400
_TABLE = """CREATE TABLE IF NOT EXISTS durations (
    id TEXT, model TEXT, seconds REAL, recorded REAL, PRIMARY KEY (id, model)) WITHOUT ROWID"""
_TROUBLE = (sqlite3.Error, OSError, UnicodeError, KernwardError)


def recorded(ids: Sequence[str]) -> list[dict[str, float]]:
    """For each id, its seconds by device model."""
    query = "SELECT model, seconds FROM durations WHERE id = ? AND seconds BETWEEN 0 AND 1e9"
    with suppress(*_TROUBLE), _database() as database:
        database.execute("BEGIN")
        return [dict(database.execute(query, (id,))) for id in ids]
    return [{} for _ in ids]


def record(durations: Iterable[tuple[str, str, float]]) -> None:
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
