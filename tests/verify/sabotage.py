"""A plugin whose solvers compute the right answer and then spoil it."""

import math
from dataclasses import replace
from pathlib import Path

from kernward import Buffer, Kernel, Launch, Plan, Pointer, Solver, hookimpl, scalars
from kernward_solvers.conv.operation import Conv
from kernward_solvers.conv.solvers.direct import Direct

FAULTS = ["none", "zero", "negate", "nudge", "overrun", "input", "stray-read", "reads-workspace", "skip"]
BITS = "-DT=ushort -DNEGATED(v)=(v^0x8000) -DNUDGED(v)=(v^4)"
OPTIONS = {
    "float": "-DT=float -DNEGATED(v)=-v -DNUDGED(v)=(v+1e-4f)",
    "half": BITS,
    "bfloat16": BITS,
    "int8": "-DT=int -DNEGATED(v)=-v -DNUDGED(v)=(v+1)",
}


class Saboteur(Solver):
    name, op = "Saboteur", "conv"
    tunables = {"fault": FAULTS}  # noqa: RUF012

    def plan(self, request):
        (sound,) = Direct().plan(replace(request, params={})).steps
        args = [
            replace(one, buffer="right") if getattr(one, "buffer", "") == "y" else one for one in sound.args
        ]
        (y,) = (tensor for tensor in Conv().tensors(request.problem) if tensor.name == "y")
        source, options = Path(__file__).with_suffix(".cl"), OPTIONS[request.problem.dtype]
        spoil = Launch(
            kernel=Kernel(source=source, name="spoil", options=options),
            args=[
                Pointer(buffer="y", access="out"),
                *(Pointer(buffer=name, access="in") for name in ("right", "x", "workspace")),
                *scalars("int", n=y.size, fault=FAULTS.index(request.params.get("fault", "none"))),
            ],
            global_size=[math.ceil((y.size + 1) / 16) * 16],
            local_size=[16],
        )
        right = Buffer(name="right", dtype=y.dtype, size=y.size)
        return Plan(steps=[replace(sound, args=args), spoil], buffers=[right], workspace=64)


class SkewedConv(Conv):
    """Its device reference is for other padding, as if it were miscompiled."""

    name = "skewed"

    def device_reference(self, problem):
        return super().device_reference(replace(problem, pads=(1, 1)))


class SkewedDirect(Direct):
    """Wrong in just the same way, so the device alone would pass it."""

    name, op = "SkewedDirect", "skewed"

    def plan(self, request):
        return super().plan(replace(request, problem=replace(request.problem, pads=(1, 1))))


@hookimpl
def kernward_operations():
    return [SkewedConv()]


@hookimpl
def kernward_solvers():
    return [Saboteur(), SkewedDirect()]
