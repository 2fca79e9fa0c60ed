"""Which cases a sweep gets, what they are called, and how a bad sweep is refused."""

import itertools
from collections import Counter

import pytest

from kernward import KernwardError
from kernward.model.families import Family
from kernward.suite.cases import collect

ENTRY = """\
[[entry]]
name = "e"
{keys}
[entry.kernel]
source = "k.cl"
name = "k"
{kernel}
args = [{{ type = "float*", access = "inout", size = {size} }}]
"""


@pytest.fixture
def cases(project, registry):
    project.write("k.cl", "")

    def load(keys, kernel="global = [1]", size=1, before="", families=()):
        text = before + ENTRY.format(keys=keys, kernel=kernel, size=size)
        return collect(project.write("e.toml", text), registry, families)

    return load


def values(cases, *names):
    swept = (case.entry.kernel.swept for case in cases)
    return [one[names[0]] if len(names) == 1 else tuple(map(one.get, names)) for one in swept]


def test_the_ids_of_a_sweep_never_change(cases):
    """Baselines, recorded durations and the workers of a fleet all go by them."""
    chosen = cases(
        'sweep = { rows = [1, 3], n = { from = 4, to = 4096, step = 4 }, T = ["float", "half"] }\nsamples = 6'
    )
    assert [case.name for case in chosen] == [
        "e[rows1-n68-float]",
        "e[rows1-n2084-float-large]",
        "e[rows1-n4096-half-tiny]",
        "e[rows3-n4-float-offset]",
        "e[rows3-n60-half-ties]",
        "e[rows3-n64-half]",
    ]
    assert all(case.entry.stress for case in chosen)


def test_a_range_gives_its_ends_and_awkward_values_in_every_family(cases):
    chosen = cases("sweep = { n = { from = 1, to = 1000 } }", "global = [50]\nlocal = [50]")
    sizes = set(values(chosen, "n"))
    assert len(sizes) == 32
    assert {1, 1000} <= sizes
    assert sum({power - 1, power, power + 1} <= sizes for power in (8, 16, 32, 64, 128, 256, 512)) >= 2
    assert sizes & {48, 96, 192, 384, 768}
    assert any(n > 130 and all(n % factor for factor in range(2, n)) for n in sizes)
    assert any({multiple - 1, multiple + 1} <= sizes for multiple in range(50, 1000, 50))
    assert sorted(Counter(case.family for case in chosen).values()) == [6, 6, 6, 7, 7]


def test_a_step_is_kept_to_and_a_huge_range_is_no_trouble(cases):
    sizes = values(cases(f"sweep = {{ n = {{ from = -3, to = {2**59}, step = 8 }} }}"), "n")
    assert (sizes[0], sizes[-1], {n % 8 for n in sizes}) == (-3, 2**59 - 3, {5})


def test_every_pair_of_listed_values_is_covered(cases):
    chosen = cases(
        'sweep = { a = [1, 2, 3, 4], b = [1, 2, 3, 4], c = [0.5, 1.5, 2.5], d = ["x", "y"] }\nsamples = 20'
    )
    for names, count in zip(itertools.combinations("abcd", 2), (16, 12, 8, 12, 8, 6), strict=True):
        assert len(set(values(chosen, *names))) == count


def test_like_parameters_get_different_values(cases):
    chosen = cases("sweep = { m = { from = 1, to = 99 }, n = { from = 1, to = 99 } }")
    assert all(m != n for m, n in values(chosen, "m", "n"))
    assert all({1, 99} <= set(values(chosen, name)) for name in "mn")


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("m * n <= 300", 32),
        ("m == 3 * n + 1", 32),
        ("m % 77 == 0 and not 19 < n < 500", 32),
        ("m * n == 249001", 1),
    ],
)
def test_where_is_met_even_where_no_awkward_value_meets_it(cases, where, count):
    chosen = cases(
        f'sweep = {{ m = {{ from = 60, to = 499 }}, n = {{ from = 1, to = 499 }} }}\nwhere = "{where}"'
    )
    pairs = set(values(chosen, "m", "n"))
    assert len(pairs) == count
    assert all(eval(where, {"m": m, "n": n}) for m, n in pairs)


def test_few_values_are_run_in_each_family_that_is_asked_for(cases):
    keys = """sweep = { T = ["unsigned int", "", "a/b", "a b"], on = [true] }\nwhere = "T != 'a b'" """
    assert [case.name for case in cases(keys, families=[Family.PLAIN])] == [
        "e[unsigned_int-on1]",
        "e[T~2-on1]",
        "e[a_b~3-on1]",
    ]
    assert len(cases(keys)) == 15
    assert len(cases(f"{keys}\ncheck_only = true")) == 3


def test_values_reach_the_launch_and_defaults_merge(cases):
    (case,) = cases(
        'sweep = { n = [10], T = ["half"] }\ninputs = "plain"\ntolerance = "n / 100"',
        'grid = ["ceil_div(n, 4)"]\nshared = "4 * n"',
        '"round_up(n, 4)"',
        "[defaults.kernel]\nname = 'x'\nglobal = [1]\nlocal = [4]\noptions = ['-DT={T}', '-DA={1,{n}}']\n",
    )
    (launch,) = case.entry.kernel.launches
    assert (launch.kernel.name, launch.kernel.flags) == ("k", ("-DT=half", "-DA={1,10}"))
    assert (launch.global_size, launch.local_size, launch.shared) == ((12,), (4,), 40)
    assert (case.entry.kernel.tensors[0].shape, case.entry.tolerance.relative) == ((12,), 0.1)


