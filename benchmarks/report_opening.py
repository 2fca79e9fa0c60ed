"""Time the opening of reports of 50,000 cases in headless Chromium. The results are made up.

A page counts as open once its list of cases has been painted, which is the last thing that it does.

Run: python benchmarks/report_opening.py
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from kernward.model.findings import Code, Finding, HeatMap, Table
from kernward.model.results import Comparison, Outcome, Result, RunRecord, TimeChange, TimingVerdict
from kernward.reports.page import write_page
from kernward.reports.run_status import problems

CASES = 50_000
RUNS = 5
TARGET_SECONDS = 2.0
SCENARIOS = {
    "all pass": (0, 1),
    "5,000 fail, 12 causes": (5_000, 12),
    "5,000 fail, 5,000 causes": (5_000, 5_000),
}
DEVICES = (("NVIDIA H100", "580.65"), ("NVIDIA A100", "570.86"), ("gfx90a", "3614.0"), ("gfx942", "3635.0"))
FLAGS = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")
PAINTED = """async () => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector("#list .row")) await frame();
    await frame();
    await frame();
    return performance.now() / 1000;
}"""


def passing(number: int, rng: random.Random) -> Result:
    n, c, k, side = (rng.randrange(1, 512) for _ in range(4))
    entry, solver = f"network-{number // 50}", rng.choice(("Direct", "ImplicitGemm", "Im2colGemm"))
    name = f"{entry}[n{n}c{c}_{side}x{side}_k{k}_3x3-float-fwd-{solver}]"
    id = f"regressions/models_{number // 2000}.toml::{name}"
    device, driver = rng.choice(DEVICES)
    return Result(
        id=id,
        outcome=Outcome.PASSED,
        entry=entry,
        device=device,
        driver=driver,
        solver=solver,
        problem=f"conv -n {n} -c {c} -H {side} -W {side} -k {k} -y 3 -x 3 -F 1",
        verified=True,
        seconds=rng.random(),
        reproduce=f"pytest '{id}'",
    )


def finding(cause: int, rng: random.Random) -> Finding:
    """In turn a table of 21 arguments, and a heat map of the largest size that is all noise."""
    kernel = f"igemm_{cause}"
    if cause % 2:
        rows = tuple(
            (str(at), f"int a{at}", f"a{at} = {rng.randrange(999)}", "not declared" * (at > 18))
            for at in range(21)
        )
        message = f"{kernel} declares 19 arguments, the launch passes 21"
        table = Table(columns=("#", "declared", "passed", ""), rows=rows)
        return Finding(code=Code.ARG_COUNT, message=message, kernel=kernel, subject="group", table=table)
    cells = tuple(tuple(rng.choices((0, 0.1, 0.3, 0.5, 0.8, 1), k=48)) for _ in range(16))
    return Finding(
        code=Code.MISMATCH,
        message=f"{rng.randrange(9999)} of 802816 elements of y are wrong, scattered",
        kernel=kernel,
        subject="y",
        heat_map=HeatMap(rows="k 0 to 63", columns="w 0 to 55", cells=cells),
    )


def time_change(result: Result, rng: random.Random) -> TimeChange:
    ratio, ms = rng.gauss(1, 0.02), rng.random()
    return TimeChange(
        id=result.id,
        device=result.device,
        driver=result.driver,
        old_device=result.device,
        old_driver=result.driver,
        pace=TimingVerdict.SAME if abs(ratio - 1) < 0.04 else TimingVerdict.UNCLEAR,
        old_ms=ms,
        new_ms=ms * ratio,
        ratio=ratio,
        low=ratio - 0.01,
        high=ratio + 0.01,
    )


def nightly(failures: int, causes: int) -> RunRecord:
    rng = random.Random(0)
    results = [passing(number, rng) for number in range(CASES)]
    for count, at in enumerate(rng.sample(range(CASES), failures)):
        results[at] = replace(results[at], outcome=Outcome.FAILED, findings=(finding(count % causes, rng),))
    timings = tuple(time_change(result, rng) for result in results[::10])
    comparison = Comparison(threshold=5, compared=CASES, timings=timings)
    return RunRecord(stage="nightly", results=tuple(results), comparison=comparison)


def open_and_search(browser: Browser, file: Path) -> tuple[float, float]:
    """Seconds from the start of navigation, and for the first search, in a context with an empty cache."""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(file.as_uri())
        opened = page.evaluate(PAINTED)
        assert page.inner_text("#matches") == f"{CASES:,} of {CASES:,}"
        started = time.perf_counter()
        page.fill("[name=q]", "network-999[")
        assert page.inner_text("#matches") == f"50 of {CASES:,}"
        return opened, time.perf_counter() - started


def main() -> int:
    if not (chromium := shutil.which("chromium")):
        sys.exit("chromium is not on PATH")
    medians = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        file = Path(folder, "report.html")
        for name, shape in SCENARIOS.items():
            record, started = nightly(*shape), time.process_time()
            write_page(file, record, problems(record, False))
            written = time.process_time() - started
            opening, searching = zip(*(open_and_search(browser, file) for _ in range(RUNS)), strict=True)
            medians.append(statistics.median(opening))
            print(
                f"{name}: opens in {medians[-1]:.2f} s (median of {RUNS}, worst {max(opening):.2f}), "
                f"first search {statistics.median(searching):.2f} s, "
                f"{file.stat().st_size / 1e6:.1f} MB, written in {written:.1f} s of CPU"
            )
    print(f"target: {TARGET_SECONDS} s")
    return int(max(medians) >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
