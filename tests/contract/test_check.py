"""The contract check, on plans and signatures made by hand."""

from dataclasses import replace
from pathlib import Path

import pytest

from kernward import (
    Arg,
    Buffer,
    Fill,
    Kernel,
    Launch,
    Limits,
    Local,
    Plan,
    Pointer,
    Scalar,
    Struct,
    Tensor,
    scalars,
)
from kernward.contract.check import check_plan, storage_of
from kernward.model.findings import errors
from kernward.model.signatures import Format, Kind, Parameter, Signature

TENSORS = [
    Tensor(name="y", shape=(4, 8), dtype="float", access="out"),
    Tensor(name="x", shape=(4, 8), dtype="float", access="in"),
]
DECLARED = (
    Arg(name="y", type="float*", access="out", extent="rows * columns"),
    Arg(name="x", type="float*", access="in", extent="rows * columns"),
    Arg(name="rows", type="int"),
    Arg(name="columns", type="int"),
)
KERNEL = Kernel(source="copy.cl", name="copy", args=DECLARED)
Y, X = Pointer(name="y", buffer="y", access="out"), Pointer(name="x", buffer="x", access="in")
SHAPE = scalars("int", rows=4, columns=8)
LAUNCH = Launch(kernel=KERNEL, args=[Y, X, *SHAPE], global_size=[32], local_size=[8])
SIGNATURE = Signature(
    name="copy",
    file=Path("copy.cl"),
    format=Format.OPENCL,
    params=(
        Parameter(name="y", kind=Kind.BUFFER, size=8, scalar="float", restrict=True),
        Parameter(name="x", kind=Kind.BUFFER, size=8, scalar="float", const=True),
        Parameter(name="rows", kind=Kind.SCALAR, size=4, scalar="int"),
        Parameter(name="columns", kind=Kind.SCALAR, size=4, scalar="int"),
    ),
)


def check(*steps, signature=SIGNATURE, limits=None, tensors=TENSORS, **plan):
    plan = Plan(steps=steps, **plan)
    signatures = {launch.kernel: [signature] if signature else [] for launch in plan.launches}
    return check_plan(plan, storage_of(tensors, plan), signatures, limits or Limits(), 256)


def codes(*steps, **options):
    return [finding.code for finding in errors(check(*steps, **options))]


def passing(*args):
    return replace(LAUNCH, args=args)


def declaring(index, **changes):
    args = [replace(arg, **changes) if at == index else arg for at, arg in enumerate(DECLARED)]
    return replace(LAUNCH, kernel=replace(KERNEL, args=args))


def having(index, **changes):
    params = tuple(replace(one, **changes) if at == index else one for at, one in enumerate(SIGNATURE.params))
    return replace(SIGNATURE, params=params)


def scratch(name, access, **view):
    return Pointer(name=name, buffer="workspace", access=access, type="float*", **view)


def test_a_sound_launch_has_no_finding():
    assert check(LAUNCH) == ()


@pytest.mark.parametrize("signature", [SIGNATURE, None], ids=["loaded", "declared only"])
@pytest.mark.parametrize(
    ("launch", "code"),
    [
        (passing(Y, X, *SHAPE, *scalars("int", group=1)), "arg-count"),
        (passing(Y, X, SHAPE[0]), "arg-count"),
        (passing(Y, X, *scalars("float", rows=4, columns=8)), "arg-type"),
        (passing(Y, X, *scalars("uint", rows=4, columns=8)), "arg-type"),
        (passing(Y, X, *scalars("long", rows=4, columns=8)), "arg-type"),
        (passing(Y, X, *scalars("int", rows=4.5, columns=8)), "arg-type"),
        (passing(Y, X, *scalars("int", rows="4", columns=8)), "arg-type"),
        (passing(Y, X, Scalar(type="int", value=[4, 4]), SHAPE[1]), "arg-type"),
        (passing(Y, X, Struct(fields=SHAPE[:1]), SHAPE[1]), "arg-type"),
        (passing(Y, Scalar(type="ulong", value=0), *SHAPE), "arg-type"),
        (passing(Y, Local(bytes=128), *SHAPE), "arg-type"),
        (passing(Y, replace(X, type="int*"), *SHAPE), "arg-type"),
        (passing(Y, X, *scalars("int", columns=8, rows=4)), "arg-order"),
        (passing(Y, X, *scalars("int", rows=2**31, columns=8)), "arg-range"),
        (passing(replace(Y, access="in"), X, *SHAPE), "arg-access"),
        (passing(replace(Y, buffer="x"), replace(X, buffer="y"), *SHAPE), "arg-access"),
        (declaring(0, access="in"), "arg-access"),
        (passing(Y, X, *scalars("int", rows=4, columns=9)), "buffer-size"),
        (passing(Y, replace(X, buffer="z"), *SHAPE), "buffer-size"),
        (passing(Y, scratch("x", "in"), *SHAPE), "buffer-size"),
        (passing(Y, replace(X, bytes=256), *SHAPE), "buffer-size"),
        (replace(LAUNCH, global_size=[30]), "geometry"),
        (replace(LAUNCH, global_size=[0]), "geometry"),
        (replace(LAUNCH, global_size=[32.0]), "geometry"),
        (replace(LAUNCH, global_size=[8, 4]), "geometry"),
        (replace(LAUNCH, global_size=[1] * 4, local_size=None), "geometry"),
        (declaring(0, extent="rows * colums"), "metadata"),
        (declaring(0, extent="__import__('os')"), "metadata"),
        (declaring(0, extent="rows // (columns - 8)"), "metadata"),
    ],
)
def test_each_fault_gives_its_code_alone(launch, code, signature):
    assert codes(launch, signature=signature) == [code]


