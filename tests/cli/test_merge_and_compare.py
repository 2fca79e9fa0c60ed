import json
from pathlib import Path

import pytest

from kernward.cli.main import main
from kernward.model.findings import Code, Finding
from kernward.model.results import Outcome, Result, RunRecord, Shard, Timing
from kernward.reports.results_file import read_results, write_results

OLD, NEW = "a" * 40, "b" * 40


def case(id, outcome="passed", ms=None, device="H100", driver="580", code=Code.MISMATCH, **fields):
    return Result(
        id=id,
        outcome=Outcome(outcome),
        device=device,
        driver=driver,
        findings=(Finding(code=code, message="wrong"),) * (outcome in ("failed", "expected")),
        timing=ms and Timing(ms=ms, low=ms * 0.99, high=ms * 1.01, rounds=(ms,), samples=1),
        **fields,
    )


def run(*results, **fields):
    own = {
        "commit": OLD,
        "selected": tuple(one.id for one in results),
        "devices": tuple({f"{one.device} ({one.driver})" for one in results}),
    }
    return RunRecord(results=results, **own | fields)


def shard(number, device="H100", whole="cut", count=2, **fields):
    return run(
        case(f"c{number}", device=device), shard=Shard(number=number, count=count, whole=whole), **fields
    )


@pytest.fixture
def kernward(tmp_path, monkeypatch, capsys):
    """Runs a command on records, which become the files 1.json, 2.json..."""
    monkeypatch.chdir(tmp_path)

    def call(command, records, *words):
        files = [Path(f"{number}.json") for number in range(1, len(records) + 1)]
        for file, record in zip(files, records, strict=True):
            write_results(file, record)
        status = main([command, *map(str, files), *words])
        return status, "".join(capsys.readouterr())

    return call


@pytest.mark.parametrize(
    "records",
    [
        [shard(2), shard(1)],
        [shard(1), shard(2, "MI100")],
        [shard(1), shard(2), shard(1, "MI100"), shard(2, "MI100")],
        [shard(1), shard(2), shard(1, "MI100", count=1), run(case("c1", "checked"), check_only=True)],
        [run(case("a")), run(case("a", "not-run", device="MI100"))],
        [run(case("a", "expected"), case("b", "checked", check_only=True))],
    ],
)
def test_runs_that_fit_together_merge_green(kernward, records):
    assert kernward("merge", records, "--require-all")[0] == 0


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([shard(1)], "missing shard 2/2"),
        ([shard(1), shard(2), shard(1, "MI100")], "missing shard 2/2 on MI100 (580)"),
        ([shard(1), shard(2), shard(2)], "shard 2/2 is there more than once for the same device: 2.json, 3."),
        ([shard(1), shard(2, whole="other")], "different sets of cases, or with different options: 1.json"),
        ([shard(1), shard(2, whole="other")], "the same options and solver packages"),
        ([shard(1), shard(2, count=3)], "different sets of cases"),
        ([shard(1), shard(2, check_only=True)], "missing shard 2/2"),
        ([shard(1), shard(2, commit=NEW)], f"different commits: {OLD[:12]} in 1.json; {NEW[:12]} in 2.json"),
        ([shard(1), shard(2, finished=False)], "2.json: unfinished"),
        ([run(case("a"), errors=("test_b failed",))], "1.json: test_b failed"),
        ([run(case("a"), case("b")), run(case("a"), selected=("a", "b"))], "2.json: no result for b"),
        ([run(case("a", "failed")), run(case("a"))], "1 case failed"),
        ([run(case("a", "not-run"))], "every case was skipped"),
        ([run()], "no case was selected"),
    ],
)
def test_a_merge_says_why_it_is_not_green_and_its_file_stays_so(kernward, records, message):
    status, out = kernward("merge", records, "-o", "joined.json")
    assert status == 1
    assert message in out
    assert main(["merge", "joined.json"]) == 1


def test_a_check_is_no_run_for_require_all(kernward):
    records = [run(case("a"), case("b", "not-run")), run(case("b", "checked"), check_only=True)]
    assert kernward("merge", records)[0] == 0
    status, out = kernward("merge", records, "--require-all")
    assert status == 1
    assert "1 case ran on no device: b" in out
    assert kernward("merge", records[1:], "--require-all")[0] == 1


def test_the_page_never_replaces_an_input(kernward):
    assert kernward("merge", [run(case("a"))], "--html", "1.json")[0] == 2
    assert read_results(Path("1.json")).results


def test_compare_gives_each_timed_case_a_verdict_and_fails_on_slower(kernward):
    times = {"same": 1.01, "unclear": 1.05, "slower": 1.2, "faster": 0.5}
    records = [run(*(case(id, ms=1) for id in times)), run(*(case(id, ms=ms) for id, ms in times.items()))]
    status, out = kernward("compare", records, "--json")
    assert status == 1
    assert {one["id"]: one["pace"] for one in json.loads(out)["timings"]} == {id: id for id in times}
    assert "slower       1 ms ->    1.2 ms  +20.0% (99% interval +18.3% to" in kernward("compare", records)[1]
    assert kernward("compare", records, "--threshold", "25")[0] == 0
    assert kernward("compare", records, "--threshold", "nan")[0] == 2


