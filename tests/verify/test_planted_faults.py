"""Faults that only some inputs show, each beside its right twin, which must pass in every family."""

import json
import sys
from pathlib import Path

import pytest

from kernward.runner.runner import Runner
from kernward.suite.plugins import load_registry

HERE = Path(__file__).parent
ROWS, N = 8, 300
WHOLE, EACH_ROW = f"[{ROWS}, {N}]", f"[{ROWS}]"
LONG = 70_000

# The kernel, the family that must show its fault, y's type and shape, x's type, and further arguments.
KERNELS = [
    ("one_pass_variance", "offset", "float", WHOLE, "float", ""),
    ("wrong_epsilon", "tiny", "float", WHOLE, "float", ""),
    ("no_maximum", "large", "float", EACH_ROW, "float", ""),
    ("maximum_from_zero", "large", "float", EACH_ROW, "float", ""),
    ("last_of_equals", "ties", "int", EACH_ROW, "float", ""),
    ("every_equal_gets_the_gradient", "ties", "float", WHOLE, "float", ""),
    ("halves_away", "ties", "char", WHOLE, "float", ""),
    ("halves_away_in_floats", "ties", "float", WHOLE, "float", ""),
    ("no_saturation", "large", "char", WHOLE, "float", ""),
    ("nan_swallowed", "special", "float", WHOLE, "float", ""),
    ("tanh_overflows", "large", "half", WHOLE, "half", ""),
    ("sums_in_half", "large", "half", EACH_ROW, "half", ""),
    ("narrow_product", "large", "int", EACH_ROW, "int", ""),
    ("rotation", "plain", "float", WHOLE, "float", '{ name = "step", type = "float", value = 0.7 }'),
    ("cosine_distance", "tiny", "float", EACH_ROW, "float", ""),
    ("truncated_fp8", "plain", "fp8_e4m3", WHOLE, "float", ""),
]
WINOGRAD_LINE = "conv -F 1 -n 16 -c 1 -H 5 -W 5 -k 32 -y 3 -x 3 -p 2 -q 2"


def buffer(name, type, shape, more=""):
    access = "out" if name == "y" else "in"
    return f'{{ name = "{name}", type = "{type}*", access = "{access}", shape = {shape}{more} }}'


def twins(kernel, args, inputs="all"):
    return "".join(
        f"""
        [[entry]]
        name = "{name}"
        inputs = "{inputs}"
        [entry.kernel]
        source = "{HERE}/hard/kernels.cl"
        name = "{kernel}"
        options = "{options}"
        global = [{ROWS}]
        reference = "{HERE}/hard/refs.py:{kernel}"
        args = [{", ".join(filter(None, args))}]
        """
        for name, options in (("right", "-DRIGHT"), ("wrong", "-DFAULT"))
    )


def count(value=N):
    return f'{{ name = "n", type = "int", value = {value} }}'


def failures(results, part):
    """The families in which the cases with this in their id fail, each as a mismatch."""
    chosen = {name: result for name, result in results.items() if part in name}
    assert chosen
    for result in chosen.values():
        if result.outcome == "passed":
            assert result.verified
            assert 0 <= result.error_share <= 1
        else:
            assert result.primary.code == "mismatch", result.primary
            assert result.error_share is None or result.error_share > 1
    return {result.family for result in chosen.values() if result.outcome != "passed"}


@pytest.mark.parametrize(
    ("kernel", "family", "y", "shape", "x", "more"), KERNELS, ids=[k[0] for k in KERNELS]
)
def test_a_family_shows_the_fault_and_the_right_twin_passes_all(
    run_entries, kernel, family, y, shape, x, more
):
    args = [buffer("y", y, shape), buffer("x", x, WHOLE), count(), more]
    results = run_entries(twins(kernel, args, f"all,{family}"))
    assert failures(results, "right") == set()
    assert family in failures(results, "wrong")


def test_a_mask_of_bools_reaches_the_reference_as_bools(run_entries):
    args = [
        buffer("y", "float", EACH_ROW),
        buffer("x", "float", WHOLE),
        buffer("keep", "bool", WHOLE),
        count(),
    ]
    results = run_entries(twins("masked_sum", args))
    assert (failures(results, "right"), len(failures(results, "wrong"))) == (set(), 5)


def test_a_range_reaches_its_far_end_in_every_family(run_entries):
    index = buffer("index", "int", EACH_ROW, f', values = {{ min = 0, max = "{LONG} - 1" }}')
    args = [buffer("y", "float", EACH_ROW), buffer("x", "float", [LONG]), index, count()]
    results = run_entries(twins("short_index", args, "plain,large,tiny,offset"))
    assert (failures(results, "right"), len(failures(results, "wrong"))) == (set(), 4)


