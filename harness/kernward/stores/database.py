"""One SQLite file of checksummed records, shared by any number of processes."""

import fcntl
import hashlib
import json
import re
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kernward.disk import home_folder
from kernward.messages import counted
from kernward.model.devices import Device
from kernward.model.errors import KernwardError

SCHEMA_VERSION = 1
LOCK_PATIENCE = 5.0
"""Seconds to wait for another process's transaction."""
_REST = 60.0
"""Seconds for which a store that could not be used is left alone, so that a stuck lock is paid for once."""
_SCHEMA = (
    "CREATE TABLE records (key TEXT NOT NULL, part TEXT NOT NULL, body TEXT NOT NULL,"
    " data BLOB NOT NULL, checksum TEXT NOT NULL, PRIMARY KEY (key, part))"
)
_SELECT = "SELECT CAST(key AS BLOB), CAST(part AS BLOB), CAST(body AS BLOB), CAST(data AS BLOB), checksum"
_DROP_OLDEST = (
    "DELETE FROM records WHERE rowid IN"
    " (SELECT rowid FROM records ORDER BY rowid LIMIT (SELECT count(*) / 4 + 1 FROM records))"
)
# The statements are fixed, so a plain SQLITE_ERROR means that the tables are not ours.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
_ASIDE = ".damaged-"

T = TypeVar("T")


@dataclass(frozen=True)
class Record:
    key: str
    part: str
    body: Any
    """Anything that JSON can hold."""
    data: bytes = b""

    @property
    def text(self) -> str:
        return json.dumps(self.body, sort_keys=True)

    @property
    def checksum(self) -> str:
        return _checksum(self.key.encode(), self.part.encode(), self.text.encode(), self.data)


class StoreError(KernwardError):
    """A store is locked, or cannot be read or written."""


class _Damaged(Exception):
    """SQLite can read the file, and it is no store of this version."""


def target_name(device: Device) -> str:
    """Devices with one architecture, compute-unit count and driver share their stores."""
    return re.sub(r"[^A-Za-z0-9_.+-]+", "_", f"{device.arch}-{device.compute_units}cu-{device.driver}")[:200]


def stored_targets() -> list[str]:
    return sorted({file.parent.name for file in home_folder("stores").glob(f"*/*.v{SCHEMA_VERSION}.db")})


def set_aside_since(moment: float) -> list[Path]:
    """The damaged stores that any process has set aside since this time."""
    with suppress(KernwardError, OSError):
        files = home_folder().glob(f"stores/*/*.db{_ASIDE}*")
        return sorted(file for file in files if int(moment) <= file.stat().st_ctime)
    return []


