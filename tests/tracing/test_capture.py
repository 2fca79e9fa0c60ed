"""Captured launches run as entries by themselves."""

import tomllib

import pytest

from kernward.cli.main import main
from kernward.model.results import Outcome
from kernward.runner.runner import Runner
from kernward.suite.cases import collect
from kernward.tracing.capture import ENTRIES, Capture
from kernward.tracing.library import Tracing


@pytest.fixture
def capture(trace, tmp_path):
    def captured(*words, limit=1 << 20, kernels="*", guard=False):
        into = Capture(tmp_path / "captured", limit)
        report = trace(
            *words, tracing=Tracing(guard=guard, capture=limit, kernels=kernels), collector=into.take
        )
        assert not report.findings
        return tmp_path / "captured", list(into.notes())

    return captured


@pytest.fixture
def replay(cpu, registry):
    with Runner([cpu], registry) as runner:
        yield lambda folder: {case.name: runner.run(case) for case in collect(folder / ENTRIES, registry)}


def test_distinct_launches_pass_until_the_source_is_broken(capture, guarded, replay):
    folder, notes = capture(guarded, "awkward")
    assert notes[:2] == [
        "1 launch of follow not captured: the buffer of argument 0 (table) seems to have pointers inside",
        "1 launch of axpby not captured: argument 1 (x) and y are different parts of one buffer",
    ]
    results = replay(folder)
    assert list(results) == ["partial_sums-1", "axpby-1", "axpby-2"]  # The first was launched twice.
    assert {one.outcome for one in results.values()} == {Outcome.PASSED}
    assert all(not one.verified and "snapshot" in one.notes[-1] for one in results.values())
    kernel = tomllib.loads((folder / ENTRIES).read_text())["entry"][2]["kernel"]
    assert (kernel["options"], kernel["args"][1]["same_as"]) == (["-DUNUSED=1"], "y")

    source = folder / kernel["source"]
    source.write_text(source.read_text().replace("2 * x[i + from]", "3 * x[i + from]"))
    codes = {name: one.primary and one.primary.code for name, one in replay(folder).items()}
    assert codes == {"partial_sums-1": None, "axpby-1": "mismatch", "axpby-2": "mismatch"}


def test_clblast_has_no_finding_under_guard_and_its_launches_can_be_replayed(
    capture, tool, replay, monkeypatch
):
    monkeypatch.setenv("OCL_ICD_VENDORS", "pocl.icd")
    folder, _ = capture(tool("clblast_test_xdot"), limit=100_000, kernels="Xdot", guard=True)
    monkeypatch.undo()
    assert {one.outcome for one in replay(folder).values()} == {Outcome.PASSED}
    (source,) = (folder / "programs").iterdir()
    source.write_text(source.read_text().replace("MultiplyAdd(acc, x, y)", "MultiplyAdd(acc, x, x)"))
    assert {one.primary.code for one in replay(folder).values()} == {"mismatch"}


def test_every_kind_of_argument(capture, scenes, replay):
    folder, notes = capture(scenes, "every-kind")
    results = replay(folder)
    assert {"scale-1", "mixed-1"} <= results.keys()
    assert {one.outcome for one in results.values()} == {Outcome.PASSED}
    assert any("sampled not captured" in one for one in notes)


def test_a_pattern_and_a_limit(capture, guarded):
    folder, notes = capture(guarded, "right", limit=20_000, kernels="ax*")
    assert {one["kernel"]["name"] for one in tomllib.loads((folder / ENTRIES).read_text())["entry"]} == {
        "axpby"
    }
    assert "there is no room within 19.53 KiB" in notes[0]
    assert sum(one.stat().st_size for one in folder.rglob("*.*")) <= 20_000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--capture", "."], "a new or an empty folder"),
        (["--capture-limit", "1 MiB"], "go with --capture"),
        (["--capture", "new", "--capture-limit", "much"], "--capture-limit"),
    ],
)
def test_bad_usage(capsys, words, message):
    assert main(["trace", *words, "true"]) == 2
    assert message in capsys.readouterr().err
