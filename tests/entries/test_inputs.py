"""The `inputs` and `values` keys, and `--kw-inputs`."""

import pytest

from kernward.model.errors import KernwardError
from kernward.model.families import ALL
from kernward.suite.cases import collect

ENTRY = """
[[entry]]
name = "e"
{top}
[entry.kernel]
source = "k.cl"
name = "k"
global = [4]
reference = "refs.py:want"
args = [
  {{ name = "y", type = "int*", access = "out", size = 4{y} }},
  {{ name = "x", type = "int*", access = "in", size = 4{x} }},
]
"""
FILES = {
    "k.cl": """
        kernel void k(global int *y, global const int *x) { y[get_global_id(0)] = x[get_global_id(0)] > 99; }
    """,
    "refs.py": """
        def want(x): return x > 99
        def halves(size): return [0.5] * size
        def huge(): return [2**40] * 4
        def few(rng, shape): return [1, 2]
        def needy(classes): return []
    """,
}


def entry(top="", x="", y=""):
    return ENTRY.format(top=top, x=x and f", {x}", y=y and f", {y}")


@pytest.fixture
def ids(project, registry):
    for name, text in FILES.items():
        project.write(name, text)
    return lambda text, asked=(): [
        one.name for one in collect(project.write("a.toml", text), registry, asked)
    ]


def test_the_family_comes_last_in_an_id_unless_it_is_plain(ids):
    assert ids(entry()) == ["e"]
    assert ids(entry('inputs = ["Special", "plain"]')) == ["e", "e[special]"]
    assert ids(entry(), ALL) == ["e", "e[large]", "e[tiny]", "e[offset]", "e[ties]"]
    gemm = '[[entry]]\nname = "e"\nop = "gemm"\nargs = "-m 1 -n 1 -k 1"\ninputs = "plain,ties"'
    plain, ties = ids(gemm)
    assert ties == f"{plain[:-1]}-ties]"


@pytest.mark.parametrize(
    "parts",
    [
        {"top": 'inputs = "plain"'},
        {"top": 'expect = { finding = "mismatch" }'},
        {"x": "data = [1, 2, 3, 4]"},
        {"y": "want = [0, 0, 0, 0]"},
    ],
    ids=str,
)
def test_the_option_leaves_alone_an_entry_that_is_about_its_own_inputs(ids, parts):
    assert ids(entry(**parts), ALL) == ["e"]


@pytest.mark.parametrize(
    ("parts", "line", "message"),
    [
        ({"top": 'inputs = "larg"'}, 4, "did you mean 'large'"),
        ({"top": "inputs = []"}, 4, "empty list"),
        ({"x": "values = { min = 3, max = 2 }"}, 12, "from 3 to 2 is empty"),
        ({"x": "values = { min = 0, max = 1e10 }"}, 12, "int cannot hold"),
        ({"x": "values = { min = 0.5 }"}, 12, "int cannot hold 0.5"),
        ({"x": 'values = { max = "n - 1" }'}, 12, "not a swept name"),
        ({"x": "values = [1, 2, 3, 4]"}, 12, "expected a range"),
        ({"x": 'values = "labels"'}, 12, "a Python file and a function"),
        ({"x": "data = [1, 2, 3, 4], values = { min = 0 }"}, 12, "beside data"),
        ({"y": "values = { min = 0 }"}, 11, 'on an "out" buffer'),
    ],
)
def test_a_bad_key_is_refused_with_its_line(ids, parts, line, message):
    with pytest.raises(KernwardError, match=message) as error:
        ids(entry(**parts))
    assert f"a.toml:{line}" in str(error.value)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("halves", "holds integers"),
        ("huge", "int cannot hold"),
        ("few", "has the shape"),
        ("needy", "can be given rng, shape"),
        ("absent", "unknown function"),
    ],
)
def test_a_function_that_makes_bad_values_is_named(run_entries, function, message):
    (result,) = run_entries(entry(x=f'values = "refs.py:{function}"'), FILES).values()
    assert f"the values refs.py:{function} failed" in result.primary.message
    assert message in result.primary.message


def test_a_note_says_where_every_wanted_value_is_the_same(run_entries):
    narrow, wide = (
        run_entries(entry(x=f"values = {{ min = 0, max = {most} }}"), FILES)["e"] for most in (9, 199)
    )
    assert (narrow.outcome, wide.outcome, wide.notes) == ("passed", "passed", ())
    assert "every wanted value of y is the same" in narrow.notes[0]