class Database:
    """Each call is one transaction on a connection of its own, so the file may be replaced at any time.

    It keeps SQLite's rollback journal, which unlike the write-ahead log works in a home folder on NFS.
    Unless `strict`, a store that cannot be used is reported once, reads as empty and drops what is written.
    Past `limit` bytes, the oldest records go. `durable` makes a write survive a power cut, and not
    only a kill.
    """

    def __init__(
        self, target: str, name: str, *, strict: bool = False, limit: int = 0, durable: bool = False
    ) -> None:
        self._target, self._name = target, name
        self._strict, self._limit, self._durable = strict, limit, durable
        self._resting_until = 0.0

    @property
    def file(self) -> Path:
        return home_folder("stores", self._target) / f"{self._name}.v{SCHEMA_VERSION}.db"

    def get(self, key: str) -> list[Record]:
        return self._select("WHERE key = ?", key)

    def everything(self) -> list[Record]:
        return self._select("ORDER BY key, part")

    def put(self, records: Iterable[Record]) -> None:
        """All of them or none."""
        rows = [(one.key, one.part, one.text, one.data, one.checksum) for one in records]

        def write(connection: sqlite3.Connection) -> None:
            with _transaction(connection):
                if self._limit and _bytes_used(connection) > self._limit:
                    connection.execute(_DROP_OLDEST)
                connection.executemany("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?)", rows)

        self._use(write)

    def delete(self, key: str, part: str | None = None) -> None:
        """One part of a key, or all of them."""
        statement = "DELETE FROM records WHERE key = ? AND part = coalesce(?, part)"
        self._use(lambda connection: connection.execute(statement, (key, part)))

    def examine(self) -> None:
        """Read every page, so that damage anywhere sets the file aside."""

        def check(connection: sqlite3.Connection) -> None:
            if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != b"ok":
                raise _Damaged(" ".join(verdict.decode(errors="replace").split()))

        self._use(check)

    def drop_damaged(self) -> int:
        """Delete the records whose checksum is wrong, and count them."""

        def drop(connection: sqlite3.Connection) -> int:
            with _transaction(connection):
                rows = connection.execute(f"{_SELECT}, rowid FROM records")
                damaged = [row[5:] for row in rows if not _is_sound(row)]
                connection.executemany("DELETE FROM records WHERE rowid = ?", damaged)
            return len(damaged)

        return self._use(drop) or 0

    def _select(self, clause: str, *values: str) -> list[Record]:
        query = f"{_SELECT} FROM records {clause}"
        rows = self._use(lambda connection: connection.execute(query, values).fetchall(), reads=True) or []
        sound = [row for row in rows if _is_sound(row)]
        if bad := len(rows) - len(sound):
            _say(f"{self.file}: {counted(bad, 'damaged record')} ignored; `kernward db check` drops them")
        return [
            Record(key.decode(), part.decode(), json.loads(body), data) for key, part, body, data, _ in sound
        ]

    def _use(self, action: Callable[[sqlite3.Connection], T], *, reads: bool = False) -> T | None:
        if time.monotonic() < self._resting_until:
            return None
        try:
            file = self.file
            identity = _identity(file)
            try:
                return self._attempt(file, action, reads)
            except (sqlite3.Error, _Damaged, UnicodeDecodeError) as error:
                if (
                    isinstance(error, sqlite3.Error)
                    and getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE
                ):
                    raise
                _set_aside(file, identity, str(error))
                return self._attempt(file, action, reads)
        except (sqlite3.Error, _Damaged, OSError, KernwardError) as error:
            place = f" ({file})" if isinstance(error, sqlite3.Error) else ""
            message = f"cannot use the {self._name} store of {self._target}: {error}{place}"
            if self._strict:
                raise StoreError(message) from None
            _say(f"{message}; going on without it")
            self._resting_until = time.monotonic() + _REST
            return None

    def _attempt(self, file: Path, action: Callable[[sqlite3.Connection], T], reads: bool) -> T:
        with closing(sqlite3.connect(file, timeout=LOCK_PATIENCE, isolation_level=None)) as connection:
            connection.text_factory = bytes
            if reads:
                connection.execute("BEGIN")  # Or each statement would lock the file, and look for a journal.
                if _version(connection) == SCHEMA_VERSION:
                    return action(connection)
                connection.execute("ROLLBACK")
            connection.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'OFF'}")
            if _version(connection) != SCHEMA_VERSION:
                _create(connection)
            return action(connection)


@contextmanager
def _transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Closing the connection rolls back a transaction that an exception left open."""
    connection.execute("BEGIN IMMEDIATE")
    yield
    connection.execute("COMMIT")


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _create(connection: sqlite3.Connection) -> None:
    with _transaction(connection):
        version = _version(connection)  # Another process may have been first.
        if version == 0:
            connection.execute(_SCHEMA)
            connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
        elif version != SCHEMA_VERSION:
            raise _Damaged(f"its schema is version {version}, not {SCHEMA_VERSION}")


def _bytes_used(connection: sqlite3.Connection) -> int:
    pages, free, size = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def _identity(file: Path) -> int | None:
    with suppress(FileNotFoundError):
        return file.stat().st_ino
    return None


def _set_aside(file: Path, identity: int | None, cause: str) -> None:
    with (file.parent / ".lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Of several processes that met the damage, the later ones would move the fresh store.
        if identity is None or _identity(file) != identity:
            return
        aside = file.with_name(f"{file.name}{_ASIDE}{time.strftime('%Y%m%d-%H%M%S')}-{identity}")
        file.with_name(f"{file.name}-journal").unlink(missing_ok=True)
        file.rename(aside)
    _say(f"{file} is damaged ({cause}); it was set aside as {aside.name}, and an empty store takes its place")


def _is_sound(row: tuple[Any, ...]) -> bool:
    return None not in row and bool(row[4] == _checksum(*row[:4]).encode())


def _checksum(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.hexdigest()


def _say(message: str) -> None:
    print(f"kernward: {message}", file=sys.stderr)
