"""What the built-in solvers decline and plan. Nothing here needs a device."""

import itertools
import math

import pytest

from kernward import KernwardError, Pointer, Request, Target
from kernward.suite.plugins import load_registry

REGISTRY = load_registry()
H100 = Target(vendor="nvidia", arch="sm_90", compute_units=132, local_memory=48 * 1024)
CPU = Target(type="cpu", compute_units=2)
FIVE_BY_FIVE = "conv -n 100 -c 3 -H 256 -W 256 -k 32 -y 5 -x 5 -p 2 -q 2 -F 1"
POINTWISE = "conv -n 4 -c 8 -H 6 -W 6 -k 8 -y 1 -x 1 -F 1"


def problem(solver, line):
    [only] = REGISTRY.operation(REGISTRY.solver(solver).op).parse(line.split(), None)
    return only


def plan(solver, line, target=H100, **params):
    return REGISTRY.solver(solver).plan(Request(problem=problem(solver, line), target=target, params=params))


def passed(launch):
    return {arg.name: arg for arg in launch.args}


def macros(launch):
    return dict(flag.removeprefix("-D").split("=") for flag in launch.kernel.flags)


@pytest.mark.parametrize(
    ("solver", "line", "reason"),
    [
        ("ImplicitGemm", "convint8 -F 1", "int8"),
        ("ImplicitGemm", "conv -n 2048 -c 1024 -H 32 -W 32 -k 1 -F 4", "32 bits"),
        ("ImplicitGemm", "conv -n 1 -c 1 -H 1 -W 2147483000 -k 1 -y 1 -x 1 -F 1", "32 bits"),
        ("ImplicitGemm", "conv -n 1 -c 1 -H 1 -W 65536 -k 1 -y 1 -x 1 -p 40000 -u 40000 -F 1", "32 bits"),
        ("ImplicitGemmMma", "conv -F 1", "half"),
        ("Im2colGemm", "conv -F 2", "forward"),
        ("Im2colGemm", "conv -F 1 -O NHWC", "channels first"),
        ("Im2colGemm", "conv -n 1 -c 64 -H 1024 -W 1024 -F 1", "1 GiB"),
        ("PointwisePtx", "conv -F 1", "1x1"),
        ("PointwisePtx", f"{POINTWISE} -u 2", "1x1"),
        ("PointwisePtx", f"{POINTWISE} -g 2", "groups"),
        ("PointwisePtx", f"{POINTWISE} --half", "float"),
        ("PointwisePtx", f"{POINTWISE} -k 262141", "262,140"),
        ("TiledGemm", "-m 65536 -n 32768 -k 1", "32 bits"),
    ],
)
def test_a_solver_says_why_it_declines(solver, line, reason):
    assert reason in REGISTRY.solver(solver).why_not(problem(solver, line))


def test_32_bits_are_used_almost_to_the_end():
    line = "conv -n 2047 -c 1024 -H 32 -W 32 -k 1 -F 4"
    assert REGISTRY.solver("ImplicitGemm").why_not(problem("ImplicitGemm", line)) is None


@pytest.mark.parametrize("direction", [1, 2, 4])
def test_direct_takes_what_32_bits_cannot_reach(direction):
    line = f"conv -n 4096 -c 1024 -H 32 -W 32 -k 8 -F {direction}"
    assert REGISTRY.solver("Direct").why_not(problem("Direct", line)) is None
    [launch] = plan("Direct", line).launches
    assert launch.kernel.index_type == "long"


def test_direct_shares_a_long_sum_among_a_whole_group():
    [launch] = plan("Direct", "conv -n 64 -c 1 -H 256 -W 256 -k 1 -F 4").launches
    assert math.prod(passed(launch)["team"].value) == launch.local_size[0] == 256


