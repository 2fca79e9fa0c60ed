"""A plan of several launches: the one that is blamed, and the arrays that --kw-dump saves."""

from pathlib import Path

import numpy as np
import pytest

from kernward.runner.dumping import Dump
from kernward.runner.runner import Runner, RunOptions

FILES = {
    "stages.cl": Path(__file__).with_name("stages.cl").read_text(),
    "refs.py": "def want(x):\n    return {'y': 2 * x + 1}\n",
}


def entry(type="float", written=10, shift=0, last=10, term=1, more=""):
    def launch(name, *args):
        return f"""
            [[entry.kernel]]
            source = "stages.cl"
            options = "-DT={type}"
            name = "{name}"
            global = [16]
            reference = "refs.py:want"
            args = [{", ".join(args)}]
        """

    def out(name):
        return f'{{ name = "{name}", access = "out", size = 10 }}'

    def numbers(**values):
        return ", ".join(f'{{ name = "{name}", value = {value} }}' for name, value in values.items())

    x = '{ name = "x", access = "in", size = 10 }'
    return (
        f'[[entry]]\nname = "stages"\n{more}\n'
        + launch("twice", out("t"), x, numbers(n=written))
        + launch("plus", out("u"), '{ same_as = "t", access = "in" }', numbers(n=10, shift=shift, term=term))
        + launch("plus", out("y"), '{ same_as = "u", access = "in" }', numbers(n=last, shift=0, term=0))
    )


@pytest.mark.parametrize("type", ["float", "int"])
@pytest.mark.parametrize(
    ("fault", "kernel", "cause"),
    [
        ({"written": 8}, "twice", "launch 1 of 3, twice, leaves 2 elements of t unwritten, which plus then"),
        ({"shift": 1}, "plus", "launch 2 of 3, plus, reads outside t"),
        ({"written": 11}, "twice", "past the end of t: launch 1 of 3, twice, is the first"),
    ],
)
def test_the_first_launch_that_went_wrong_is_named(run_entries, type, fault, kernel, cause):
    findings = run_entries(entry(type, **fault), FILES)["stages"].findings
    assert {one.kernel for one in findings if cause in one.message} == {kernel}, findings


def test_no_launch_is_named_where_poison_shows_nothing(run_entries):
    assert run_entries(entry(), FILES)["stages"].outcome == "passed"
    finding = run_entries(entry(term=2), FILES)["stages"].primary
    assert finding.code == "mismatch"
    assert "launch" not in finding.message


@pytest.fixture
def dumped(run_entries, cpu, registry, tmp_path):
    def run(text):
        with Runner([cpu], registry, RunOptions(steps=(Dump(tmp_path),))) as runner:
            result = run_entries(text, FILES, runner)["stages"]
        return result, {file.stem: np.load(file) for file in tmp_path.glob("stages-*/*.npy")}

    return run


def test_a_dump_has_inputs_got_want_and_each_launchs_memory(dumped, tmp_path):
    result, arrays = dumped(entry(term=3))
    assert f"its arrays are in {next(tmp_path.iterdir())}" in result.notes
    assert {"x", "y.want", "y.got", "t.after-1", "u.after-2", "y.after-3"} <= set(arrays)
    assert np.array_equal(arrays["t.after-1"], 2 * arrays["x"])
    assert np.array_equal(arrays["y.got"], 2 * arrays["x"] + 3)
    assert np.allclose(arrays["y.want"], 2 * arrays["x"] + 1, atol=1e-6)


def test_a_crash_leaves_inputs_and_wanted_values(dumped):
    result, arrays = dumped(entry(shift=2**30))
    assert (result.primary.code, set(arrays)) == ("crash", {"x", "y.want"})


def test_only_a_failure_is_dumped(dumped):
    result, arrays = dumped(entry(term=3, more='expect = { finding = "mismatch" }'))
    assert (result.outcome, arrays) == ("expected", {})


def test_a_file_is_no_folder_to_dump_in(project):
    project.write("regressions/a.toml", '[[entry]]\nname = "a"\nop = "gemm"\nargs = "-m 2 -n 2 -k 2"')
    done = project.pytest("--kw-dump", "regressions/a.toml/arrays")
    assert done.status == pytest.ExitCode.USAGE_ERROR
    assert "a file is in its way" in done.out
