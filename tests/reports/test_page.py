"""The page, in a real browser."""

import os
import shlex
import shutil
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from kernward import Tensor
from kernward.child.verify.patterns import heat_map
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, HeatMap, Table
from kernward.model.results import (
    Comparison,
    Mention,
    Outcome,
    Result,
    RunRecord,
    TimeChange,
    Timing,
    TimingVerdict,
)
from kernward.reports.page import write_page
from kernward.reports.run_status import problems

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
H100, A100 = {"device": "H100", "driver": "580"}, {"device": "A100", "driver": "570"}
BOX = "element => element.getBoundingClientRect().toJSON()"
HOSTILE = "</script><!--<img src=x onerror=alert(1)>\"'&amp;{{7*7}}\u2028\0\x1b[31m\udc80"
HOSTILE_SHOWN = "</script><!--<img src=x onerror=alert(1)>\"'&amp;{{7*7}}\\u2028\\x00\\udc80"


def result(entry, case, outcome=Outcome.PASSED, **more):
    id = f"a.toml::{entry}[{case}]"
    return Result(id=id, outcome=outcome, entry=entry, verified=True, reproduce=f"pytest '{id}'", **more)


def change(case, pace, ratio):
    old = {"old_device": "H100", "old_driver": "580", "old_ms": 2.0}
    interval = {"ratio": ratio, "low": ratio - 0.01, "high": ratio + 0.01}
    return TimeChange(id=f"a.toml::fine[{case}]", pace=pace, new_ms=2 * ratio, **H100, **old, **interval)


def nightly():
    rows = tuple((str(at), f"int a{at}", f"a{at} = 1", "not declared" * (at > 18)) for at in range(21))
    table = Table(columns=("#", "declared", "passed", ""), rows=rows)
    count = Finding(code=Code.ARG_COUNT, message="19, not 21", kernel="igemm", subject="a19", table=table)
    heat_map = HeatMap(rows="k 0 to 1", columns="w 0 to 3", cells=((0, 0, 0, 1), (0.001, 0, 0.001, 1)))
    tail = Finding(code=Code.MISMATCH, message="y is wrong", kernel="tail", subject="y", heat_map=heat_map)
    timing = Timing(ms=0.25, low=0.24, high=0.26, rounds=(0.25,), samples=9)
    results = (
        *(result("fine", f"n{n}", solver="Direct", **(A100 if n % 2 else H100)) for n in range(400)),
        *(
            result("wrw", f"n{n}", Outcome.FAILED, solver="Igemm", findings=(count,), **H100)
            for n in range(300)
        ),
        result("edge", "n1", Outcome.FAILED, solver="Direct", findings=(tail,), **A100),
        result("amd", "n1", Outcome.NOT_RUN, reason="needs gfx908"),
        result("fine", "n1", Outcome.NOT_RUN, reason="too large here"),
        result("timed", "n1", timing=timing, notes=("a note",), **H100),
    )
    comparison = Comparison(
        old_commit="a" * 40,
        new_commit="b" * 40,
        threshold=5,
        timings=(change("n0", TimingVerdict.SAME, 1.0), change("n2", TimingVerdict.SLOWER, 1.25)),
        new_failures=(Mention(id="a.toml::edge[n1]", **A100),),
    )
    return RunRecord(stage="nightly", results=results, comparison=comparison)


@pytest.fixture(scope="module")
def browser(tool):
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=tool("chromium"), args=FLAGS, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture(scope="module")
def shared_page(browser):
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    return context.new_page()


@pytest.fixture
def show(browser, shared_page, tmp_path):
    """Open a record's page, or a file. Any error, dialog or request for another file fails the test."""
    file, faults = tmp_path / "report.html", []
    watchers = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
        "request": lambda request: request.is_navigation_request() or faults.append(request.url),
    }

    def open_page(record, **options):
        if isinstance(record, RunRecord):
            write_page(file, record, problems(record, False))
        page = stack.enter_context(browser.new_context(**options)).new_page() if options else shared_page
        for event, watcher in watchers.items():
            page.on(event, watcher)
            stack.callback(page.remove_listener, event, watcher)
        page.goto((file if isinstance(record, RunRecord) else record).as_uri())
        return page

    with ExitStack() as stack:
        yield open_page
    assert not faults


@pytest.fixture
def page(show):
    page = show(nightly())
    expect(page.locator("#matches")).to_have_text("704 of 704")
    return page


def clipboard(page):
    return page.evaluate("navigator.clipboard.readText()")