def test_compare_lists_what_changed_and_the_range_to_bisect(kernward):
    old = run(
        *map(case, ("broken", "gone", "skipped")),
        *(case(id, "failed") for id in ("mended", "still", "unknown")),
        case("gated", ms=1),
    )
    new = run(
        *(case(id, "failed") for id in ("broken", "still", "added")),
        case("skipped", "not-run", reason="too large"),
        case("mended"),
        case("unknown", "checked"),
        case("gated", "failed", ms=1, code=Code.SLOW),
        commit=NEW,
    )
    status, out = kernward("compare", [old, new], "--json")
    lists = {
        key: [one["id"] for one in json.loads(out)[key]] for key in ("new_failures", "fixed", "vanished")
    }
    assert status == 1
    assert lists == {
        "new_failures": ["broken", "added"],
        "fixed": ["mended"],
        "vanished": ["gone", "skipped"],
    }
    assert (
        f"{OLD[:12]}..{NEW[:12]}: git bisect start {NEW[:12]} {OLD[:12]}"
        in kernward("compare", [old, new])[1]
    )


def test_testing_less_is_listed_and_is_no_fix(kernward):
    old = run(case("dropped", "failed", verified=True), *(case(id, verified=True) for id in ("idle", "same")))
    new = run(case("dropped"), case("idle", "checked"), case("same", verified=True))
    comparison = json.loads(kernward("compare", [old, new], "--json")[1])
    assert comparison["fixed"] == []
    assert {one["id"]: one["detail"] for one in comparison["weakened"]} == {
        "dropped": "no longer compared with a reference",
        "idle": "only checked, not launched",
    }
    assert "less tested than before (2)" in kernward("compare", [old, new])[1]


def test_drivers_are_compared_only_on_request(kernward):
    records = [run(case("a", ms=2)), run(case("a", ms=1, driver="590"))]
    status, out = kernward("compare", records)
    assert status == 1
    assert "nothing was compared" in out
    assert "--across-devices" in out
    status, out = kernward("compare", records, "--across-devices")
    assert status == 0
    assert "H100 (580) -> H100 (590): 0 slower, 0 unclear, 1 faster, 0 same; mean time -50.0%" in out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (run(case("a")), run(case("b")), "nothing was compared"),
        (run(case("a")), run(), "nothing was compared"),
        (run(case("a")), run(case("a", ms=1)), "no time was compared"),
        (run(case("a", ms=1)), run(case("a")), "no time was compared"),
        (run(case("a", ms=1)), run(case("a", ms=1), finished=False), "did not finish"),
        (run(case("a"), case("b")), run(case("a"), selected=("a", "b")), "2.json has no result for b"),
        (run(case("a"), case("b")), run(case("a"), errors=("missing shard 2/2",)), "missing shard 2/2"),
        (
            run(case("a", ms=1), case("a", ms=1, device="MI100")),
            run(case("a", ms=9, driver="590"), case("a", ms=1, device="MI100")),
            "no verdict for 1 case on H100 (590)",
        ),
        (run(case("a")), run(case("a"), case("a", "failed", device="MI100")), "1 case on MI100 (580)"),
    ],
)
def test_compare_does_not_pass_for_want_of_evidence(kernward, old, new, message):
    status, out = kernward("compare", [old, new])
    assert status == 1
    assert message in out


def test_compare_passes_what_is_no_worse(kernward):
    known = ("test_b failed",)
    slow = case("a", "expected", ms=1, code=Code.SLOW)
    new = run(slow, case("a", ms=5, device="MI100"), errors=(*known, "--kw-baseline: nothing was compared"))
    status, out = kernward("compare", [run(slow, errors=known), new])
    assert status == 0
    assert "fixed" not in out


def test_a_shard_is_not_held_to_the_cases_of_the_others(kernward):
    new = run(case("added", ms=1), shard=Shard(number=1, count=2))
    status, out = kernward("compare", [run(case("a", ms=1)), new])
    assert status == 0
    assert "vanished" not in out
    assert "timed in one run only (1)" in out


def test_merge_can_be_told_which_labels_to_expect(kernward):
    a1, a2, b1, b2 = (shard(number, labels=(label,)) for label in "ab" for number in (1, 2))
    assert kernward("merge", [a1, a2, b1, b2], "--expect-labels", "a, b", "-o", "all.json")[0] == 0
    assert read_results(Path("all.json")).labels == ("a", "b")
    for records, complaint in (
        ([a1, a2], "no results for the label b"),
        ([a1, b2], "label b lacks shard 1/2"),
    ):
        assert kernward("merge", records)[0] == 0
        status, printed = kernward("merge", records, "--expect-labels=a", "--expect-labels=b")
        assert (status, complaint in printed) == (1, True)
