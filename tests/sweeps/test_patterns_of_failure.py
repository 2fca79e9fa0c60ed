"""A failing sweep is one cause, which says what its failing cases share."""

import random

import pytest

from kernward.model.findings import Code, Finding
from kernward.model.results import Outcome, Result, RunRecord
from kernward.reports.page import write_page
from kernward.reports.records import result_from, to_record
from kernward.reports.summary import causes, summary_lines
from kernward.suite.cases import collect

ENTRY = """
[[entry]]
name = "e"
sweep = { m = { from = 1, to = 40 }, n = { from = 1, to = 800 }, T = ["float", "<b>"] }
[entry.kernel]
source = "k.cl"
name = "k"
global = [1]
args = [{ type = "float*", access = "inout", size = 1 }]
"""


@pytest.fixture(scope="module")
def results(module_project, registry):
    """Of the sweep's real cases, were they to fail where a function says so."""
    module_project.write("k.cl", "")
    cases = collect(module_project.write("e.toml", ENTRY), registry)

    def made(fails):
        for case in reversed(cases):
            swept = case.entry.kernel.swept
            code = fails(family=case.family, **swept)
            finding = Finding(code=code if isinstance(code, Code) else Code.MISMATCH, message=case.name)
            yield Result(
                id=f"e.toml::{case.name}",
                entry="e",
                outcome=Outcome.FAILED if code else Outcome.PASSED,
                findings=(finding,) if code else (),
                family=case.family.value,
                swept=swept,
            )

    return lambda fails: [result_from(to_record(result)) for result in made(fails)]


@pytest.mark.parametrize(
    ("fails", "words"),
    [
        (lambda n, **_: n % 2, "only where n is odd"),
        (lambda family, **_: family == "offset", "only under offset"),
        (lambda family, **_: family in ("offset", "large"), "only under large or offset"),
        (lambda n, **_: n % 4, "only where n is not a multiple of 4"),
        (lambda n, **_: n & (n - 1), "only where n is not a power of two"),
        (lambda n, **_: n > 256, "only where n is 384 or more"),
        (lambda m, n, **_: m > n, "only where m is more than n"),
        (lambda m, **rest: rest["T"] == "float" and m % 2, "only where m is odd and T is float"),
        (lambda family, n, **_: family == "large" and n > 40, "only under large"),
    ],
)
def test_what_the_failures_share_is_told(results, fails, words):
    (cause,) = causes(results(fails))
    assert cause.pattern.startswith(f"{cause.cases} of 32 fail, {words}")


def test_chance_is_seldom_taken_for_a_pattern(results):
    rng = random.Random(0)
    patterns = [causes(results(lambda **_: rng.random() < 0.3))[0].pattern for _ in range(20)]
    assert sum("only" in pattern for pattern in patterns) <= 3


def test_several_findings_are_one_cause_and_the_smallest_case_leads(results):
    lines = list(summary_lines(results(lambda m, n, **_: Code.MISMATCH if m * n > 50 else Code.UNWRITTEN)))
    assert sum(line.startswith("failed (32 cases): [unwritten]") for line in lines) == 1
    assert "  sweep: 32 of 32 fail" in lines
    assert any(line.startswith("  also: [mismatch] in ") for line in lines)


def test_the_page_tells_it_too(results, tmp_path):
    failing = results(lambda **swept: swept["T"] == "<b>")
    write_page(tmp_path / "page.html", RunRecord(results=tuple(failing)), ["cases failed"])
    assert "of 32 fail, only where T is &lt;b&gt;" in (tmp_path / "page.html").read_text()
