"""The results file: versioned JSON, one result a line. docs/results.md describes it."""

import json
import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from kernward.formats.text import decode, read
from kernward.model.errors import KernwardError
from kernward.model.results import FORMAT_VERSION, MOST_SHARDS, SHORTEST_MS, Result, RunRecord
from kernward.reports.destinations import replace_file, writing
from kernward.reports.records import RecordError, from_record, to_record

_FORMAT = "kernward-results"
_LARGEST = 1 << 30
"""Bytes."""
_LONGEST_MS = 1e12
_END = b"\n]}\n"


def read_results(path: Path) -> RunRecord:
    try:
        document = json.loads(decode(read(path, _LARGEST)))
        _require_known(document, path)
        record = from_record(RunRecord, document)
    except json.JSONDecodeError as error:
        cause = f"line {error.lineno}: {error.msg}" if error.doc else "it is empty"
        raise KernwardError(f"{path}: not a results file, or a damaged one: {cause}") from None
    except RecordError as error:
        raise KernwardError(f"{path}: damaged at {error}") from None
    except (RecursionError, ValueError):
        raise KernwardError(f"{path}: not a results file: its JSON is past what can be read") from None
    if nonsense := next(_nonsense(record), None):
        raise KernwardError(f"{path}: damaged: {nonsense}")
    return record


def _require_known(document: Any, path: Path) -> None:
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise KernwardError(f"{path}: not a Kernward results file; --kw-results writes one")
    version = document.get("version")
    if type(version) is int and version > FORMAT_VERSION:
        raise KernwardError(
            f"{path}: the results are in format version {version}, and this Kernward reads up to "
            f"version {FORMAT_VERSION}; upgrade Kernward"
        )
    if type(version) is not int or version < 1:
        raise KernwardError(f"{path}: damaged: it has no valid format version")
    # Their defaults would turn a damaged file into a green run.
    for key in ("finished", "errors", "selected", "shard", "results"):
        if key not in document:
            raise KernwardError(f"{path}: damaged: it has no {key!r}")


def _nonsense(record: RunRecord) -> Iterator[str]:
    if record.shard and not 1 <= record.shard.number <= record.shard.count <= MOST_SHARDS:
        yield f"there is no shard {record.shard}"
    for result in record.results:
        timing = result.timing
        if timing and not SHORTEST_MS / 1e6 <= timing.low <= timing.ms <= timing.high <= _LONGEST_MS:
            yield f"the timing of {result.id} is impossible"
        if any(finding.table and not all(finding.table.rows) for finding in result.findings):
            yield f"a table of {result.id} has an empty row"
    for change in record.comparison.timings if record.comparison else ():
        if min(change.ratio, change.low, change.high) <= 0:
            yield f"the comparison of {change.id} is impossible"


def write_results(path: Path, record: RunRecord) -> None:
    replace_file(path, _opening(record) + _END)


def _opening(record: RunRecord) -> bytes:
    """The file up to the end of its last result."""
    head = {"format": _FORMAT, **to_record(replace(record, results=()))}
    del head["results"]
    keys = "".join(f"{json.dumps(key)}: {json.dumps(value)},\n" for key, value in head.items())
    return f'{{{keys}"results": ['.encode() + _lines(record.results).removeprefix(b",")


def _lines(results: Iterable[Result]) -> bytes:
    return "".join(f",\n{json.dumps(to_record(result))}" for result in results).encode()


class GrowingFile:
    """A results file that is whole after each `add`, wherever the process is killed, at a linear cost.

    A write can be cut short, so the visible file is never written to. A hidden spare is brought up to date,
    and the two change places. `_behind` is what the spare lacks, and `_spare_end` where that belongs.
    """

    def __init__(self, path: Path, record: RunRecord) -> None:
        self._path = path
        # The names are fixed, so that what a killed run left is used again.
        self._spare, self._aside = (
            path.with_name(f".{path.name[-100:]}.{one}") for one in ("spare", "aside")
        )
        self._behind, self._spare_end, self._empty = _opening(record), 0, not record.results
        self.close()
        replace_file(path, self._behind + _END)
        with writing(path):
            self._spare.touch()

    def add(self, results: Sequence[Result]) -> None:
        if not results:
            return
        added = _lines(results).removeprefix(b"," * self._empty)
        with writing(self._path):
            with self._spare.open("r+b") as spare:
                spare.seek(self._spare_end)
                spare.write(self._behind + added + _END)
            self._change_places()
        self._behind, self._spare_end, self._empty = added, self._spare_end + len(self._behind), False

    def _change_places(self) -> None:
        try:
            os.link(self._path, self._aside)
        except OSError:  # Without hard links, the file is absent for an instant.
            self._path.replace(self._aside)
        self._spare.replace(self._path)
        self._aside.replace(self._spare)

    def close(self) -> None:
        for hidden in (self._spare, self._aside):
            with suppress(OSError):
                hidden.unlink()


def new_record(folder: Path) -> RunRecord:
    """Of a run that starts now, in the checkout that holds `folder`."""
    commit = _git(folder, "rev-parse", "--verify", "HEAD")
    return RunRecord(
        kernward=version("kernward"),
        commit=commit,
        dirty=bool(commit and _git(folder, "status", "--porcelain", "--untracked-files=no")),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        finished=False,
    )


def _git(folder: Path, *words: str) -> str:
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *words],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
