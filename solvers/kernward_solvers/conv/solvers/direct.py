"""The solver that takes every convolution: plain loops, with 64-bit indices."""

import functools
import math
from dataclasses import replace

from kernward import Arg, Kernel, Launch, Plan, Pointer, Request, Scalar, Solver, Target
from kernward_kernels import FOLDER
from kernward_solvers.conv.problem import ConvProblem, PlainConv
from kernward_solvers.conv.solvers import arguments
from kernward_solvers.conv.solvers.geometry import channels_adjacent, is_pointwise
from kernward_solvers.storage import INT_MAX, storage_options
from kernward_solvers.tiling import ceil_div, group_size

_BLOCK = 4
"""Channels that a work-item sums at once: BLOCK in direct.h."""


class Direct(Solver[ConvProblem]):
    name = "Direct"
    op = "conv"
    family = "direct"
    most_groups = (INT_MAX, 65535)
    """Along the first two dimensions of a grid: NVIDIA's limits."""

    def plan(self, request: Request[ConvProblem]) -> Plan:
        conv, target = _flattened(request.problem.plain()), request.target
        group = group_size(target)
        args: list[Pointer | Scalar] = [
            *arguments.passed_buffers(conv),
            *arguments.passed_shape(conv, "long"),
        ]
        items = _blocks(conv)
        if conv.direction == "wrw":
            team = _team(conv, group, target)
            args.append(Scalar(name="team", type="long4", value=team))
            items *= math.prod(team)
        first, *further = _grid(ceil_div(items, group), self.most_groups)
        launch = Launch(
            kernel=_kernel(conv.direction, request.problem.dtype, group),
            args=args,
            global_size=[first * group, *further],
            local_size=[group] + [1] * len(further),
        )
        return Plan(steps=[launch])


@functools.cache
def _kernel(direction: str, dtype: str, group: int) -> Kernel:
    out_dtype = "int" if dtype == "int8" else dtype
    return Kernel(
        source=FOLDER / f"direct_{direction}.cl",
        name=f"direct_{direction}",
        options=(*storage_options(dtype, out_dtype), f"-DGROUP={group}"),
        args=(
            *arguments.declared_buffers(direction, dtype, out_dtype),
            *arguments.declared_shape("long"),
            *([Arg(name="team", type="long4")] if direction == "wrw" else []),
        ),
        index_type="long",
    )


def _grid(groups: int, most: tuple[int, ...]) -> list[int]:
    """At least so many groups, in as few dimensions as hold them."""
    if not most or groups <= most[0]:
        return [groups]
    rows = ceil_div(groups, most[0])
    return [ceil_div(groups, rows), *_grid(rows, most[1:])]


def _flattened(conv: PlainConv) -> PlainConv:
    """A pointwise convolution's image as one long row, which makes the inner loops long."""
    if not is_pointwise(conv):
        return conv
    row = (1, 1, math.prod(conv.image))
    return replace(conv, image=row, output=row)


def _blocks(conv: PlainConv) -> int:
    """The result's size, in blocks of channels."""
    group_c, group_k = conv.c // conv.groups, conv.k // conv.groups
    if conv.direction == "fwd":
        return conv.groups * ceil_div(group_k, _BLOCK) * conv.n * math.prod(conv.output)
    if conv.direction == "bwd":
        return conv.groups * ceil_div(group_c, _BLOCK) * conv.n * math.prod(conv.image)
    return conv.groups * ceil_div(group_k, _BLOCK) * group_c * math.prod(conv.filter)


def _team(conv: PlainConv, group: int, target: Target) -> tuple[int, ...]:
    """How many work-items share one block of weights, along the images, d, h and w."""
    if target.type == "cpu":
        # A core is fastest on whole rows. Sharing out the images only serves to make enough groups.
        size, order = 8 * target.compute_units * group // _blocks(conv), [0]
    elif channels_adjacent(conv.x_strides):
        # Leave 8 neighbouring items to 8 channels, which are one memory transaction.
        size, order = group // min(8, conv.c // conv.groups), [0, 1, 2, 3]
    else:
        # The same along a row takes at least 8 members; more only if the device would be idle.
        size, order = max(32, 4096 * target.compute_units // _blocks(conv)), [3, 2, 1, 0]
    extents, team = (conv.n, *conv.output), [1, 1, 1, 1]
    for axis in order:
        while team[axis] < extents[axis] and 2 * math.prod(team) <= min(size, group):
            team[axis] *= 2
    return tuple(team)
