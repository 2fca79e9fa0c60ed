import itertools
import math
import re
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from kernward import ProblemError
from kernward_solvers.conv import reference, sampled
from kernward_solvers.conv.operation import Conv

CONV = Conv()
SIZES = (1, 2, 3, 7, 15, 16, 17, 63, 65, 129)
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def parse(line):
    return CONV.parse(line.split(), None)[0]


@st.composite
def problems(draw):
    def number(least, most):
        return draw(st.integers(least, most))

    rank, groups, transposed = number(2, 3), number(1, 3), draw(st.booleans())
    words = [draw(st.sampled_from(["conv", "convfp16", "convbfp16"])), f"-_ {rank} -F {2 ** number(0, 2)}"]
    words.append(f"-n {number(1, 2)} -g {groups} -c {groups * number(1, 3)} -k {groups * number(1, 2)}")
    ranges = {"!HW": (1, 9 - 2 * rank), "@yx": (1, 3), "$pq": (0, 2), "#uv": (1, 3)}
    ranges |= {"^lj": (1, number(1, 2)), "%YX": (0, 2 * transposed)}
    words += [f"-{flag} {number(*bounds)}" for flags, bounds in ranges.items() for flag in flags]
    words.append(
        "-m trans" if transposed else draw(st.sampled_from(["", "-z same", "--pmode same", "-z valid"]))
    )
    layouts = st.sampled_from(["NCHW", "NHWC"] if rank == 2 else ["NCDHW", "NDHWC"])
    words += [f"-{flag} {draw(layouts)}" for flag in "IfO"]
    try:
        return parse(" ".join(words))
    except ProblemError:
        return assume(False)


def brute_force(p, inputs):
    """One product at a time, addressing each tensor by the names of its axes."""
    *read, written = p.tensors()
    result, c_each, k_each = np.zeros(written.shape), p.c // p.groups, p.k // p.groups
    near, far = (p.image, p.output) if p.transposed else (p.output, p.image)
    for here, tap in itertools.product(np.ndindex(near), np.ndindex(p.filter)):
        there = [here[a] * p.strides[a] - p.pads[a] + tap[a] * p.dilations[a] for a in range(p.rank)]
        if not all(0 <= at < size for at, size in zip(there, far, strict=True)):
            continue
        pixel, output = (here, there) if p.transposed else (there, here)
        for n, group, c, k in np.ndindex(p.n, p.groups, c_each, k_each):
            all_c, all_k = group * c_each + c, group * k_each + k
            channels = {"c": all_c, "k": k} if p.transposed else {"c": c, "k": all_k}
            at = {
                "x": {"n": n, "c": all_c, **dict(zip("whd", reversed(pixel), strict=False))},
                "y": {"n": n, "k": all_k, **dict(zip("whd", reversed(output), strict=False))},
                "w": {**channels, **dict(zip("xyz", reversed(tap), strict=False))},
            }
            a, b, out = (tuple(at[t.name[-1]][axis] for axis in t.axes) for t in (*read, written))
            result[out] += inputs[read[0].name][a] * inputs[read[1].name][b]
    return written.name, result


@seeded
@given(problem=problems(), room=st.sampled_from([7, 100, 1 << 20]))
def test_references_match_brute_force_however_they_cut_the_work(problem, room, draw_inputs, watched):
    inputs = draw_inputs(problem.tensors())
    name, want = brute_force(problem, inputs)
    _, magnitude = brute_force(problem, {name: abs(array) for name, array in inputs.items()})
    positions = np.random.default_rng(0).integers(want.size, size=(2, 6))
    samplers, takes = watched(inputs)
    with (
        mock.patch.object(reference, "COLUMN_ELEMENTS", room),
        mock.patch.object(sampled, "TAKE_ELEMENTS", room),
    ):
        np.testing.assert_allclose(CONV.reference(problem, inputs)[name], want, atol=1e-12, strict=True)
        np.testing.assert_allclose(CONV.magnitude(problem, inputs)[name], magnitude, atol=1e-12, strict=True)
        at = CONV.reference_at(problem, samplers, name, positions)
    np.testing.assert_allclose(at, want.take(positions), atol=1e-12, strict=True)
    assert max(takes) <= room


