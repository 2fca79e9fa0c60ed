"""Every form of argument and of expected value, really launched."""

import numpy as np
import pytest

from kernward import KernwardError
from kernward.child.verify.layouts import poison
from kernward.model.types import SCALARS

SOURCE = """
typedef struct { char tag; double weight; struct { short low; int high; } pair; } record;
__kernel void mixed(__global double* y, float3 v, record r, ulong big) {
    y[0] = v.x + 10 * v.y + 100 * v.z;
    y[1] = r.tag + r.weight + r.pair.low + r.pair.high;
    y[2] = big % 1000;
}
__kernel void scale(__global float* y, __global const float* x, float a) {
    y[get_global_id(0)] = a * x[get_global_id(0)];
}
__kernel void halves(__global half* y, __global const half* x) {
    vstore_half(2 * vload_half(get_global_id(0), x), get_global_id(0), y);
}
__kernel void bytes(__global uchar* y, int count) { for (int i = 0; i < count; i++) y[i] = i; }
__kernel void larger(__global float* y, __global const float* x) {
    y[get_global_id(0)] = fmax(x[get_global_id(0)], x[get_global_id(0) + 1]);
}
__kernel void absolute(__global float* y) { y[get_global_id(0)] = fabs(y[get_global_id(0)]); }
__kernel void count(__global int* y) { y[0] += 1; }
__kernel void far(__global int* y) { y[0] = 1; y[100000] = 1; }
__kernel void above(__global int* y, __global const float* x, float limit) { y[0] = x[0] > limit; }
typedef struct __attribute__((packed)) { char tag; float size; } tight;
__kernel void triple(__global float* y, tight t) { vstore3((float3)(t.tag, t.size, 3), 0, y); }
__kernel void idle(int n) {}
__kernel void longs(__global long* y) { y[0] = 9007199254740993; }
"""
REFERENCES = """
def by_name(a, x): return a * x
def by_position(values, factor): return {"y": factor * values}
def off(x, a): return a * x + 1e-3
def short(x, a): return x[1:]
def with_default(x, a, bias=0, **others): return a * x + bias
def above(x, limit): return x > limit
def undefined(x, a): return x * float("nan")
def raises(x, a): return 1 / 0
"""
TWO = '{ type = "float*", access = "in", data = [1, 2] }'
RANDOM = [
    '{ name = "y", type = "float*", access = "out", size = 4 }',
    '{ name = "x", type = "float*", access = "in", size = 4 }',
    '{ name = "a", type = "float", value = 3 }',
]


@pytest.fixture(scope="module")
def launch(run_entries, tmp_path_factory):
    source = tmp_path_factory.mktemp("kernels") / "k.cl"
    source.write_text(SOURCE)

    def run(name, args, size=1, entry="", kernel=""):
        text = f'[[entry]]\nname = "e"\n{entry}\n[entry.kernel]\nsource = "{source}"\nname = "{name}"\n'
        text += f"global = [{size}]\n{kernel}\nargs = [{', '.join(args)}]"
        return run_entries(text, {"refs.py": REFERENCES})["e"]

    return run


def code(result):
    return result.primary.code if result.primary else result.outcome


def test_vectors_structs_and_wide_integers_arrive_whole(launch):
    head = '{ type = "char", value = 1 }, { type = "double", value = 0.5 }'
    pair = '{ type = "struct", fields = [{ type = "short", value = 20 }, { type = "int", value = 300 }] }'
    result = launch(
        "mixed",
        [
            '{ type = "double*", access = "out", want = [321, 321.5, 807] }',
            '{ type = "float3", value = [1, 2, 3] }',
            f'{{ type = "struct", fields = [{head}, {pair}] }}',
            '{ type = "ulong", value = 9223372036854775807 }',
        ],
    )
    assert (result.outcome, result.verified) == ("passed", True)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("by_name", "passed"),
        ("by_position", "passed"),
        ("with_default", "passed"),
        ("off", "mismatch"),
        ("short", "solver-error"),
        ("raises", "solver-error"),
    ],
)
def test_references(launch, function, expected):
    assert code(launch("scale", RANDOM, 4, kernel=f'reference = "refs.py:{function}"')) == expected


@pytest.mark.parametrize("tolerance", ["0.01", "{ absolute = 0.002 }"])
def test_a_tolerance_widens_the_bound(launch, tolerance):
    assert (
        code(launch("scale", RANDOM, 4, f"tolerance = {tolerance}", 'reference = "refs.py:off"')) == "passed"
    )


@pytest.mark.parametrize(("ulps", "expected"), [(4, "passed"), (5, "mismatch")])
def test_floats_may_be_four_ulp_of_the_largest_value_off(launch, ulps, expected):
    y = f'{{ type = "float*", access = "out", want = [{3 + ulps * 2.0**-17}, 96] }}'
    assert (
        code(launch("scale", [y, '{ type = "float*", access = "in", data = [1, 32] }', RANDOM[2]], 2))
        == expected
    )


@pytest.mark.parametrize(("want", "expected"), [(2**53 + 1, "passed"), (2**53, "mismatch")])
def test_integers_are_exact(launch, want, expected):
    assert code(launch("longs", [f'{{ type = "long*", access = "out", want = [{want}] }}'])) == expected


