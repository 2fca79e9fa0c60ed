import json
from importlib import metadata
from pathlib import Path

import pytest

from kernward.cli.main import main

LINE = "conv -n 2 -c 8 -H 5 -W 5 -k 4 -y 3 -x 3"
BROKEN = """
from kernward import Solver, hookimpl

class Broken(Solver):
    name, op = "Broken", "conv"
    def why_not(self, problem):
        return False if problem.direction == "bwd" else None
    def plan(self, request):
        raise ValueError("no tile fits")

@hookimpl
def kernward_solvers():
    return [Broken()]
"""


@pytest.fixture
def solvers(capsys):
    def run(*words, status=0):
        assert main(["solvers", *words]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out)["solvers"] if "--json" in words else printed.out + printed.err

    return run


def test_it_lists_packages_versions_and_kernels(solvers):
    rows = {row["name"]: row for row in solvers("--json")}
    row = rows["Im2colGemm"]
    assert (row["op"], row["package"], row["version"]) == ("conv", "kernward", metadata.version("kernward"))
    assert [kernel["name"] for kernel in row["kernels"]] == ["gemm", "im2col"]
    assert all(Path(file).exists() for kernel in row["kernels"] for file in kernel["files"])
    assert all(row["kernels"] for row in rows.values())
    line = next(line for line in solvers().splitlines() if line.startswith("PointwisePtx"))
    assert " ".join(line.split()[3:]) == f"kernward {row['version']} nvidia, sm_52+ pointwise_fwd"


def test_with_a_line_it_says_why_for_each_direction(solvers):
    rows = {(row["name"], row["direction"]): row for row in solvers("--json", LINE)}
    assert {row["op"] for row in rows.values()} == {"conv"}
    assert rows["Im2colGemm", "fwd"]["applies"]
    assert not rows["Im2colGemm", "wrw"]["applies"]
    assert "forward convolutions only" in rows["Im2colGemm", "wrw"]["reason"]
    assert [kernel["name"] for kernel in rows["Direct", "bwd"]["kernels"]] == ["direct_bwd"]
    assert "no       it needs a 1x1 filter" in solvers(LINE)


def test_switches_in_the_line_and_in_the_shell_are_reasons(solvers, monkeypatch):
    monkeypatch.setenv("MIOPEN_DEBUG_CONV_DIRECT", "0")
    rows = {row["name"]: row for row in solvers("--json", f"MIOPEN_DEBUG_CONV_GEMM=0 {LINE} -F 1")}
    assert "switches the direct family off" in rows["Direct"]["reason"]
    assert "switches the gemm family off" in rows["Im2colGemm"]["reason"]
    assert rows["ImplicitGemm"]["applies"]


def test_a_line_may_be_pasted_or_unquoted(solvers):
    plain = solvers("--json", LINE)
    assert solvers(f"$ ./bin/MIOpenDriver {LINE}", "--json") == solvers(*LINE.split(), "--json") == plain


def test_a_bad_line_is_an_error(solvers):
    assert "--bogus" in solvers(f"{LINE} --bogus", status=2)
    assert "no arguments" in solvers("", status=2)


def test_a_broken_solver_is_named_and_the_others_are_listed(solvers, tmp_path, monkeypatch):
    (tmp_path / "broken_listed.py").write_text(BROKEN)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("KERNWARD_PLUGINS", "broken_listed")
    for words in ([], [LINE]):
        printed = solvers(*words, status=1)
        assert "[solver-error] Broken.plan failed: ValueError: no tile fits" in printed
        assert "broken_listed.py:9" in printed
        assert "direct_fwd" in printed
    assert "Broken.why_not returned False" in printed