@seeded
@given(problem=problems())
def test_the_backward_directions_are_adjoints_of_the_forward_one(problem, draw_inputs):
    fwd, bwd, wrw = (replace(problem, direction=direction) for direction in ("fwd", "bwd", "wrw"))
    x, w = draw_inputs(fwd.tensors()).values()
    dy = draw_inputs(bwd.tensors(), seed=1)["dy"]
    forward = np.vdot(CONV.reference(fwd, {"x": x, "w": w})["y"], dy)
    assert np.vdot(CONV.reference(bwd, {"dy": dy, "w": w})["dx"], x) == pytest.approx(forward, abs=1e-10)
    assert np.vdot(CONV.reference(wrw, {"x": x, "dy": dy})["dw"], w) == pytest.approx(forward, abs=1e-10)


@seeded
@given(problems())
def test_format_round_trips(problem):
    assert CONV.parse(CONV.format(problem).split(), None) == [problem]


def test_neighbouring_problems_have_their_own_labels_and_keys():
    choices = [
        ("-F 1", "-F 2", "-F 4"),
        ("", "-m trans", "-m trans -Y 1", "--pmode same", "-g 2"),
        ("", "-p 1", "-p 1 -q 1", "-u 2", "-l 2", "-y 1 -x 1"),
        ("", "-I NHWC", "-O NHWC", "-f NHWC", "-I NHWC -f NHWC -O NHWC", "-_ 3 -! 1 -@ 1"),
    ]
    found = {parse("-n 1 -c 2 -k 2 -H 4 -W 4 -y 2 -x 2 " + " ".join(c)) for c in itertools.product(*choices)}
    assert len({CONV.key(problem) for problem in found}) == len(found) > 400
    assert len({(CONV.label(problem), problem.direction) for problem in found}) == len(found)
    assert all(re.fullmatch(r"[A-Za-z0-9_.]+", CONV.label(problem)) for problem in found)


@pytest.mark.parametrize(
    ("line", "label", "key"),
    [
        (
            "conv -n 16 -c 64 -H 56 -W 56 -k 64 -y 1 -x 1 -F 1",
            "n16c64_56x56_k64_1x1",
            "64-56-56-1x1-64-56-56-16-0x0-1x1-1x1-0-NCHW-FP32-F",
        ),
        (
            "convfp16 -n 1 -c 256 -H 12 -W 12 -k 1 -u 2 -v 2 -F 4",
            "n1c256_12x12_k1_3x3_s2",
            "1-5-5-3x3-256-12-12-1-0x0-2x2-1x1-0-NCHW-FP16-W",
        ),
        (
            "convbfp16 -n 2 -c 4 -H 8 -W 8 -k 6 -p 1 -g 2 -I NHWC -F 2",
            "n2c4_8x8_k6_3x3_p1x0_g2_nhwc.nchw.nchw",
            "6-8-6-3x3-4-8-8-2-1x0-1x1-1x1-0-NCHW-NCHW-NHWC-BF16-B_g2",
        ),
        (
            "conv -n 2 -c 4 -H 8 -W 8 -k 6 -u 2 -v 2 -Y 1 -X 1 -m trans -F 1",
            "n2c4_8x8_k6_3x3_s2_op1_trans",
            "4-8-8-3x3-6-18-18-2-0x0-2x2-1x1-0-NCHW-FP32-B_trans",
        ),
        (
            "convint8 -_ 3 -n 2 -c 4 -! 5 -H 8 -W 8 -k 6 -@ 2 --pmode same",
            "n2c4_5x8x8_k6_2x3x3_same",
            "4-5-8-8-2x3x3-6-5-8-8-2-0x1x1-1x1x1-1x1x1-0-NCDHW-INT8INT8INT32-F",
        ),
    ],
)
def test_labels_and_keys(line, label, key):
    assert (CONV.label(parse(line)), CONV.key(parse(line))) == (label, key)


