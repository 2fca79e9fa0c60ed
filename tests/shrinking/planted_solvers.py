"""Solvers with one planted fault each."""

import math
import os
import time
from pathlib import Path

from kernward import Kernel, Launch, Plan, Pointer, Solver, hookimpl, scalars


class Planted(Solver):
    op = "conv"

    def __init__(self, name, options="", needs=None, local_size=None):
        self.name, self.options, self.needs, self.local_size = name, options, needs, local_size

    def why_not(self, problem):
        plain = problem.direction == "fwd" and problem.filter == (1, 1) and problem.output == problem.image
        return None if plain else "it computes 1x1 forward only"

    def plan(self, request):
        p = request.problem
        options = self.options if self.needs is None or self.needs in os.environ else ""
        kernel = Kernel(source=Path(__file__).with_name("planted.cl"), name="tiled", options=options)
        args = [
            Pointer(buffer="y", access="out"),
            Pointer(buffer="x", access="in"),
            Pointer(buffer="w", access="in"),
            *scalars("int", c=p.c, k=p.k, pixels=math.prod(p.image)),
        ]
        items = p.n * p.k * math.prod(p.image)
        local = self.local_size(p) if self.local_size else 1
        return Plan(steps=[Launch(kernel=kernel, args=args, global_size=[items], local_size=[local])])


class Hanging(Planted):
    def plan(self, request):
        if request.problem.c > 2:
            time.sleep(1000)
        return super().plan(request)


@hookimpl
def kernward_solvers():
    return [
        Planted("Tail", "-DDROP_TAIL"),
        Planted("TwoFaults", "-DDROP_TAIL -DSKIP_SINGLE_PIXEL", needs="FAST_TILES"),
        Planted("Rare", "-DRARE"),
        Hanging("Hang"),
        Planted("Wide", local_size=lambda problem: problem.k),
    ]
