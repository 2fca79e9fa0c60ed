import re
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kernward import ProblemError
from kernward_solvers.gemm import reference
from kernward_solvers.gemm.operation import Gemm
from kernward_solvers.gemm.problem import GemmProblem

GEMM = Gemm()
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def parse(line, dtype=None):
    (problem,) = GEMM.parse(line.split(), dtype)
    return problem


@st.composite
def problems(draw):
    words = [draw(st.sampled_from(["gemm", "gemmfp16", "gemmbfp16"]))]
    words += [f"-{flag} {draw(st.integers(1, 4))}" for flag in "mnkb"]
    words += [f"-{flag} {draw(st.integers(0, 1))}" for flag in "uvC"]
    words += [f"--ld{name} {draw(st.integers(4, 6))}" for name in "abc" if draw(st.booleans())]
    words += [f"-{flag} {draw(st.sampled_from([0, 1, -1, 0.1, -2.5, 1e-7, 1e20]))}" for flag in "AB"]
    return parse(" ".join(words))


@pytest.mark.parametrize(
    "line",
    [
        "gemmfp16 -m 2 -n 3 -k 4 -u 1 -v 0 -A -0.5 -B 2 -b 5 --ldc 8 -F 1 -C 0 -i 1 -t 1",
        "--half gemm --m=2 --n 3 --k 4 --trans-a --alpha -.5 --beta 2.0 --batch 5 --ldc 8 --verbose",
        "./MIOpenDriver GEMMFP16 --a_h 2 --b_w 3 --a_w 4 --transA 1 -A -5e-1 -B 2 --batch_count 5 --ldc 8",
        "gemmfp16 --isColMajor 1 -m 3 -n 2 -k 4 --transB 1 --lda 3 --ldb 2 --ldc 8 -A -0.5 -B 2 -b 5",
    ],
)
def test_spellings_of_one_problem(line):
    problem = parse(line)
    assert problem == GemmProblem(
        dtype="half", m=2, n=3, k=4, trans_a=True, lda=2, ldb=3, ldc=8, alpha=-0.5, beta=2, batch=5
    )
    assert GEMM.key(problem) == "gemm-m2n3k4_tn_ldc8_alphaneg0.5_beta2_batch5-half-fwd"
    assert GEMM.cost(problem) == 240


def test_defaults_and_overrides():
    assert GEMM.label(parse("gemm")) == "m256n256k256"
    assert parse("gemmfp16", "bfloat16").dtype == "bfloat16"
    assert not parse(GEMM.format(parse("gemm --disable-validation"))).validate


@pytest.mark.parametrize(
    ("line", "message", "word"),
    [
        ("--half", "no shape is given", None),
        ("-m 0", "from 1 to", "-m"),
        ("-m 2 --alpah 2", "did you mean '--alpha'", "--alpah"),
        ("-m 2 --int8", "unknown flag", "--int8"),
        ("-m 2 -A nan", "a finite number", "-A"),
        ("-m 2 -B 1e-60", "range of a float", "-B"),
        ("-m 2 -F 2", "one direction", "-F"),
        ("-m 9 -k 2 --trans-a --lda 8", "--lda is 8, but a as stored needs at least 9", "--lda"),
        ("-m 2000000000 -k 2000000000 -b 1", r"the limit is 2\^60", "-b"),
    ],
)
def test_refusals(line, message, word):
    with pytest.raises(ProblemError, match=message) as caught:
        parse(line)
    assert caught.value.word == word


def test_tensors():
    a, b, c = GEMM.tensors(parse("-m 2 -n 3 -k 4 --trans-b --lda 6 -b 5"))
    assert (a.shape, a.strides, a.size) == ((5, 2, 4), (12, 6, 1), 58)
    assert (b.shape, b.axes, b.dense) == ((5, 3, 4), ("batch", "n", "k"), True)
    assert (c.access, GEMM.tensors(parse("gemm --beta 1"))[2].access) == ("out", "inout")


@seeded
@given(problem=problems(), room=st.sampled_from([3, 9, 1 << 20]))
def test_references_match_brute_force(problem, room, draw_inputs, watched):
    p, inputs = problem, draw_inputs(problem.tensors())
    assert ("c" in inputs) == (p.beta != 0)
    want, magnitude = np.zeros((2, p.batch, p.m, p.n))
    alpha, beta = np.float32([p.alpha, p.beta]).tolist()
    for batch, i, j in np.ndindex(want.shape):
        a, b = inputs["a"][batch], inputs["b"][batch]
        terms = [
            alpha * a[(t, i) if p.trans_a else (i, t)] * b[(j, t) if p.trans_b else (t, j)]
            for t in range(p.k)
        ]
        terms.append(beta * inputs["c"][batch, i, j] if beta else 0)
        want[batch, i, j], magnitude[batch, i, j] = sum(terms), sum(map(abs, terms))
    samplers, takes = watched(inputs)
    with mock.patch.object(reference, "TAKE_ELEMENTS", room):
        sampled = GEMM.reference_at(p, samplers, "c", np.arange(want.size).reshape(want.shape))
    assert max(takes) <= room
    for got in (sampled, GEMM.reference(p, inputs)["c"]):
        assert np.all(abs(got - want) <= 1e-14 * magnitude)
    np.testing.assert_allclose(GEMM.magnitude(p, inputs)["c"], magnitude, rtol=1e-14, strict=True)


@seeded
@given(problems())
def test_a_problem_and_those_smaller_round_trip_and_have_their_own_labels(problem):
    family = [problem, *GEMM.smaller(problem)]
    assert [parse(GEMM.format(member)) for member in family] == family
    labels = {GEMM.label(member) for member in family}
    assert len(labels) == len(family)
    assert all(re.fullmatch(r"[A-Za-z0-9_.]+", label) for label in labels)


def test_edge_cases_are_valid_small_and_varied():
    cases = GEMM.edge_cases(0, (1, 31, 33, 127, 257))
    assert cases == GEMM.edge_cases(0, (1, 31, 33, 127, 257)) != GEMM.edge_cases(1, (1, 31, 33, 127, 257))
    assert [parse(GEMM.format(problem)) for problem in cases] == cases
    assert max(map(GEMM.cost, cases)) < 3e7
    assert len({(p.dtype, p.trans_a, p.trans_b, p.beta == 0, p.ldc == p.n) for p in cases}) == 48


def test_greedy_shrinking_keeps_only_what_the_failure_needs():
    problem = parse("-m 500 -n 300 -k 700 -u 1 -v 1 --lda 512 --ldc 400 -A 2 -B 3 -b 4")
    while step := next((p for p in GEMM.smaller(problem) if p.k > 32 and p.ldc > p.n and p.beta), None):
        problem = step
    assert GEMM.label(problem) == "m1n1k33_ldc2_beta3"
