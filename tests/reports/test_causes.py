"""One bug is one cause, and two bugs are two."""

from dataclasses import replace

import pytest

from kernward.model.findings import Code, Finding
from kernward.model.results import Outcome, Result
from kernward.reports.summary import causes


def failure(
    code=None, message="wrong", *, entry="e", file="a.toml", solver="", reason="", device="H100", **more
):
    return Result(
        id=f"{file}::{entry}[0]",
        outcome=Outcome.FAILED,
        entry=entry,
        solver=solver,
        device=device,
        driver="580",
        reason=reason,
        findings=(Finding(code=code, message=message, **more),) if code else (),
    )


def mismatch(message="3 of 8 are wrong", **changes):
    return failure(Code.MISMATCH, message, **{"kernel": "k", "subject": "y", "place": "k.cl", **changes})


ONE_BUG = {
    "other figures and pattern": (mismatch(), mismatch("7 of 9 are wrong (zero), everywhere")),
    "a kernel of two entries and solvers": (mismatch(solver="A"), mismatch(solver="B", entry="f")),
    "two devices": (mismatch(), mismatch(device="A100")),
    "an unmet expect": (mismatch(), mismatch(reason="the entry expects [race], not [mismatch]")),
    "sizes in a message": (
        failure(Code.GEOMETRY, "k: 10 is no multiple of 4", kernel="k"),
        failure(Code.GEOMETRY, "k: 1,030 is no multiple of 64", kernel="k"),
    ),
    "a device in a message": (
        failure(Code.CRASH, "the driver lost k on H100 (580)", kernel="k"),
        failure(Code.CRASH, "the driver lost k on gfx90a (580)", kernel="k", device="gfx90a"),
    ),
    "a solver that raises in two entries": (
        failure(Code.SOLVER_ERROR, "A failed: index 3", solver="A"),
        failure(Code.SOLVER_ERROR, "A failed: index 5", solver="A", entry="f"),
    ),
    "a broken device": (
        failure(reason="H100 (580) failed its self-test\nonce"),
        failure(reason="H100 (580) failed its self-test\ntwice", entry="f"),
    ),
}
TWO_BUGS = {
    "codes": (mismatch(), failure(Code.UNWRITTEN, kernel="k", subject="y", place="k.cl")),
    "kernels": (mismatch(), mismatch(kernel="other")),
    "subjects": (mismatch(), mismatch(subject="z")),
    "kernels of one name": (mismatch(place="a/k.cl"), mismatch(place="b/k.cl")),
    "lines": (failure(Code.RACE, kernel="k", place="k.cl:3"), failure(Code.RACE, kernel="k", place="k.cl:9")),
    "faults of one code": (
        failure(Code.GEOMETRY, "k: 10 is no multiple of 4", kernel="k"),
        failure(Code.GEOMETRY, "k: a group of 2048 is too large", kernel="k"),
    ),
    "solvers, with no kernel": (failure(Code.TIMEOUT, solver="A"), failure(Code.TIMEOUT, solver="B")),
    "exit statuses": (
        failure(Code.COMMAND_FAILED, "./t exited with status 1", subject="./t"),
        failure(Code.COMMAND_FAILED, "./t exited with status 2", subject="./t"),
    ),
    "one program in two entries": (
        failure(Code.COMMAND_FAILED, subject="./t"),
        failure(Code.COMMAND_FAILED, subject="./t", entry="f"),
    ),
    "entries of one name": (
        failure(reason="remove `expect`"),
        failure(reason="remove `expect`", file="b.toml"),
    ),
    "reasons": (failure(reason="one"), failure(reason="another")),
}


@pytest.mark.parametrize("pair", ONE_BUG.values(), ids=ONE_BUG)
def test_one_bug_is_one_cause(pair):
    assert [cause.results for cause in causes(pair)] == [pair]


@pytest.mark.parametrize("pair", TWO_BUGS.values(), ids=TWO_BUGS)
def test_two_bugs_are_two_causes(pair):
    assert [cause.first for cause in causes(pair)] == list(pair)


def test_the_widest_cause_comes_first_and_only_failures_count():
    many = [mismatch(entry=f"e{number}") for number in range(300)]
    found = causes([mismatch(kernel="rare"), *many, replace(mismatch(entry="x"), outcome=Outcome.EXPECTED)])
    assert [cause.cases for cause in found] == [300, 1]
    assert found[0].first is many[0]


def test_a_case_on_two_devices_counts_once():
    (cause,) = causes([mismatch(), mismatch(device="A100")])
    assert cause.cases == 1


def test_a_warning_is_never_the_cause():
    warning = Finding(code=Code.ARG_TYPE, message="odd", warning=True)
    (cause,) = causes([replace(failure(reason="remove `expect`\nplease"), findings=(warning,))])
    assert cause.title == "remove `expect`"
