import os
from pathlib import Path

import pytest
import tomli

from kernward.cli.main import main
from kernward.cli.restating import _COPIED
from kernward.commands.step import observe_command
from kernward.runner.runner import Runner, RunOptions
from kernward.suite.cases import collect
from kernward.suite.entries import KEYS
from kernward.suite.plugins import load_registry

ENTRIES = """\
[defaults]
issue = "https://example.org/7"
op = "conv"

[[entry]]
name = "big"
stage = "nightly"
solvers = ["Tail"]
args = "conv -n 64 -c 256 -H 28 -W 28 -k 2 -y 1 -x 1 -F 1"
expect = { finding = "mismatch" }

[[entry]]
name = "two"
solvers = ["TwoFaults"]
env = { FAST_TILES = 1, IRRELEVANT = "x", MIOPEN_FIND_MODE = "normal" }
args = "conv -n 2 -c 50 -H 2 -W 2 -k 1 -y 1 -x 1 -F 1"

[[entry]]
name = "rare"
solvers = ["Rare"]
args = "conv -n 1 -c 1 -H 1 -W 1 -k 1 -y 1 -x 1 -F 1"

[[entry]]
name = "hang"
solvers = ["Hang"]
timeout = 2
check_only = true
args = "conv -n 1 -c 4 -H 1 -W 1 -k 1 -y 1 -x 1 -F 1"

[[entry]]
name = "wide"
solvers = ["Wide"]
cases = [
  "conv -n 64 -c 9999 -H 9 -W 9 -k 2048 -y 1 -x 1 -F 1",
  "conv -n 1 -c 1 -H 1 -W 1 -k 1 -y 1 -x 1 -F 1",
]

[[entry]]
name = "program"
command = ["sh", "-c", 'test "$NEEDED" || exit 127; test -z "$CAUSE" || exit 3']
env = { NEEDED = 1, CAUSE = 'a "b"', IRRELEVANT = 1 }

[[entry]]
name = "kernel"
[entry.kernel]
source = "one.cl"
name = "one"
global = [1]
args = [{ name = "y", type = "float*", access = "out", size = 1, want = [2.0] }]
"""
WIDE = "wide[n64c9999_9x9_k2048_1x1-float-fwd-Wide]"


FILL = """
kernel void fill(global T* y, global const T* x, int n) {
    for (int i = 0; i < (n > 16 ? n & ~15 : n); i++)
        y[get_global_id(0) * n + i] = x[0];
}
"""
SWEEP = """
[defaults.kernel]
source = "fill.cl"
name = "fill"
options = "-DT={T}"
local = 1

[[entry]]
name = "tail"
sweep = { rows = [3, 2, 1], n = { from = 1, to = 999 }, T = ["int"] }
where = "rows > 1"
stress = false
[[entry.kernel]]
global = ["rows"]
args = [
  { access = "out", shape = ["rows", "n"] }, { name = "x", access = "in", size = 1 }, { value = "n" },
]
[[entry.kernel]]
global = [1]
args = [{ access = "out", size = 1 }, { same_as = "x", access = "in" }, { value = 1 }]
"""


@pytest.fixture
def shrink(project, monkeypatch, capfd):
    """Run the command in a project, and keep what it prints as regressions/small.toml."""
    monkeypatch.chdir(project.root)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("KERNWARD_PLUGINS", "planted_solvers")
    project.write("regressions/all.toml", ENTRIES)
    project.write("regressions/one.cl", "kernel void one(global float* y) { y[0] = 1; }")

    def run(*words, on="--device=cpu"):
        project.write("regressions/small.toml", "")  # As the shell's `>` does.
        status = main(["shrink", *words, on])
        out, err = capfd.readouterr()
        if status:
            assert not out
            return None, err
        project.write("regressions/small.toml", out)
        return tomli.loads(out)["entry"][0], err

    return run


def findings(file, device):
    registry = load_registry()
    with Runner([device], registry, RunOptions(steps=(observe_command,))) as runner:
        return [runner.run(case).primary.code for case in collect(Path(file), registry)]


def test_a_tail_bug_on_a_large_problem_shrinks_to_an_entry_that_fails_under_pytest(shrink, project):
    entry, err = shrink("regressions/all.toml::big[n64c256_28x28_k2_1x1-float-fwd-Tail]")
    assert entry == {
        "name": "big-shrunk",
        "issue": "https://example.org/7",
        "op": "conv",
        "args": "conv -n 1 -c 49 -H 1 -W 1 -k 1 -y 1 -x 1 -F 1",
        "solvers": ["Tail"],
    }
    assert "(99 elements)" in err
    (text,) = project.pytest(
        "regressions/small.toml", env={"PYTHONPATH": str(Path(__file__).parent)}
    ).texts.values()
    assert text.startswith("[mismatch]")


