"""The host's side of reference_tile.h, which the device references of conv and gemm are built on."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from kernward import Arg, Buffer, Kernel, Launch, Plan, Pointer, Scalar, Tensor

STORED = {"float": "float*", "half": "half*", "bfloat16": "ushort*", "int8": "char*"}
"""For each data type, the type of the kernels' input pointers."""

ITEMS, ROWS, COLUMNS = 256, 128, 32
ENOUGH_WORK_GROUPS = 1024
"""Several for each compute unit of the largest GPUs."""
LEAST_TERMS = 256
"""In one split. Fewer would cost more to add up than they save."""


class Product(NamedTuple):
    """A batch of independent products, each `rows` by `columns` sums of `terms` terms."""

    batch: int
    rows: int
    columns: int
    terms: int


def store_option(dtype: str) -> str:
    return f"-DSTORE_{dtype.upper()}"


def sum_args(extent: str, access: Literal["out", "inout"] = "out") -> tuple[Arg, Arg]:
    """The declaration of a kernel's `want` and `magnitude`."""
    return (
        Arg(name="want", type="double*", access=access, extent=extent),
        Arg(name="magnitude", type="float*", access=access, extent=extent),
    )


def sum_pointers(owner: str, access: Literal["out", "inout"] = "out") -> tuple[Pointer, Pointer]:
    return (
        Pointer(name="want", buffer=f"{owner}.want", access=access),
        Pointer(name="magnitude", buffer=f"{owner}.magnitude", access=access),
    )


def launch(kernel: Kernel, args: Sequence[Pointer | Scalar], items: int) -> Launch:
    return Launch(kernel=kernel, args=args, global_size=(items + -items % ITEMS,), local_size=(ITEMS,))


def plan_sums(
    kernel: Kernel, inputs: Sequence[Pointer], shape: Sequence[Scalar], product: Product, output: Tensor
) -> Plan:
    """Run a kernel that takes its inputs, `want`, `magnitude`, `splits` and then its shape."""
    tiles = product.batch * -(-product.rows // ROWS) * -(-product.columns // COLUMNS)
    count = max(1, min(ENOUGH_WORK_GROUPS // tiles, product.terms // LEAST_TERMS))
    splits = Scalar(name="splits", type="int", value=count)
    sums = sum_pointers(output.name if count == 1 else "splits")
    summing = launch(kernel, (*inputs, *sums, splits, *shape), tiles * count * ITEMS)
    if count == 1:
        return Plan(steps=[summing])
    copies = (replace(pointer, name=f"split_{pointer.name}", access="in") for pointer in sums)
    outputs = Scalar(name="outputs", type="long", value=output.size)
    adding = launch(_add_splits(kernel), (*copies, *sum_pointers(output.name), outputs, splits), output.size)
    buffers = (
        Buffer(name="splits.want", dtype="double", size=count * output.size),
        Buffer(name="splits.magnitude", dtype="float", size=count * output.size),
    )
    return Plan(steps=[summing, adding], buffers=buffers)


@functools.cache
def _add_splits(beside: Kernel) -> Kernel:
    """From the same program, so that it needs no build of its own."""
    args = (
        Arg(name="split_want", type="double*", access="in", extent="splits * outputs"),
        Arg(name="split_magnitude", type="float*", access="in", extent="splits * outputs"),
        *sum_args("outputs"),
        Arg(name="outputs", type="long"),
        Arg(name="splits", type="int"),
    )
    return replace(beside, name="add_splits", args=args)