N = "sweep = { n = { from = 0, to = 9 } }"


@pytest.mark.parametrize(
    ("keys", "kernel", "line", "message"),
    [
        ("sweep = { n = { from = 9, to = 1 } }", "", 3, "the range from 9 to 1 is empty"),
        ("sweep = { n = { from = 1, to = 9, step = 0 } }", "", 3, "1 or more"),
        ("sweep = { n = { from = 0.5, to = 9 } }", "", 3, "a whole number"),
        ("sweep = { n = { from = 1, to = 1e30 } }", "", 3, "within 2^60"),
        ("sweep = { n = [] }", "", 3, "lists 0 values"),
        ("sweep = { n = [[1]] }", "", 3, "a number, a boolean or a string"),
        ("sweep = { lambda = [1] }", "", 3, "no Python keyword"),
        ("sweep = {}", "", 3, "names with their values"),
        (f"sweep = {{ {', '.join(f'n{i} = 1' for i in range(17))} }}", "", 3, "at most 16 names"),
        ("sweep = { n = [1, 2, 3] }\nsamples = 2", "", 4, "each of the 3 values of n; raise samples"),
        (f"{N}\nsamples = 1001", "", 4, "at most 1,000"),
        (f'{N}\nwhere = "n > 9"', "", 4, "no combination of the swept values meets 'n > 9'"),
        ('sweep = { n = { from = 1, to = 1e12 } }\nwhere = "n < 0"', "", 4, "none of 200,000 combinations"),
        (f'{N}\nwhere = "n % 2"', "", 4, "expected a comparison"),
        (f'{N}\nwhere = "n >= 0 or m > 1"', "", 4, "unknown swept name 'm'"),
        (f'{N}\nwhere = "9 % n == 0"', "", 4, "it divides by zero (with n = 0)"),
        (f'{N}\nexpect = {{ finding = "race", on = {{ where = "n > 9" }} }}', "", 4, "holds for none"),
        ('where = "n > 1"', "", 3, "the entry has no sweep"),
        ("", 'local = ["n"]', 8, "the entry has no sweep"),
        (N, 'local = ["n +"]', 8, "in the expression 'n +': invalid syntax"),
        (N, 'local = ["n / 2"]', 8, "write // or ceil_div"),
        (N, 'local = ["9 ** 9 ** 9"]', 8, "is not made of integers"),
        (N, """local = ["__import__('os')"]""", 8, "is not made of integers"),
        (N, f'local = ["{"n + " * 300}1"]', 8, "at most 1,000 characters"),
        ('sweep = { T = ["half"] }', 'local = ["T * 9"]', 8, "T is the word 'half'"),
        (N, 'options = "-DN={m}"', 8, "unknown swept name 'm'"),
        ("sweep = { n = [1000000000] }", f'local = ["{"n*" * 490}n"]', 8, "hundreds of digits"),
        (N, "grid = [1]", 8, "grid stands for global"),
    ],
)
def test_a_bad_sweep_is_refused_on_its_line(cases, keys, kernel, line, message):
    with pytest.raises(KernwardError) as caught:
        cases(keys, f"global = [1]\n{kernel}")
    assert f"e.toml:{line}: entry 'e': " in str(caught.value)
    assert message in str(caught.value)


def test_a_value_that_empties_a_buffer_is_named(cases):
    with pytest.raises(KernwardError, match=r"e.toml:8: .*found '5 - n', which is 0 \(with n = 5\)"):
        cases(N, size='"5 - n"')


def test_a_bad_default_is_reported_where_it_stands(cases):
    with pytest.raises(KernwardError, match=r"e.toml:2: \[defaults\]: local: .*unknown swept name 'm'"):
        cases(N, before='[defaults.kernel]\nlocal = ["m"]\n')


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ('name = "y", size = 1', 'name = "y", size = 1', 'write same_as = "y"'),
        ('same_as = "y"', 'name = "y", size = 1', "a buffer of a later launch"),
        ("size = 4, written = [5]", "size = 1", "0 to 4 is outside an axis of 4"),
        ("size = 4, written = [1, 1]", "size = 1", "written has 2 axes"),
        ("size = 4, shape = [2, 3]", "size = 1", "shape has 6 elements, size gives 4"),
    ],
)
def test_buffers_that_do_not_add_up_are_refused(project, registry, first, second, message):
    project.write("k.cl", "")
    launches = (f'[[entry.kernel]]\nargs = [{{ access = "out", {arg} }}]\n' for arg in (first, second))
    text = '[defaults.kernel]\nsource = "k.cl"\nname = "k"\nglobal = 1\n[[entry]]\nname = "e"\n'
    with pytest.raises(KernwardError, match=message):
        collect(project.write("e.toml", text + "".join(launches)), registry)