def test_without_script_it_has_the_verdict_the_causes_and_the_grid(show):
    page = show(nightly(), java_script_enabled=False)
    assert page.inner_text("body").startswith("Failed")
    assert page.inner_text("#reason") == "301 cases failed"
    assert page.locator(".cause .count").all_inner_texts() == ["300 cases", "new 1 case"]
    assert page.locator(".cause tr.marked:visible").count() == 2
    assert page.locator(".cause tbody tr:visible").count() == 3
    page.click("text=All 21 rows")
    assert page.locator(".cause tbody tr:visible").count() == 21
    assert page.locator("button:visible").count() == 0
    assert [row.locator("th a, td").all_inner_texts() for row in page.locator("#grid tbody tr").all()] == [
        ["edge", "1 failed", "\N{EN DASH}", "\N{EN DASH}"],
        ["wrw", "\N{EN DASH}", "300 failed", "\N{EN DASH}"],
        ["amd", "\N{EN DASH}", "\N{EN DASH}", "1 case"],
        ["fine", "200 passed", "200 passed", "\N{EN DASH}"],
        ["timed", "\N{EN DASH}", "1 passed", "\N{EN DASH}"],
    ]
    assert page.locator("#nowhere .what").all_inner_texts() == ["needs gfx908"]


def test_the_heat_map_marks_every_wrong_cell_however_few_its_elements(page):
    shades = page.locator(".heat > svg").evaluate(
        """svg => [0, 1].map(y => [0, 1, 2, 3].map(x => [...svg.children]
            .find(path => path.isPointInStroke(new DOMPoint(x + 0.5, y + 0.5)))
            ?.getAttribute("stroke-opacity") ?? ""))"""
    )
    assert shades == [["", "", "", "1"], ["0.3", "", "0.3", "1"]]


def test_the_heat_map_has_true_positions_and_ticks(show):
    tensor = Tensor(name="c", shape=(20, 127), dtype="float", access="out", axes=("m", "n"))
    rows, columns = np.indices(tensor.shape)
    finding = Finding(
        code=Code.MISMATCH, message="", heat_map=heat_map(tensor, (rows == 16) & (columns == 96))
    )
    page = show(RunRecord(results=(result("e", "n", Outcome.FAILED, findings=(finding,)),)))
    whole, cell = (page.locator(f".heat > svg{part}").evaluate(BOX) for part in ("", " path"))
    assert 127 * (cell["left"] - whole["left"]) / whole["width"] == pytest.approx(95, abs=0.1)
    assert 127 * cell["width"] / whole["width"] == pytest.approx(2, abs=0.1)
    assert 20 * (cell["top"] - whole["top"]) / whole["height"] == pytest.approx(16.5, abs=0.1)
    assert page.locator(".across text").all_text_contents() == [str(at) for at in range(0, 127, 16)]
    tick = page.locator(".across line").nth(6).evaluate(BOX)
    assert 127 * (tick["left"] - whole["left"]) / whole["width"] == pytest.approx(96, abs=0.2)


def test_the_address_and_the_list_agree_after_section_links_and_back(page):
    page.click("text=List the 300 failures")
    page.click("nav >> text=Entries by device")
    assert page.url.endswith("#grid?cause=0")
    expect(page.locator("#grid h2")).to_be_in_viewport()
    page.reload()
    expect(page.locator("#matches")).to_have_text("300 of 704")
    page.go_back()
    page.go_back()
    assert "#" not in page.url
    expect(page.locator("#matches")).to_have_text("704 of 704")


def test_namesakes_show_their_files_and_search_finds_arguments_and_files(show):
    table = Table(columns=("declared", ""), rows=(("int ho_padded", "missing"),))
    finding = Finding(code=Code.ARG_COUNT, message="", table=table, subject="dw", place="kernels/wrw.s:3")
    twin = replace(result("e", "n"), id="b.toml::e[n]")
    page = show(
        RunRecord(results=(result("e", "n", Outcome.FAILED, findings=(finding,)), twin, result("f", "n")))
    )
    expect(page.locator("#list .file")).to_have_text(["a.toml", "", "b.toml"])
    assert "entry e in a.toml" in page.inner_text(".cause summary")
    page.fill("[name=q]", "ho_padded wrw.s dw")
    expect(page.locator("#list .tag")).to_have_text(["failed"])