def test_a_function_makes_the_values(run_entries):
    starts = buffer("starts", "int", [ROWS + 1], f', values = "{HERE}/hard/refs.py:starts"')
    args = [buffer("y", "float", EACH_ROW), buffer("x", "float", [N]), starts, count()]
    results = run_entries(twins("segment_sums", args))
    assert (failures(results, "right"), len(failures(results, "wrong"))) == (set(), 5)


@pytest.fixture(scope="module")
def outside(cpu, run_entries):
    """Runs one line of an operation in every family, with outside.py installed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(HERE)
        patch.setenv("KERNWARD_PLUGINS", "outside")
        with Runner([cpu], load_registry()) as runner:

            def run(line, more=""):
                keys = f'name = "e"\nop = "{line.split()[0]}"\nargs = "{line}"\ninputs = "all"'
                return run_entries(f"[[entry]]\n{keys}\n{more}", runner=runner)

            yield run


def test_an_operation_with_indices(outside):
    results = outside(f"gather {LONG} 8")
    assert failures(results, "-Gather") == set()
    assert len(failures(results, "ShortIndex")) == len(failures(results, "OneUlpOff")) == 5


@pytest.mark.parametrize("n", [2, 3, 300, 4000])
def test_an_operation_that_normalises(outside, n):
    results = outside(f"layer_norm 4 {n}")
    assert failures(results, "TwoPass") == set()
    assert "offset" in failures(results, "OnePass")
    assert "tiny" in failures(results, "WrongEpsilon")


def test_an_operation_with_several_right_results(outside):
    results = outside("argmax 64 30")
    assert failures(results, "LastOfEquals") == set()
    assert "plain" in failures(results, "SkipsTheLast")


@pytest.mark.parametrize("where", ["host", "device"])
def test_a_solver_states_its_own_bound(outside, where):
    solvers = 'solvers = ["Winograd", "WinogradWithNoBound", "WinogradOff"]'
    results = outside(WINOGRAD_LINE, f'{solvers}\nenv = {{ KERNWARD_VERIFY_ON = "{where}" }}')
    right = {name: result for name, result in results.items() if result.solver == "Winograd"}
    assert failures(right, "") == set()
    assert "plain" in failures(results, "WithNoBound")
    assert len(failures(results, "WinogradOff")) == 5


def test_find_and_timing_go_by_the_solvers_bound_and_the_operations_values(project):
    project.env |= {"KERNWARD_PLUGINS": "outside", "PYTHONPATH": str(HERE)}
    for line, right, wrong in (
        (WINOGRAD_LINE, "Winograd", {"WinogradOff", "WinogradWithNoBound"}),
        (f"gather {LONG} 8", "Gather", {"ShortIndex"}),
    ):
        only = ";".join([right, *wrong])
        script = f"""if True:
            import json, kernward
            found = kernward.find({line!r}, device="cpu")
            print(json.dumps([[one.name for one in part] for part in (found.solvers, found.failures)]))
        """
        done = project.run(sys.executable, "-c", script, env={"KERNWARD_FIND_ONLY_SOLVER": only})
        ranked, refused = json.loads(done.out.splitlines()[-1])
        assert (ranked, set(refused)) == ([right], wrong)
    entry = f'name = "e"\nop = "gather"\nargs = "gather {LONG} 8"\nsolvers = ["Gather"]\ntimed = true'
    project.write("regressions/gather.toml", f"[[entry]]\n{entry}")
    assert project.pytest("--kw-inputs=plain,large", "--kw-results=results.json").status == 0
    results = json.loads((project.root / "results.json").read_text())["results"]
    assert [(one["family"], one["error_share"], one["timing"]["ms"] > 0) for one in results] == [
        ("plain", 0, True),
        ("large", 0, True),
    ]


@pytest.mark.gpu
def test_a_gpu_seeds_fits_and_judges_every_family(gpu, registry, run_entries):
    entry = """
        [[entry]]
        name = "e"
        op = "conv"
        args = "conv -n 16 -c 8 -H 56 -W 56 -k 16 -y 3 -x 3"
        dtypes = ["float", "half", "bfloat16", "int8"]
        solvers = ["Direct"]
        inputs = "all"
    """
    with Runner([gpu], registry) as runner:
        assert failures(run_entries(entry, runner=runner), "") == set()
