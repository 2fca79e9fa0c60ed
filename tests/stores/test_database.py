import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from kernward.stores import database
from kernward.stores.database import Database, Record, StoreError, set_aside_since

RECORD = Record("k'; DROP TABLE records; --", "é", {"a": [1, 2.5]}, b"\0\xff")
WRITER = """
import itertools, sys
from kernward.stores.database import Database, Record
import kernward.stores.database
kernward.stores.database.LOCK_PATIENCE = 300
store, name = Database("t", "find", strict=True), sys.argv[1]
for round in range(int(sys.argv[2])):
    store.put(Record(f"{name}-{round}", part, round, bytes(20_000)) for part in "abc")
    print(round, flush=True)
"""


def execute(store, statement):
    with closing(sqlite3.connect(store.file, isolation_level=None)) as connection:
        connection.execute(statement)


def writer(name, rounds):
    return subprocess.Popen([sys.executable, "-c", WRITER, name, str(rounds)], stdout=subprocess.PIPE)


def test_records_come_back_as_they_were_put():
    store, other = Database("t", "find"), Record(RECORD.key, "other", None)
    store.put([RECORD, other])
    assert Database("another", "find").everything() == []
    store.delete(RECORD.key, "other")
    assert store.get(RECORD.key) == [RECORD]
    store.delete(RECORD.key)
    assert store.everything() == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda store: store.file.write_bytes(b"no database" * 500),
        lambda store: store.file.write_bytes(store.file.read_bytes()[:5000]),
        lambda store: store.file.write_bytes(store.file.read_bytes()[:4096] + b"\xff" * 8192),
        lambda store: execute(store, "PRAGMA user_version = 99"),
        lambda store: execute(store, "DROP TABLE records"),
    ],
    ids=["garbage", "truncated", "pages", "version", "table"],
)
def test_a_damaged_store_is_set_aside_whole(damage, capsys):
    store = Database("t", "find")
    store.put([RECORD])
    damage(store)
    content = store.file.read_bytes()
    assert store.get(RECORD.key) == []
    (aside,) = set_aside_since(0)
    assert aside.read_bytes() == content
    assert f"set aside as {aside.name}" in capsys.readouterr().err
    store.put([RECORD])
    assert store.everything() == [RECORD]


@pytest.mark.parametrize("change", ["data = x'00fe'", "body = '[]'", "part = 'moved'", "checksum = 7"])
def test_a_changed_record_is_never_returned(change, capsys):
    store = Database("t", "find")
    store.put([RECORD, Record("sound", "", 1)])
    execute(store, f"UPDATE records SET {change} WHERE key != 'sound'")
    assert store.get(RECORD.key) == []
    assert "1 damaged record ignored" in capsys.readouterr().err
    assert (store.drop_damaged(), store.drop_damaged(), len(store.everything())) == (1, 0, 1)


def test_a_locked_store_is_left_alone(monkeypatch, capsys):
    monkeypatch.setattr(database, "LOCK_PATIENCE", 0.01)
    store = Database("t", "find")
    store.put([RECORD])
    with closing(sqlite3.connect(store.file, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        assert store.get(RECORD.key) == store.everything() == []
        with pytest.raises(StoreError, match="locked"):
            Database("t", "find", strict=True).put([RECORD])
    assert capsys.readouterr().err.count("going on without it") == 1
    assert Database("t", "find").everything() == [RECORD]


def test_a_home_that_cannot_be_made_reads_as_empty(home):
    home.write_text("a file")
    store = Database("t", "find")
    store.put([RECORD])
    assert store.everything() == []


def test_the_oldest_records_go_past_the_limit():
    store = Database("t", "kernels", limit=200_000)
    for number in range(40):
        store.put([Record(f"{number:02}", "", None, bytes(20_000))])
    kept = [int(one.key) for one in store.everything()]
    assert 5 < len(kept) < 12
    assert kept == list(range(40 - len(kept), 40))


def test_writers_that_start_on_a_damaged_store_or_are_killed_lose_nothing():
    store = Database("t", "find", strict=True)
    store.file.write_bytes(b"no database" * 500)
    steady, doomed = [writer(f"w{n}", 25) for n in range(3)], [writer(f"d{n}", 10**6) for n in range(2)]
    for process in doomed:
        with process:
            for _ in range(10):
                assert process.stdout.readline()
            process.kill()
    for process in steady:
        process.communicate()
        assert process.returncode == 0
    store.examine()
    keys = [one.key for one in store.everything()]
    assert {f"w{n}-{r}" for n in range(3) for r in range(25)} | {"d0-9", "d1-9"} <= set(keys)
    assert len(keys) == 3 * len(set(keys))
    assert len(set_aside_since(0)) == 1
