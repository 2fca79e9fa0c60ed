"""The syntax of kernel entries, on a device."""

import pytest

from kernward.model.results import Outcome

ENTRIES = """
[defaults]
stress = false
inputs = "plain"
[defaults.kernel]
source = "kernels.cl"
name = "twice"
reference = "refs.py:twice"
global = ["round_up(n, 8)"]
local = [8]
args = [
  { name = "y", access = "out", shape = ["n"] },
  { name = "x", access = "in", shape = ["n"] },
  { name = "n", value = "n" },
]

[[entry]]
name = "types"
sweep = { n = [9], T = ["float", "int"] }
kernel = { options = "-DT={T}", grid = ["ceil_div(n, 8)"], block = 8 }

[[entry]]
name = "known"
sweep = { n = [4, 5, 7] }
expect = { finding = "unwritten", on = { where = "n < 7" } }
kernel.options = "-DPAIRS"

[[entry]]
name = "vectors"
sweep = { rows = [2] }
inputs = ["plain", "offset"]
expect = { finding = "mismatch", on = { inputs = "offset" } }
[entry.kernel]
name = "scale"
options = "-DSMALL"
reference = "refs.py:scale"
global = ["rows * 3"]
local = [1]
args = [
  { name = "y", access = "out", shape = ["rows", 3] },
  { name = "x", access = "in", shape = ["rows", 3] },
  { name = "a", value = "1 / rows" },
]

[[entry]]
name = "too-large"
sweep = { n = [1] }
kernel.options = "-DT=char"
kernel.args = [{ access = "out", size = 1 }, { access = "in", data = [300] }, { value = 1 }]

[[entry]]
name = "one-short"
sweep = { n = [1] }
kernel.args = [{ access = "out", size = 1 }, { value = 1 }]

[[entry]]
name = "structs"
sweep = { n = [1] }
kernel = { name = "pairs", args = [{ access = "out", size = 1 }] }
"""

CHAIN = """
[[entry]]
name = "{0}"
sweep = {{ n = [5] }}
[[entry.kernel]]
options = "{1}"
args = [
  {{ name = "middle", access = "out", size = "n" }},
  {{ name = "x", access = "in", size = "n" }},
  {{ name = "n", value = "n" }},
]
[[entry.kernel]]
reference = "refs.py:{2}"
args = [{{ name = "y", access = "out", size = 5 }}, {{ same_as = "middle", access = "in" }}, {{ value = 5 }}]
"""

WINDOW = """
[[entry]]
name = "{0}"
sweep = {{ last = [5, 6, 7] }}
[entry.kernel]
name = "window"
reference = "refs.py:{0}"
global = [8, 3]
local = [8, 1]
args = [
  {{ name = "y", access = "out", shape = [3, 8], written = [3, {{ from = 1, to = 6 }}] }},
  {{ name = "x", access = "in", shape = [3, 8] }},
  {{ value = 8 }}, {{ value = 1 }}, {{ value = "last" }},
]
"""


@pytest.fixture(scope="module")
def results(run_entries, files):
    chains = [("chain", "", "four_times"), ("broken", "-DPAIRS", "four_times"), ("middle", "", "both")]
    text = ENTRIES + "".join(CHAIN.format(*one) for one in chains)
    return run_entries(text + WINDOW.format("inner") + WINDOW.format("whole"), files)


@pytest.mark.parametrize(
    "name",
    ["types[n9-float]", "types[n9-int]", "vectors[rows2]", "chain[n5]", "inner[last6]", "whole[last6]"],
)
def test_a_right_kernel_passes_and_is_compared(results, name):
    result = results[name]
    assert (result.outcome, result.verified) == (Outcome.PASSED, True)


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        ("too-large[n1]", "arg-range", "300 does not fit char"),
        ("one-short[n1]", "arg-count", "3"),
        ("structs[n1]", "arg-type", "argument 0 has no type"),
        ("broken[n5]", "unwritten", "of middle were never written"),
        ("middle[n5]", "mismatch", "of middle are wrong"),
        ("inner[last5]", "unwritten", "3 of 24 elements"),
        ("inner[last7]", "out-of-bounds", "3 of 24 elements of y were written outside its `written` part"),
    ],
)
def test_a_fault_is_found(results, name, code, words):
    assert results[name].primary.code == code
    assert words in results[name].primary.message


def test_expect_is_strict_in_each_case_that_it_names(results):
    assert [results[f"known[n{n}]"].outcome for n in (4, 5, 7)] == ["failed", "expected", "failed"]
    assert "there was no finding" in results["known[n4]"].reason
    assert results["vectors[rows2-offset]"].outcome is Outcome.EXPECTED