def test_the_count_finding_shows_the_stray_arguments():
    (finding,) = check(passing(Y, X, *SHAPE, *scalars("int", group=1, ho_padded=7)))
    assert finding.message == "copy declares 4 arguments, the launch passes 6"
    assert [row[0] for row in finding.table.rows if row[-1]] == ["4", "5"]
    assert "group, ho_padded" in finding.hint


@pytest.mark.parametrize(
    ("signature", "expected"),
    [
        (replace(SIGNATURE, params=SIGNATURE.params[:3]), ["metadata"]),
        (having(2, scalar="float"), ["metadata"]),
        (having(1, scalar="half"), ["metadata"]),
        (having(1, kind=Kind.LOCAL), ["metadata"]),
        (having(0, const=True), ["arg-access", "metadata"]),
        (replace(SIGNATURE, params=(*SIGNATURE.params[:2], *SIGNATURE.params[:1:-1])), ["metadata"]),
        (replace(SIGNATURE, required_local=(16, 1, 1)), ["geometry"]),
        (replace(SIGNATURE, max_work_group=4), ["geometry"]),
        (replace(SIGNATURE, required_local=(8, 1, 1)), []),
        (having(1, const=False), []),
        (having(1, lanes=4), []),
        (having(1, scalar="void"), []),
        (having(1, scalar="char"), []),
        (having(2, scalar="uint", signless=True), []),
        (having(2, name="height"), []),
    ],
)
def test_the_declaration_is_held_to_the_kernel(signature, expected):
    assert codes(LAUNCH, signature=signature) == expected


def test_an_element_type_is_an_error_in_source_and_a_warning_in_assembly():
    launch, half = replace(LAUNCH, kernel=replace(KERNEL, args=None)), having(1, scalar="half")
    assert codes(launch, signature=half) == ["arg-type"]
    (finding,) = check(launch, signature=replace(half, format=Format.AMDGPU_ASSEMBLY))
    assert (finding.code, finding.warning) == ("arg-type", True)


@pytest.mark.parametrize(("name", "expected"), [("__pack_0", []), ("reserved", []), ("pad", ["arg-type"])])
def test_only_what_is_surely_padding_takes_any_type(name, expected):
    signature = replace(having(3, name=name, padding=True), format=Format.PTX)
    args = [Y, X, SHAPE[0], *scalars("float", **{name: 1.5})]
    launch = replace(LAUNCH, kernel=replace(KERNEL, args=None), args=args)
    assert codes(launch, signature=signature) == expected


def test_a_name_declared_nowhere_is_a_warning():
    (finding,) = check(passing(Y, X, *scalars("int", height=4, columns=8)))
    assert (finding.code, finding.warning) == ("arg-order", True)


@pytest.mark.parametrize(
    ("first", "second", "workspace", "expected"),
    [
        ({"bytes": 128}, {"offset": 256}, 384, []),
        ({}, {"offset": 256}, 384, ["arg-alias"]),
        ({"bytes": 128}, {"offset": 256}, 380, ["buffer-size"]),
        ({"bytes": 128}, {"offset": 128}, 384, ["arg-range"]),
    ],
)
def test_views_into_the_workspace(first, second, workspace, expected):
    launch = passing(scratch("y", "out", **first), scratch("x", "in", **second), *SHAPE)
    assert codes(launch, workspace=workspace) == expected


@pytest.mark.parametrize(
    ("rows", "index_type", "expected"),
    [(2**15, None, []), (2**15 + 1, None, ["arg-range"]), (2**16, "long", [])],
)
def test_indices_must_reach_the_last_element(rows, index_type, expected):
    tensors = [replace(tensor, shape=(rows, 2**16)) for tensor in TENSORS]
    launch = passing(Y, X, *scalars("int", rows=rows, columns=2**16))
    assert codes(replace(launch, kernel=replace(KERNEL, index_type=index_type)), tensors=tensors) == expected


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        (Limits(work_group=8, local_memory=100, work_items=(8, 1, 1), groups=(4, 1, 1)), []),
        (Limits(work_group=7), ["geometry"]),
        (Limits(work_items=(7, 7, 7)), ["geometry"]),
        (Limits(groups=(3, 3, 3)), ["geometry"]),
        (Limits(local_memory=99), ["local-memory"]),
    ],
)
def test_limits(limits, expected):
    assert codes(LAUNCH, signature=replace(SIGNATURE, local_memory=100), limits=limits) == expected


@pytest.mark.parametrize(
    ("fill", "expected"),
    [
        (Fill(buffer="sums", value=0.5), []),
        (Fill(buffer="sums", offset=8, bytes=12), ["buffer-size"]),
        (Fill(buffer="sums", offset=2), ["arg-range"]),
        (Fill(buffer="sums", value=0.5, type="int"), ["arg-range"]),
        (Fill(buffer="sum"), ["buffer-size"]),
        (Fill(buffer="x"), ["arg-access"]),
    ],
)
def test_fills(fill, expected):
    assert codes(fill, buffers=[Buffer(name="sums", dtype="float", size=4)]) == expected


def test_a_fault_in_many_launches_is_one_finding():
    assert codes(*[passing(Y, X)] * 50) == ["arg-count"]


def test_an_output_that_every_side_calls_an_input():
    launch = replace(declaring(0, access="in"), args=[replace(Y, access="in"), X, *SHAPE])
    assert codes(launch) == ["arg-access"]
