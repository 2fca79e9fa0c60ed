import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from kernward.model.errors import KernwardError
from kernward.model.results import Outcome, Result, RunRecord
from kernward.reports.destinations import destination
from kernward.reports.results_file import GrowingFile, read_results, write_results
from kernward.reports.run_status import problems

VERSION_1 = Path(__file__).with_name("results_version_1.json")
"""Never edit it: users keep such files as baselines."""


def test_a_version_1_file_opens_and_survives_being_written_again(tmp_path):
    record = read_results(VERSION_1)
    timed, failed, skipped = record.results
    assert (str(record.shard), record.commit[:6], timed.timing.ms) == ("2/3", "1a2b3c", 0.25)
    assert (failed.primary.code, failed.primary.table.rows[0][-1]) == ("mismatch", "worst")
    assert failed.primary.heat_map.cells == ((0, 0.5),)
    assert (skipped.outcome, record.comparison.timings[0].pace) == ("not-run", "same")
    assert problems(record, require_all=False) == ["1 case failed"]
    write_results(tmp_path / "again.json", record)
    assert read_results(tmp_path / "again.json") == record


def test_a_key_that_was_read_as_its_default_is_written(tmp_path):
    assert "weakened" not in json.loads(VERSION_1.read_text())["comparison"]
    write_results(tmp_path / "again.json", read_results(VERSION_1))
    assert json.loads((tmp_path / "again.json").read_text())["comparison"]["weakened"] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_opens_however_it_was_saved_and_with_keys_from_a_later_release(tmp_path, encoding):
    text = json.dumps(json.loads(VERSION_1.read_text()) | {"later": 1}, indent=2)
    (tmp_path / "r.json").write_text(text, encoding=encoding, newline="\r\n")
    assert read_results(tmp_path / "r.json") == read_results(VERSION_1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2.*upgrade"),
        ('"version": 1', '"version": "1"', "no valid format version"),
        ("kernward-results", "other", "not a Kernward results file"),
        ('"finished"', '"done"', "it has no 'finished'"),
        ('"finished": true', '"finished": "no"', "at finished: expected true or false, not 'no'"),
        ('"outcome": "failed"', '"outcome": "fine"', r"at results\[1\].outcome: expected one of passed"),
        ('"outcome": "failed",', "", r"at results\[1\].outcome: .* not nothing"),
        ('"ms": 0.25', '"ms": NaN', r"results\[0\].timing.ms: expected a number"),
        ('"ms": 0.25', '"ms": 0', "timing of .* is impossible"),
        ('"rows": [[', '"rows": [[], [', "has an empty row"),
        ('"number": 2', '"number": 4', "there is no shard 4/3"),
        ("\n]}", "", r"a damaged one: line \d+"),
        pytest.param('"errors": []', '"errors": ' + "[" * 200_000, "not a results file", id="deep"),
    ],
)
def test_a_damaged_or_foreign_file_is_a_clear_error(tmp_path, old, new, message):
    (tmp_path / "r.json").write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(KernwardError, match=rf"r\.json: .*{message}"):
        read_results(tmp_path / "r.json")


@pytest.mark.parametrize("links", [True, False])
def test_a_growing_file_is_whole_after_each_result(tmp_path, monkeypatch, links):
    if not links:
        monkeypatch.setattr(os, "link", lambda *_: os.close(-1))
    path, record = tmp_path / "r.json", RunRecord(finished=False, selected=("a",))
    growing = GrowingFile(path, record)
    for count in (0, 1, 0, 2, 1, 1):
        added = [Result(id=f"é{count}", outcome=Outcome.PASSED, output="\n]}" * 3000 * count)] * count
        growing.add(added)
        record = replace(record, results=(*record.results, *added))
        assert read_results(path) == record
    growing.close()
    assert list(tmp_path.iterdir()) == [path]


WRITER = """
import sys
from pathlib import Path
from kernward.model.results import Outcome, Result
from kernward.model.results import RunRecord
from kernward.reports.results_file import GrowingFile
growing = GrowingFile(Path(sys.argv[1]), RunRecord(finished=False))
for number in range(2000):
    growing.add([Result(id=str(number), outcome=Outcome.PASSED, output="x" * 50_000)])
    print(number, flush=True)
"""


def test_a_kill_at_any_moment_leaves_valid_json_with_all_that_was_finished(tmp_path):
    path = tmp_path / "r.json"
    for attempt in range(4):
        with subprocess.Popen([sys.executable, "-c", WRITER, path], stdout=subprocess.PIPE) as writer:
            done = [writer.stdout.readline() for _ in range(5)]
            time.sleep(attempt * 0.0007)
            writer.kill()
            done += writer.stdout.readlines()
        assert len(json.loads(path.read_text())["results"]) - len(done) in (0, 1)


def test_a_destination_is_refused_where_writing_would_fail_or_do_harm(tmp_path):
    (tmp_path / "entries.toml").write_text("[[entry]]")
    os.mkfifo(tmp_path / "pipe")
    refusals = {
        "": "needs a file name",
        ".": "is a folder",
        "new/": "is a folder",
        "entries.toml": "is not a report",
        "entries.toml/r.json": "cannot write",
        "pipe": "not a regular file",
    }
    for name, message in refusals.items():
        with pytest.raises(KernwardError, match=f"--option.*{message}"):
            destination(name, "--option", tmp_path)
    (tmp_path / "link.json").symlink_to("a/b.json")
    assert destination("link.json", "--option", tmp_path) == tmp_path.resolve() / "a/b.json"