def test_direct_folds_a_grid_that_one_dimension_cannot_hold():
    [launch] = plan("Direct", "conv -n 4096 -c 1 -H 16384 -W 16384 -k 1 -y 1 -x 1 -F 1").launches
    groups = [size // step for size, step in zip(launch.global_size, launch.local_size, strict=True)]
    assert len(groups) == 2
    assert groups[0] < 2**31
    assert 0 <= math.prod(launch.global_size) - 2**40 < 256 * groups[1]


@pytest.mark.parametrize(
    ("flags", "runs"),
    [
        ("", "444"),
        ("-H 7 -W 7", "141"),
        ("-c 6", "414"),
        ("-y 3 -p 1", "144"),
        ("-u 2 -v 3 -F 2", "141"),
        ("-I NHWC -f NHWC -O NHWC -y 3 -p 1 -k 6", "441"),
        ("-I NHWC", "111"),
    ],
)
def test_vectors_are_used_only_where_they_are_whole_and_aligned(flags, runs):
    launch = plan("ImplicitGemm", f"{POINTWISE} {flags}", run=4).launches[0]
    assert "".join(macros(launch)[f"{matrix}_RUN"] for matrix in ("A", "B", "OUT")) == runs


@pytest.mark.parametrize(("direction", "runs"), [(1, "444"), (2, "414"), (4, "111")])
def test_the_matrix_cores_take_vectors_only_along_their_fragments(direction, runs):
    line = f"{POINTWISE} --half -I NHWC -f NHWC -O NHWC -F {direction}"
    launch = plan("ImplicitGemmMma", line).launches[0]
    assert "".join(macros(launch)[f"{matrix}_RUN"] for matrix in ("A", "B", "OUT")) == runs


def test_backward_weights_is_split_until_it_fills_the_gpu():
    result = plan("ImplicitGemm", "conv -n 64 -c 64 -H 56 -W 56 -k 256 -y 1 -x 1 -F 4")
    product, total = result.launches
    assert (product.kernel.name, total.kernel.name) == ("igemm_wrw", "sum_splits")
    assert product.global_size[0] // product.local_size[0] >= 2 * H100.compute_units
    assert result.workspace == 4 * 256 * 64 * product.args[-1].value


def test_a_full_grid_is_not_split():
    result = plan("ImplicitGemm", "conv -n 32 -c 64 -H 56 -W 56 -k 256 -y 1 -x 1 -F 1")
    assert (len(result.steps), result.workspace) == (1, 0)


def test_a_requested_split_stops_where_32_bits_do():
    result = plan("ImplicitGemm", "conv -n 256 -c 64 -H 56 -W 56 -k 256 -y 1 -x 1 -F 1", k_split=512)
    assert 2**30 < result.workspace // 4 < 2**31


def test_parameters_reach_the_kernel():
    launch = plan("ImplicitGemm", POINTWISE, tile_m=32, tile_n=128, tile_k=16, k_split=3).launches[0]
    assert [macros(launch)[name] for name in ("TILE_M", "TILE_N", "TILE_K")] == ["32", "128", "16"]
    assert passed(launch)["k_split"].value == 3


def test_a_parameter_outside_its_choices_is_refused():
    with pytest.raises(KernwardError, match="tile_m is 48; the choices are 32, 64, 128"):
        plan("ImplicitGemm", POINTWISE, tile_m=48)


@pytest.mark.parametrize("solver", ["Direct", "ImplicitGemm", "Im2colGemm"])
def test_defaults_fit_a_small_device(solver):
    small = Target(work_group=64, local_memory=16 * 1024)
    launches = plan(solver, "conv -n 32 -c 64 -H 56 -W 56 -k 256 -F 1", small).launches
    assert {launch.local_size for launch in launches} == {(64,)}


def test_one_build_serves_every_shape_on_a_cpu():
    lines = [f"conv -n 2 -c {c} -H {h} -W 9 -k {k} -F 1" for c, h, k in itertools.product([3, 70], repeat=3)]
    assert len({plan("ImplicitGemm", line, CPU).launches[0].kernel for line in lines}) == 1


@pytest.mark.parametrize(
    ("target", "native"), [(H100, "1"), (Target(vendor="nvidia", arch="sm_75"), "0"), (CPU, "0")]
)
def test_mma_is_emulated_only_where_the_instruction_is_missing(target, native):
    launch = plan("ImplicitGemmMma", "convfp16 -F 1", target).launches[0]
    assert macros(launch)["NATIVE_MMA"] == native


@pytest.mark.parametrize("target", [H100, CPU])
def test_im2col_holds_one_large_image_at_a_time(target):
    assert plan("Im2colGemm", FIVE_BY_FIVE, target).workspace == 19_660_800


def test_im2col_takes_small_images_together():
    assert len(plan("Im2colGemm", "conv -F 1").steps) == 2
    assert len(plan("Im2colGemm", f"{FIVE_BY_FIVE} -n 1000").steps) <= 256


def test_im2col_copies_nothing_for_a_pointwise_filter():
    result = plan("Im2colGemm", POINTWISE)
    assert ([launch.kernel.name for launch in result.launches], result.workspace) == (["gemm"], 0)


@pytest.mark.parametrize(("beta", "access"), [(0, "out"), (2, "inout")])
def test_gemm_reads_c_only_for_a_beta(beta, access):
    [launch] = plan("TiledGemm", f"-m 4 -n 4 -k 4 --beta {beta}").launches
    assert passed(launch)["c"].access == launch.kernel.args[2].access == access


def test_a_transposed_problem_swaps_the_tensors():
    [launch] = plan("Direct", "conv -m trans -F 1").launches
    assert launch.kernel.name == "direct_bwd"
    buffers = {arg.name: arg.buffer for arg in launch.args if isinstance(arg, Pointer)}
    assert buffers == {"dy": "x", "w": "w", "dx": "y"}
