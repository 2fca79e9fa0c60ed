"""The plan that computes a GEMM's reference on the device."""

import functools
from dataclasses import replace

from kernward import Arg, Kernel, Plan, Pointer, Scalar, scalars
from kernward_kernels import FOLDER
from kernward_solvers.device_sums import (
    STORED,
    Product,
    launch,
    plan_sums,
    store_option,
    sum_args,
    sum_pointers,
)
from kernward_solvers.gemm.problem import GemmProblem


@functools.cache
def _kernels(dtype: str) -> tuple[Kernel, Kernel]:
    multiply = Kernel(
        source=FOLDER / "gemm_reference.cl",
        name="gemm_reference",
        options=store_option(dtype),
        index_type="long",
        args=(
            Arg(name="a", type=STORED[dtype], access="in", extent="batch * m * k"),
            Arg(name="b", type=STORED[dtype], access="in", extent="batch * k * n"),
            *sum_args("splits * batch * m * n"),
            *(
                Arg(name=name, type="int")
                for name in ("splits", "batch", "m", "n", "k", "trans_a", "trans_b")
            ),
            Arg(name="alpha", type="float"),
        ),
    )
    scaled = (
        Arg(name="c", type=STORED[dtype], access="in", extent="outputs"),
        *sum_args("outputs", "inout"),
        Arg(name="outputs", type="long"),
        Arg(name="beta", type="float"),
    )
    return multiply, replace(multiply, name="add_scaled", args=scaled)


def reference_plan(p: GemmProblem) -> Plan | None:
    """None where a leading dimension leaves gaps."""
    tensors = p.tensors()
    if not all(tensor.dense for tensor in tensors):
        return None
    multiply, add_scaled = _kernels(p.dtype)
    a, b, c = (Pointer(name=tensor.name, buffer=tensor.name, access="in") for tensor in tensors)
    shape = (
        *scalars("int", batch=p.batch, m=p.m, n=p.n, k=p.k, trans_a=int(p.trans_a), trans_b=int(p.trans_b)),
        *scalars("float", alpha=p.alpha),
    )
    plan = plan_sums(multiply, (a, b), shape, Product(p.batch, p.n, p.m, p.k), tensors[-1])
    if not p.beta:
        return plan
    size = tensors[-1].size
    args: list[Pointer | Scalar] = [c, *sum_pointers("c", "inout")]
    args += [*scalars("long", outputs=size), *scalars("float", beta=p.beta)]
    return replace(plan, steps=(*plan.steps, launch(add_scaled, args, size)))