def test_a_compilers_long_lines_are_wrapped(show):
    finding = Finding(code=Code.BUILD_FAILED, message="", output="/a/long/path" * 30 + ": error: here")
    page = show(RunRecord(results=(result("e", "n", Outcome.FAILED, findings=(finding,)),)))
    assert page.locator(".cause pre").evaluate("log => log.scrollWidth <= log.clientWidth")


def test_timings_and_the_range_to_bisect(page):
    slower, same, alone = page.locator("#timings tbody tr").all_inner_texts()
    assert all(text in slower for text in ("2 ms", "2.5 ms", "+25.0%", "+24.0% to +26.0%", "slower"))
    assert "same" in same
    assert "250 us" in alone
    assert f"{'a' * 12}..{'b' * 12}" in page.inner_text("#baseline")
    page.click("#timings tbody a")
    expect(page.locator("#list .command code")).to_have_text("pytest 'a.toml::fine[n2]'")


def test_search_and_filters_combine_and_survive_a_reload(page):
    matches = page.locator("#matches")
    page.keyboard.press("/")
    page.keyboard.type("N29")
    expect(matches).to_have_text("22 of 704")
    page.click("[data-outcome=passed]")
    expect(matches).to_have_text("11 of 704")
    page.select_option("[name=device]", label="A100 (570)")
    expect(matches).to_have_text("6 of 704")
    page.reload()
    expect(matches).to_have_text("6 of 704")
    expect(page.locator("[name=q]")).to_have_value("N29")
    page.select_option("[name=solver]", "Igemm")
    expect(page.locator("#none")).to_be_visible()
    page.click("#clear")
    expect(matches).to_have_text("704 of 704")
    page.keyboard.type("tail a100")
    expect(page.locator("#list .name")).to_have_text(["edge[n1]"])
    page.fill("[name=q]", "")
    page.select_option("[name=finding]", "arg-count")
    expect(matches).to_have_text("300 of 704")


def test_causes_and_grid_cells_lead_to_their_cases(page):
    page.click("text=List the 300 failures")
    expect(page.locator("#matches")).to_have_text("300 of 704")
    assert page.locator("#list .row").count() == 50
    page.click("#further button")
    assert len(set(page.locator("#list .name").all_inner_texts())) == 100
    page.click("#pins button")
    expect(page.locator("#matches")).to_have_text("704 of 704")
    page.click("#grid >> text=200 passed")
    expect(page.locator("#matches")).to_have_text("200 of 704")
    page.click("#grid a.not-run")
    expect(page.locator("#list .name")).to_have_text(["amd[n1]"])
    page.go_back()
    expect(page.locator("#matches")).to_have_text("200 of 704")


def test_the_keyboard_alone_finds_a_case_and_copies_its_command(page):
    page.keyboard.press("/")
    page.keyboard.type("fine[n398]")
    for _ in range(8):  # Three lists, three outcomes, "Clear filters", the case.
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    button = page.locator("#list [data-copy]")
    expect(button).to_be_visible()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert clipboard(page) == "pytest 'a.toml::fine[n398]'"


def test_copying_needs_no_clipboard_api(page):
    page.evaluate("navigator.clipboard.writeText = undefined")
    page.click(".cause [data-copy]")
    assert clipboard(page) == "pytest 'a.toml::wrw[n0]'"


def test_hundreds_of_causes_are_shown_on_request(show):
    results = tuple(result(f"e{n}", "n", Outcome.FAILED, reason=f"reason {n}") for n in range(260))
    page = show(RunRecord(results=results))
    rows, more = page.locator(".cause"), page.locator("#failures .more")
    assert (rows.count(), more.locator("span").inner_text()) == (50, "210 not shown")
    for shown in (250, 260):
        more.locator("button").click()
        expect(rows).to_have_count(shown)
    expect(more).to_be_hidden()
    assert rows.locator("b").all_inner_texts() == [f"reason {n}" for n in range(260)]


def hostile(kind, **given):
    """With HOSTILE in each of its other texts."""
    return kind(**{**{field.name: HOSTILE for field in fields(kind) if field.type is str}, **given})