def test_npy_files_in_any_order_and_type(launch, tmp_path):
    x = np.asfortranarray(np.arange(6.0).reshape(2, 3))
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", (2 * x).astype(">f2"))
    args = [
        f'{{ type = "half*", access = "out", want = "{tmp_path}/y.npy" }}',
        f'{{ type = "half*", access = "in", data = "{tmp_path}/x.npy" }}',
    ]
    assert code(launch("halves", args, 6)) == "passed"


def test_a_kernel_may_work_in_place(launch):
    y = '{ name = "y", type = "float*", access = "inout", data = [1, 2], want = [3, 6] }'
    assert code(launch("scale", [y, '{ same_as = "y", access = "in" }', RANDOM[2]], 2)) == "passed"


def test_an_output_without_a_reference_is_said_to_be_uncompared(launch):
    result = launch("scale", RANDOM, 4)
    assert (result.outcome, result.verified) == ("passed", False)
    assert "y was not compared" in result.notes[0]


def test_a_check_that_cannot_fail_is_no_verification(launch):
    idle = launch("idle", ['{ type = "int", value = 1 }'])
    loose = launch("scale", RANDOM, 4, entry="tolerance = 4", kernel='reference = "refs.py:by_name"')
    assert [(one.outcome, one.verified) for one in (idle, loose)] == [("passed", False)] * 2
    assert "no buffer is an output" in idle.notes[0]
    assert "passes an output of zeros" in loose.notes[0]


@pytest.mark.parametrize(("largest", "noted"), [(1e9, True), (1e3, False)])
def test_values_that_the_largest_one_drowns_are_noted(launch, largest, noted):
    y = f'{{ type = "float*", access = "inout", data = [{largest}, -1, -2], want = [{largest}, 1, 2] }}'
    result = launch("absolute", [y], 3)
    assert result.outcome == "passed"
    assert any("smaller than the error bound" in note for note in result.notes) == noted


def test_a_references_nan_is_not_blamed_on_the_kernel(launch):
    assert (
        "check the reference"
        in launch("scale", RANDOM, 4, kernel='reference = "refs.py:undefined"').primary.hint
    )


def test_a_type_pasted_from_a_signature_is_told_its_spelling(launch):
    with pytest.raises(KernwardError, match=r"without qualifiers, as 'float \*'"):
        launch("absolute", ['{ type = "__global const float * restrict", access = "in", size = 1 }'])


@pytest.mark.parametrize("want", ["", f", want = {list(range(256))}"], ids=["no reference", "want"])
def test_an_integer_that_equals_its_poison_is_not_unwritten(launch, want):
    assert poison(SCALARS["uchar"], 0) < 255
    y = f'{{ type = "uchar*", access = "out", size = 256{want} }}'
    assert code(launch("bytes", [y, '{ type = "int", value = 256 }'])) == "passed"
    short = launch("bytes", [y, '{ type = "int", value = 255 }'])
    assert (code(short), short.primary.message[:8]) == ("unwritten", "1 of 256")


@pytest.mark.parametrize(
    ("name", "args", "size", "expected"),
    [
        ("larger", ['{ type = "float*", access = "out", want = [2, 2] }', TWO], 2, "mismatch"),
        ("larger", ['{ type = "float*", access = "out", size = 2 }', TWO], 2, "mismatch"),
        ("larger", ['{ type = "float*", access = "out", size = 1 }', TWO], 1, "passed"),
        ("absolute", ['{ type = "float*", access = "inout", data = [-1], want = [1] }'], 2, "out-of-bounds"),
        ("count", ['{ type = "int*", access = "out", size = 1 }'], 1, "mismatch"),
        ("far", ['{ type = "int*", access = "out", want = [1] }'], 1, "out-of-bounds"),
        ("idle", ['{ type = "int", value = 1 }'], 1, "passed"),
    ],
)
def test_faults_that_one_narrow_zone_of_nan_would_miss(launch, name, args, size, expected):
    assert code(launch(name, args, size)) == expected


def test_a_packed_struct_and_a_vector_whose_fourth_lane_is_padding(launch):
    fields = '{ type = "char", value = 1 }, { type = "float", value = 2 }'
    args = ['{ type = "float3*", access = "out", want = [1, 2, 3, 0] }']
    assert (
        code(launch("triple", [*args, f'{{ type = "struct", packed = true, fields = [{fields}] }}']))
        == "passed"
    )


def test_a_reference_gets_numbers_as_the_kernel_does(launch):
    args = [
        '{ type = "int*", access = "out", size = 1 }',
        '{ name = "x", type = "float*", access = "in", data = [0.1] }',
        '{ name = "limit", type = "float", value = 0.1 }',
    ]
    assert code(launch("above", args, kernel='reference = "refs.py:above"')) == "passed"


def test_a_references_own_modules_do_not_reach_another_entry(launch, tmp_path):
    codes = []
    for factor in (3, 4):
        folder = tmp_path / str(factor)
        folder.mkdir()
        (folder / "constants.py").write_text(f"FACTOR = {factor}")
        (folder / "refs.py").write_text("from constants import FACTOR\ndef scale(x): return FACTOR * x")
        codes.append(code(launch("scale", RANDOM, 4, kernel=f'reference = "{folder}/refs.py:scale"')))
    assert codes == ["passed", "mismatch"]
