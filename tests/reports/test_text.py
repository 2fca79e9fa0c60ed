"""A failure's text."""

import pytest

from kernward.model.findings import Code, Finding, Table
from kernward.model.results import Outcome, Result
from kernward.reports.text import render_finding, render_result, visible


def test_a_failure_shows_the_marked_rows_and_how_to_see_it_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(str(at), "int k_split", "k_split = 0", "") for at in range(19)]
    rows += [("19", "-", "group = 1", "not declared"), ("20", "-", "ho_padded = 7", "not declared")]
    finding = Finding(
        code=Code.ARG_COUNT,
        message="igemm_wrw declares 19 arguments, the launch passes 21",
        place=f"{tmp_path}/kernels/igemm_wrw.cl",
        table=Table(columns=("#", "declared", "passed", ""), rows=tuple(rows)),
    )
    result = Result(
        id="a.toml::e",
        outcome=Outcome.FAILED,
        solver="ImplicitGemm",
        device="H100",
        driver="580",
        node="rack3",
        findings=(finding,),
        reproduce="pytest a.toml::e",
    )
    assert render_result(result).splitlines() == [
        "[arg-count] igemm_wrw declares 19 arguments, the launch passes 21",
        "  solver ImplicitGemm, kernels/igemm_wrw.cl",
        "    #   declared     passed",
        "    18  int k_split  k_split = 0",
        "    19  -            group = 1      <- not declared",
        "    20  -            ho_padded = 7  <- not declared",
        "  device: H100 (580) on rack3",
        "  reproduce: pytest a.toml::e",
    ]


def test_a_warning_keeps_its_code_out_of_brackets():
    assert (
        render_finding(Finding(code=Code.ARG_TYPE, message="odd", warning=True)) == "warning (arg-type): odd"
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("größe 漢字\tx\n", "größe 漢字\tx\n"),
        ("\x1b[1;31merror\x1b[0m", "error"),
        ("\x1b]8;;file:x\x1b\\link\x1b]8;;\x07", "link"),
        ("a\r\nb\rc", "a\nb\\rc"),
        ("\0\x07\x1b\x9b", "\\x00\\x07\\x1b\\x9b"),
        ("\u2028\u202e\udc80", "\\u2028\\u202e\\udc80"),
    ],
    ids=["plain", "colours", "links", "returns", "controls", "unicode"],
)
def test_visible(text, shown):
    assert visible(text) == shown