def test_every_text_stays_text(show):
    table = Table(columns=(HOSTILE, ""), rows=((HOSTILE, HOSTILE),))
    heat_map = hostile(HeatMap, cells=((1,),))
    findings = (hostile(Finding, code=Code.MISMATCH, table=table, heat_map=heat_map),) * 2
    failed = hostile(Result, outcome=Outcome.FAILED, findings=findings, env={HOSTILE: HOSTILE})
    others = (
        replace(failed, id="b", outcome=Outcome.NOT_RUN, notes=(HOSTILE,), issue="javascript:alert(1)"),
        replace(failed, id="c", issue='https://example.org/"onclick="alert(1)'),
    )
    timing = hostile(TimeChange, pace=TimingVerdict.SLOWER, old_ms=1, new_ms=2, ratio=2, low=2, high=2)
    comparison = hostile(Comparison, threshold=5, timings=(timing,), new_failures=(hostile(Mention),))
    page = show(hostile(RunRecord, results=(failed, *others), errors=(HOSTILE,), comparison=comparison))
    expect(page.locator("#list .row")).to_have_count(3)
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    expect(page.locator("#list .details")).to_have_count(3)
    assert page.locator("img, [onerror], [onclick]").count() == 0
    assert page.locator("a:not([href^='#'])").all_text_contents() == [others[1].issue]
    assert "javascript:alert(1)" in page.inner_text("#list")
    text = page.inner_text("body")
    assert text.count(HOSTILE_SHOWN) == text.count("onerror") > 80
    page.click("#timings a")
    expect(page.locator("#matches")).to_have_text("1 of 3")
    page.select_option("[name=solver]", index=1)
    expect(page.locator("#matches")).to_have_text("1 of 3")


def test_the_policy_admits_nothing_from_elsewhere(browser, tmp_path):
    file = tmp_path / "report.html"
    write_page(file, nightly(), [])
    assert "://" not in file.read_text()
    (tmp_path / "other.js").write_text("document.title = 'loaded'")
    file.write_text(
        f"{file.read_text()}<script src=other.js></script><script>document.title = 'ran'</script>"
    )
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(file.as_uri())
        assert page.title() == "Passed · Kernward"


def test_dark_and_narrow(show):
    page = show(nightly(), color_scheme="dark", viewport={"width": 360, "height": 700})
    expect(page.locator("#list .row")).to_have_count(50)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="light")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert int(dark[4:].split(",")[0]) < 50 < 200 < int(light[4:].split(",")[0])


@pytest.mark.parametrize(
    ("outcomes", "verdict", "reason"),
    [
        ([Outcome.PASSED, Outcome.EXPECTED], "Passed", "No failure in 2 cases"),
        ([Outcome.PASSED, Outcome.NOT_RUN], "Passed", "No failure in 2 cases, but 1 ran nowhere"),
        ([Outcome.CHECKED], "Checked", "No failure in 1 case; contracts only, nothing was launched"),
        ([Outcome.NOT_RUN], "Failed", "every case was skipped, so nothing was tested"),
        ([], "Failed", "no case was selected, so nothing was tested"),
    ],
)
def test_the_verdict_claims_no_more_than_was_done(show, outcomes, verdict, reason):
    results = tuple(result("e", number, outcome) for number, outcome in enumerate(outcomes))
    page = show(RunRecord(results=results, check_only=Outcome.CHECKED in outcomes))
    assert (page.inner_text("h1"), page.inner_text("#reason")) == (verdict, reason)


def test_a_long_output_keeps_both_ends(show):
    page = show(RunRecord(results=(result("e", "n", Outcome.FAILED, output=f"first{'x' * 10**6}last"),)))
    text = page.text_content(".cause samp")
    assert (text[:5], text[-4:]) == ("first", "last")
    assert "[980,009 characters left out]" in text


def test_a_page_that_cannot_be_written_is_an_error(tmp_path):
    with pytest.raises(KernwardError, match=r"missing/report\.html: cannot write"):
        write_page(tmp_path / "missing/report.html", RunRecord(), [])


def test_a_real_run_and_its_copied_command(show, project):
    shutil.copytree(Path(__file__).with_name("planted"), project.root, dirs_exist_ok=True)
    project.env = {"PYTHONPATH": str(project.root), "KERNWARD_PLUGINS": "planted_solvers"}
    assert project.pytest("entries.toml", "--kw-html", "run.html").status == 1
    page = show(project.root / "run.html")
    assert page.locator(".cause .count").all_inner_texts() == ["7 cases", "2 cases"]
    assert "ho_padded" in page.locator("tr.marked").last.inner_text()
    assert page.inner_text(".heat .rows") == "m 0 to 79"
    assert "needs gfx90a" in page.inner_text("#nowhere")
    page.locator(".cause [data-copy]").first.click()
    plugins, _, *words = shlex.split(clipboard(page))
    assert plugins == "KERNWARD_PLUGINS=planted_solvers"
    again = project.pytest(*words)
    assert list(again.outcomes.values()) == ["failed"]