def test_tensors_are_in_memory_order_and_int8_sums_into_int32():
    tensors = CONV.tensors(parse("convint8 -n 2 -c 6 -H 9 -W 8 -k 4 -y 3 -x 1 -g 2 -I NHWC -f NHWC"))
    assert [(t.name, "".join(t.axes), t.shape, t.element.numpy, t.access) for t in tensors] == [
        ("x", "nhwc", (2, 9, 8, 6), "int8", "in"),
        ("w", "kyxc", (4, 3, 1, 3), "int8", "in"),
        ("y", "nkhw", (2, 4, 7, 8), "int32", "out"),
    ]


@pytest.mark.parametrize("mode", ["conv", "trans"])
def test_cost_is_twice_the_products(mode):
    problem = parse(f"-n 2 -c 6 -H 9 -W 8 -k 4 -u 2 -g 2 -m {mode}")
    ones = {tensor.name: np.ones(tensor.shape) for tensor in problem.tensors()[:2]}
    assert CONV.cost(problem) == 2 * CONV.reference(problem, ones)["y"].sum()


@pytest.mark.parametrize("seed", range(5))
def test_edge_cases_are_valid_small_and_varied(seed):
    cases = CONV.edge_cases(seed, SIZES)
    assert cases == CONV.edge_cases(seed, SIZES) != CONV.edge_cases(seed + 1, SIZES)
    assert all(parse(CONV.format(problem)) == problem for problem in cases)
    assert max(map(CONV.cost, cases)) < 1e8
    kinds = {(problem.dtype, problem.direction) for problem in cases}
    assert len(kinds) == 10
    for kind in kinds:
        labels = " ".join(CONV.label(p) for p in cases if (p.dtype, p.direction) == kind)
        for feature in ("n1c1_1x1_k1_1x1", r"_p\dx", r"_s\dx", r"_d\dx", "_g", "_trans", "_nhwc", "_ndhwc"):
            assert re.search(feature, labels)


@seeded
@given(problems())
def test_smaller_problems_are_valid_and_never_lead_back(problem):
    for candidate in CONV.smaller(problem):
        assert parse(CONV.format(candidate)) == candidate != problem
        assert (candidate.dtype, candidate.direction) == (problem.dtype, problem.direction)
    assert all(problem not in CONV.smaller(step) for step in itertools.islice(CONV.smaller(problem), 2))


@pytest.mark.parametrize(
    ("fails", "label"),
    [
        (lambda p: True, "n1c1_1x1_k1_1x1"),
        (lambda p: p.c > 16 and p.pads[1] > 0, "n1c17_1x1_k1_1x1_p0x1"),
        (lambda p: p.groups > 1 and math.prod(p.filter) > 1, "n1c2_1x1_k2_1x2_p0x1_g2"),
    ],
)
def test_greedy_shrinking_is_quick(fails, label):
    problem, tries = parse("-n 64 -c 256 -H 28 -W 28 -k 128 -p 1 -q 1 -u 2 -v 2 -g 4 -I NHWC"), []
    while step := next((p for p in CONV.smaller(problem) if tries.append(p) or fails(p)), None):
        problem = step
    assert CONV.label(problem) == label
    assert len(tries) < 150


def test_solvers_that_skip_the_padding_and_those_that_multiply_by_it_pass_special_inputs(run_entries):
    results = run_entries("""
        [[entry]]
        name = "special"
        op = "conv"
        inputs = "special"
        args = "-n 4 -c 2 -H 7 -W 6 -k 6"
        cases = ["-y 3 -x 3 -p 1 -q 1", "-y 2 -x 3 -u 2 -v 2 -F 2", "-y 1 -x 1 -F 1"]
    """)
    ran = {name: one for name, one in results.items() if one.launches}
    assert len({one.solver for one in ran.values()}) >= 3
    assert [name for name, one in ran.items() if one.outcome != "passed"] == []
