import json
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernward.model.entries import Case, Entry, OpSpec
from kernward.model.errors import KernwardError
from kernward.pytest_plugin.selection import digest, parse_shard, split, weight


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.dictionaries(st.text(max_size=4), st.integers(1, 10**12), min_size=1), st.integers(1, 7))
def test_a_split_is_whole_balanced_and_blind_to_order(weights, count):
    numbers = split(weights, count)
    assert numbers.keys() == weights.keys()
    assert set(numbers.values()) == set(range(1, min(count, len(weights)) + 1))
    loads = [sum(weights[id] for id in weights if numbers[id] == number) for number in range(1, count + 1)]
    assert max(loads) - min(loads) <= max(weights.values())
    assert digest(split(dict(reversed(weights.items())), count)) == digest(numbers)


def test_a_heavy_case_gets_a_shard_to_itself_unless_it_is_never_launched():
    def shares(**keys):
        heavy = Case(
            name="heavy", entry=Entry(name="e", file=Path("e.toml"), spec=OpSpec("conv"), **keys), cost=1e12
        )
        weights = {"heavy": weight(heavy)} | {f"test_{number}": weight(None) for number in range(9)}
        return sorted(Counter(split(weights, 2).values()).values())

    assert shares() == [1, 9]
    assert shares(check_only=True) == [5, 5]


@pytest.mark.parametrize("text", ["", "2", "0/3", "4/3", "1/0", "-1/2", "a/b", "1/2/3", "1/99999999999"])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(KernwardError, match="expected K/N"):
        parse_shard(text)


ENTRIES = """
[[entry]]
name = "products"
op = "gemm"
issue = "https://example.org/1"
cases = ["-m 1 -n 1 -k 1", "-m 2 -n 3 -k 4", "-m 9 -n 9 -k 9", "-m 5 -n 1 -k 7", "-m 3 -n 3 -k 3"]

[[entry]]
name = "elsewhere"
op = "gemm"
requires = { arch = "gfx908" }
args = "-m 2 -n 2 -k 2"

[[entry]]
name = "later"
op = "gemm"
stage = "nightly"
args = "-m 400 -n 400 -k 400"
"""


@pytest.fixture(scope="module")
def sharded(module_project):
    """Each shard in another way, as on unlike machines."""
    module_project.write("regressions/a.toml", ENTRIES)
    module_project.write("test_plain.py", "def test_a(): pass\ndef test_b(): pass\ndef test_unwanted(): pass")
    ways = {"all": (), "1": ("--kw-shard=1/3",), "2": ("--kw-shard=2/3", "-n2"), "3": ("--kw-shard=3/3",)}
    return {
        name: module_project.pytest(
            *words, "-k", "not unwanted", f"--kw-results={name}.json", env={"PYTHONHASHSEED": str(seed)}
        )
        for seed, (name, words) in enumerate(ways.items())
    }


def test_every_selected_test_is_in_exactly_one_shard(sharded):
    assert [run.status for run in sharded.values()] == [0] * 4
    parts = [sharded[name].outcomes for name in "123"]
    assert sorted(name for part in parts for name in part) == sorted(sharded["all"].outcomes)
    assert {"test_a", "test_b"} <= sharded["all"].outcomes.keys()
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


def test_three_shards_merge_into_the_unsharded_run(sharded, module_project):
    done = module_project.kernward("merge", "1.json", "2.json", "3.json", "-o", "m.json", "--html", "m.html")
    assert done.status == 0
    whole, merged = (json.loads((module_project.root / name).read_text()) for name in ("all.json", "m.json"))
    assert merged["selected"] == sorted(whole["selected"])
    assert [(one["id"], one["outcome"]) for one in merged["results"]] == sorted(
        (one["id"], one["outcome"]) for one in whole["results"]
    )
    assert len(merged["results"]) >= 6
    assert "elsewhere" in (module_project.root / "m.html").read_text()


def test_the_merge_fails_without_a_shard_or_for_a_case_that_ran_nowhere(sharded, module_project):
    done = module_project.kernward("merge", "1.json", "3.json")
    assert done.status == 1
    assert "FAILED: missing shard 2/3" in done.out
    done = module_project.kernward("merge", "1.json", "2.json", "3.json", "--require-all")
    assert done.status == 1
    assert "ran on no device: regressions/a.toml::elsewhere" in done.out


def test_a_shard_may_skip_all_its_cases_only_if_another_has_work_for_the_device(sharded, module_project):
    done = module_project.pytest("--kw-shard=2/2", "-k", "elsewhere or m9n9", "-n1", "--kw-html=idle.html")
    assert (done.status, set(done.outcomes.values())) == (0, {"skipped"})
    assert "<h1>Not run</h1>" in (module_project.root / "idle.html").read_text()
    done = module_project.pytest("--kw-shard=1/2", "-k", "elsewhere")
    assert done.status == 1
    assert "every case was skipped" in done.out


def test_an_empty_shard_is_no_failure(sharded, module_project):
    done = module_project.pytest("--kw-shard=50/50", "-n1", "--kw-results=empty.json")
    record = json.loads((module_project.root / "empty.json").read_text())
    assert (done.status, record["finished"], record["errors"], record["results"]) == (0, True, [], [])
    assert record["shard"]["whole"]


def test_an_empty_selection_still_is_one(sharded, module_project):
    assert module_project.pytest("--kw-shard=1/2", "-k", "misspelt", "--kw-results=none.json").status == 5
    assert json.loads((module_project.root / "none.json").read_text())["errors"]


def test_a_run_without_entries_is_sharded_too(sharded, module_project):
    done = module_project.pytest("test_plain.py", "--kw-shard=1/3", "-n1")
    assert (done.status, done.outcomes) == (0, {"test_a": "passed"})
