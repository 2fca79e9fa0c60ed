from types import SimpleNamespace

import pytest

from kernward import KernwardError, testing
from kernward.testing.problems import edge_problems, huge_problems, tile_sizes


def drawn(registry, name, seed=0):
    solver = registry.solver(name)
    return edge_problems(registry.operation(solver.op), solver, [24], seed, 200)


def test_shapes_have_ones_primes_tile_edges_groups_and_uneven_steps(registry):
    problems = drawn(registry, "Direct")
    assert len(set(problems)) == 200
    assert len({(one.dtype, one.direction) for one in problems}) == 10
    for extent in (lambda p: p.n, lambda p: p.c, lambda p: p.k, lambda p: p.image[-1]):
        assert {1, 2, 3, 23, 24, 25} <= set(map(extent, problems))
    assert {7, 13, 31} <= {size for one in problems for size in (one.n, one.c, one.k, *one.image)}
    assert any(one.groups > 1 for one in problems)
    assert any(len(set(one.pads)) > 1 and len(set(one.strides)) > 1 for one in problems)


def test_each_type_and_direction_gets_the_commonest_convolution(registry):
    problems = drawn(registry, "Direct")
    usual = [one for one in problems if (one.filter, one.strides, one.dilations) == ((3, 3), (1, 1), (1, 1))]
    assert len({(one.dtype, one.direction) for one in usual}) == 10
    assert {((1, 1), (2, 2)), ((3, 3), (2, 2)), ((5, 5), (1, 1))} <= {(p.filter, p.strides) for p in problems}


def test_the_search_finds_what_is_never_drawn(registry):
    solver = SimpleNamespace(why_not=lambda problem: None if problem.filter == (3, 8) else "it is for 3x8")
    assert len(edge_problems(registry.operation("conv"), solver, [16], 0, 20)) == 20


def test_the_seed_alone_decides_the_shapes(registry):
    assert drawn(registry, "TiledGemm") == drawn(registry, "TiledGemm") != drawn(registry, "TiledGemm", 1)


def test_a_narrow_solver_gets_many_shapes_and_huge_ones_of_its_own_kind(registry):
    solver, problems = registry.solver("PointwisePtx"), drawn(registry, "PointwisePtx")
    assert len(problems) > 50
    assert not any(map(solver.why_not, problems))
    accepted, declined = huge_problems(registry.operation("conv"), solver, problems)
    assert not accepted
    assert declined

    # Where the size is not minded, each tensor in turn is the only one that is too large.
    accepted, _ = huge_problems(registry.operation("conv"), registry.solver("Direct"), problems)
    oversized = {"".join(one.name for one in big.tensors() if one.size > 2**31) for big in accepted}
    assert {"x", "w", "y"} <= oversized


def test_tiles_come_from_the_call_and_from_tunables(registry):
    assert tile_sizes(registry.solver("ImplicitGemm"), [5]) == [5, 8, 16, 32, 64, 128]
    assert tile_sizes(registry.solver("Direct"), []) == [16, 64]


@pytest.mark.parametrize(
    ("solver", "options", "message"),
    [
        (object, {}, "expected an installed solver's name"),
        ("Direct", {"tiles": 16}, "tiles is 16"),
        ("Direct", {"tiles": [16, 0]}, "expected sizes from 1 up"),
        ("Direct", {"inputs": "huge"}, "unknown input family 'huge'"),
        ("Direct", {"cases": [7]}, "cases: expected a string"),
        ("Direct", {"problems": 0}, "problems is 0"),
    ],
)
def test_bad_arguments_are_refused(solver, options, message):
    with pytest.raises(KernwardError, match=message):
        testing.conformance(solver, **options)
