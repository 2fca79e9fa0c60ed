"""A solver whose kernel is assembly. The PTX file's own parameter list is the declaration."""

import math

from kernward import Kernel, Launch, Plan, Request, Requires, Solver, scalars
from kernward_kernels import FOLDER
from kernward_solvers.conv.problem import ConvProblem, channels_last
from kernward_solvers.conv.solvers.arguments import passed_buffers
from kernward_solvers.conv.solvers.geometry import beyond_32_bits, is_pointwise
from kernward_solvers.tiling import ceil_div

_KERNEL = Kernel(source=FOLDER / "pointwise_fwd.ptx", name="pointwise_fwd")
_GROUP = 128
_CHANNELS_A_THREAD = 4
_MOST_CHANNELS = 65535 * _CHANNELS_A_THREAD


class PointwisePtx(Solver[ConvProblem]):
    name = "PointwisePtx"
    op = "conv"
    family = "direct"
    requires = Requires(vendor="nvidia", arch="sm_52+")

    def why_not(self, problem: ConvProblem) -> str | None:
        conv = problem.plain()
        if conv.direction != "fwd":
            return "it computes forward convolutions only (backward data, if transposed)"
        if problem.dtype != "float":
            return "it takes float only"
        if not is_pointwise(conv) or conv.groups > 1:
            return "it needs a 1x1 filter with no stride, padding or groups"
        if any(map(channels_last, problem.layouts)):
            return "it needs channels first in every tensor"
        if conv.k > _MOST_CHANNELS:
            return f"its grid holds at most {_MOST_CHANNELS:,} output channels"
        return beyond_32_bits(conv)

    def plan(self, request: Request[ConvProblem]) -> Plan:
        conv = request.problem.plain()
        pixels = math.prod(conv.image)
        launch = Launch(
            kernel=_KERNEL,
            args=[*passed_buffers(conv), *scalars("uint", n=conv.n, c=conv.c, k=conv.k, pixels=pixels)],
            global_size=[ceil_div(conv.n * pixels, _GROUP) * _GROUP, ceil_div(conv.k, _CHANNELS_A_THREAD)],
            local_size=[_GROUP, 1],
        )
        return Plan(steps=[launch])
