"""The plan that computes a convolution's reference on the device."""

import functools
import math

from kernward import Arg, Kernel, Plan, Pointer, Scalar, scalars
from kernward_kernels import FOLDER
from kernward_solvers.conv.problem import ConvProblem
from kernward_solvers.device_sums import STORED, Product, plan_sums, store_option, sum_args
from kernward_solvers.flags import LARGEST

_MOST_PHASES = 2**29
"""The kernel numbers the remainders by the three strides, and keeps larger numbers for itself."""

_ROLES = {"fwd": "xwy", "bwd": "ywx", "wrw": "xyw"}
"""The gathered tensor, the factor and the output."""
_EXTENTS = {
    "x": "n * groups * c * in_d * in_h * in_w",
    "w": "groups * k * c * fil_d * fil_h * fil_w",
    "y": "n * groups * k * out_d * out_h * out_w",
}
_SIZES = ("n", "groups", "c", "k", *(f"{box}_{axis}" for box in ("in", "fil", "out") for axis in "dhw"))


@functools.cache
def _kernel(dtype: str, direction: str) -> Kernel:
    gathered, factor, output = (_EXTENTS[role] for role in _ROLES[direction])
    return Kernel(
        source=FOLDER / "conv_reference.cl",
        name="conv_reference",
        options=(store_option(dtype), f"-D{direction.upper()}"),
        index_type="long",
        args=(
            Arg(name="gathered", type=STORED[dtype], access="in", extent=gathered),
            Arg(name="factor", type=STORED[dtype], access="in", extent=factor),
            *sum_args(f"splits * {output}"),
            *(Arg(name=name, type="int") for name in ("splits", *_SIZES)),
            *(Arg(name=name, type="uint4") for name in ("pads", "strides", "dilations")),
            *(Arg(name=name, type="long4") for name in ("x_steps", "w_steps", "y_steps")),
        ),
    )


def reference_plan(problem: ConvProblem) -> Plan | None:
    """None where the pixels or the taps are too many to count in 32 bits."""
    p = problem.plain()
    c, k, taps = p.c // p.groups, p.k // p.groups, math.prod(p.filter)
    product = {
        "fwd": Product(p.groups, p.n * math.prod(p.output), k, c * taps),
        "bwd": Product(p.groups, p.n * math.prod(p.image), c, k * taps),
        "wrw": Product(p.groups, c * taps, k, p.n * math.prod(p.output)),
    }[p.direction]
    if max(product) > LARGEST or math.prod(p.strides) > _MOST_PHASES:
        return None
    gathered, factor, _ = (getattr(p, role) for role in _ROLES[p.direction])
    inputs = (
        Pointer(name="gathered", buffer=gathered, access="in"),
        Pointer(name="factor", buffer=factor, access="in"),
    )
    sizes = (p.n, p.groups, c, k, *p.image, *p.filter, *p.output)
    window = {"pads": p.pads, "strides": p.strides, "dilations": p.dilations}
    steps = {"x_steps": p.x_strides, "w_steps": p.w_strides, "y_steps": p.y_strides}
    shape = (
        *scalars("int", **dict(zip(_SIZES, sizes, strict=True))),
        *(Scalar(name=name, type="uint4", value=(*axes, 0)) for name, axes in window.items()),
        *(Scalar(name=name, type="long4", value=(*axes[2:], axes[1])) for name, axes in steps.items()),
    )
    return plan_sums(_kernel(problem.dtype, p.direction), inputs, shape, product, problem.tensors()[-1])