def test_it_keeps_to_its_finding_and_to_the_env_that_matters(shrink, monkeypatch):
    monkeypatch.setenv("KERNWARD_LOG_LEVEL", "1")
    entry, _ = shrink("two")
    assert entry["env"] == {"FAST_TILES": "1"}
    assert entry["args"] in (f"conv -n 1 -c 49 -H {h} -W {3 - h} -k 1 -y 1 -x 1 -F 1" for h in (1, 2))


def test_a_fault_that_needs_rare_data_is_printed_with_a_seed_that_has_it(shrink, cpu):
    for seed in range(1, 30):
        entry, err = shrink(f"KERNWARD_SEED={seed}", "pytest", "rare", "--kw-stage=nightly")
        if entry:
            break
        assert "passes" in err
    assert "KERNWARD_SEED" not in os.environ
    assert findings("regressions/small.toml", cpu) == ["mismatch"]


def test_a_sweeps_case_shrinks_to_its_least_values_and_to_plain_inputs(shrink, project, cpu):
    project.write("regressions/fill.cl", FILL)
    cases = collect(project.write("regressions/sweep.toml", SWEEP), load_registry())
    case = next(one for one in cases[::-1] if one.family != "plain" and one.entry.kernel.swept["n"] % 16)
    entry, err = shrink(f"regressions/sweep.toml::{case.name}", "--kw-inputs=all")
    assert (entry["sweep"], entry["inputs"]) == ({"rows": [2], "n": [17], "T": ["int"]}, "plain")
    assert "still fails: rows = 2, n = 17, T = int, plain inputs" in err
    assert findings("regressions/small.toml", cpu) == ["unwritten"]


def test_a_hang(shrink):
    entry, err = shrink("hang")
    assert "[timeout]" in err
    assert (entry["args"].split()[3:5], entry["timeout"]) == (["-c", "3"], 2)


def test_a_pasted_line_with_limits_gives_an_entry_that_has_them(shrink, cpu):
    entry, _ = shrink(f"reproduce: pytest 'regressions/all.toml::{WIDE}' --kw-check-only --kw-limits=sm_90")
    assert entry["args"] == "conv -n 1 -c 1 -H 1 -W 1 -k 1025 -y 1 -x 1 -F 1"
    assert findings("regressions/small.toml", cpu) == ["geometry"]


def test_a_spent_budget_still_gives_an_entry(shrink):
    entry, err = shrink(WIDE, "--limits=sm_90", "--budget=1e-9")
    assert "-n 64 -c 9999" in entry["args"]
    assert "may shrink further" in err


def test_a_command_loses_env_but_not_what_it_needs_to_get_as_far(shrink, cpu):
    entry, _ = shrink("program")
    assert entry["env"] == {"NEEDED": "1", "CAUSE": 'a "b"'}
    assert findings("regressions/small.toml", cpu) == ["command-failed"]


def test_a_kernel_entry_without_env_has_nothing_to_shrink(shrink, cpu):
    _, err = shrink("FAILED regressions/all.toml::kernel - [mismatch] 1 of 1 elements of y are wrong")
    assert "nothing to shrink: a kernel entry can only lose env" in err
    assert findings("regressions/small.toml", cpu) == ["mismatch"]


def test_a_race_is_shrunk_under_the_sanitizer_and_says_that_it_needs_it(shrink, project, tool):
    tool("oclgrind")
    project.write("regressions/one.cl", "kernel void one(global float* y) { y[0] = get_global_id(0); }")
    racing = ENTRIES.replace("global = [1]", "global = [4]").replace(", want = [2.0]", "")
    project.write("regressions/all.toml", racing)
    _, err = shrink("kernel", on="--sanitize")
    assert "[race]" in err
    assert "# run it with --kw-sanitize" in (project.root / "regressions/small.toml").read_text()


def test_an_entry_keeps_every_key_that_bears_on_its_finding():
    assert KEYS - set(_COPIED) == {
        *("name", "env", "op", "args", "cases", "dtypes", "solvers", "params"),  # Written anew.
        *("kernel", "sweep", "where", "samples", "inputs", "stress"),
        *("stage", "expect", "timed"),
        *("ctest", "gtest", "config", "tests", "split", "batch"),  # A live suite is refused.
    }


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["wide[n1c1_1x1_k1_1x1-float-fwd-Wide]"], "passes on"),
        (["wide"], "names 2 cases"),
        (["wide[n1c1_1x1_k1_1x1-float-fwd-Wid]"], "did you mean 'wide[n1c1_1x1_k1_1x1-float-fwd-Wide]'"),
        (["missing.toml::big"], "there is no file missing.toml"),
        (["test_kit.py::test_conformance[shapes]"], "paste the entry that it prints"),
        ([""], "the case id is empty"),
        (["pytest 'big"], "the pasted line has an unbalanced quote"),
        (["big", "two"], "expected one case id"),
        (["big", "--budget=nan"], "--budget"),
    ],
)
def test_what_cannot_be_shrunk_gets_a_message(shrink, words, message):
    entry, err = shrink(*words)
    assert entry is None
    assert message in err
