"""The convolution solver that is written in C++, and runs under CUDA and HIP."""

import functools
import math
from dataclasses import replace

from kernward import Arg, Kernel, Launch, Plan, Request, Requires, Scalar, Solver, Struct, scalars
from kernward_kernels import FOLDER
from kernward_solvers.conv.problem import ConvProblem, PlainConv
from kernward_solvers.conv.solvers import arguments
from kernward_solvers.conv.solvers.geometry import result_size
from kernward_solvers.storage import INT_MAX, pointer_type
from kernward_solvers.tiling import ceil_div

_SOURCE = FOLDER / "igemm_cxx.cu"
_TYPES = {"float": "float", "half": "Half", "bfloat16": "conv::Bfloat16", "int8": "signed char", "int": "int"}
_THREADS, _TILE = 256, 64
_BLOCKS_A_UNIT = 4
_FEWEST_TERMS, _MOST_TERMS = 256, 1 << 16
"""In one split. Fewer cost more to add up than they save, and more lose digits."""
_BUFFERS = ("gathered", "factor", "result")
_WINDOW, _STRIDES = ("pads", "strides", "dilations"), ("x_strides", "w_strides", "y_strides")
_SHAPE = len(arguments.declared_shape("int")) - len(_WINDOW + _STRIDES)


class ImplicitGemmCxx(Solver[ConvProblem]):
    """One launch of conv::product; then, if the terms were split, one of conv::add_splits."""

    name = "ImplicitGemmCxx"
    op = "conv"
    family = "implicit_gemm"
    requires = Requires(runtime=("cuda", "hip"))
    optional = True

    def why_not(self, problem: ConvProblem) -> str | None:
        conv = problem.plain()
        rows, columns, terms = _product(conv)
        blocks = _tiles(conv) * ceil_div(terms, _MOST_TERMS)
        axes = zip(conv.image, conv.pads, conv.filter, conv.dilations, strict=True)
        spans = (size + pad + taps * step for size, pad, taps, step in axes)
        most = max(rows, columns, terms, blocks, *spans)
        return f"it would count to {most:,}, and counts in 32 bits" if most > INT_MAX else None

    def plan(self, request: Request[ConvProblem]) -> Plan:
        conv, dtype = request.problem.plain(), request.problem.dtype
        sum_dtype, out_dtype = ("int", "int") if dtype == "int8" else ("float", dtype)
        terms, tiles, size = _product(conv)[2], _tiles(conv), result_size(conv)
        busy = min(_BLOCKS_A_UNIT * request.target.compute_units // tiles, terms // _FEWEST_TERMS)
        splits = max(busy, ceil_div(terms, _MOST_TERMS))
        gathered, factor, result = (
            replace(pointer, name=name)
            for pointer, name in zip(arguments.passed_buffers(conv), _BUFFERS, strict=True)
        )
        copies = replace(result, buffer="workspace", type=f"{sum_dtype}*")
        product = Launch(
            kernel=_product_kernel(conv.direction, dtype, sum_dtype if splits > 1 else out_dtype),
            args=[
                gathered,
                factor,
                copies if splits > 1 else result,
                *arguments.passed_shape(conv, "int")[:_SHAPE],
                *(Scalar(name=name, type="int3", value=getattr(conv, name)) for name in _WINDOW),
                *(_strides(name, getattr(conv, name)) for name in _STRIDES),
                *scalars("int", splits=splits),
            ],
            grid=tiles * splits,
            block=_THREADS,
        )
        if splits == 1:
            return Plan(steps=[product])
        adding = Launch(
            kernel=_adding_kernel(sum_dtype, out_dtype),
            args=[
                replace(copies, name="copies", access="in"),
                result,
                *scalars("long", size=size),
                *scalars("int", splits=splits),
            ],
            grid=ceil_div(size, _THREADS),
            block=_THREADS,
        )
        return Plan(steps=[product, adding], workspace=4 * splits * size)


def _product(conv: PlainConv) -> tuple[int, int, int]:
    """The rows, columns and terms of one group's."""
    c, k, taps = conv.c // conv.groups, conv.k // conv.groups, math.prod(conv.filter)
    if conv.direction == "bwd":
        return conv.n * math.prod(conv.image), c, k * taps
    pixels = conv.n * math.prod(conv.output)
    return (pixels, k, c * taps) if conv.direction == "fwd" else (c * taps, k, pixels)


def _tiles(conv: PlainConv) -> int:
    rows, columns, _ = _product(conv)
    return conv.groups * ceil_div(rows, _TILE) * ceil_div(columns, _TILE)


def _strides(name: str, steps: tuple[int, ...]) -> Struct:
    return Struct(name=name, fields=[Scalar(type="long", value=step) for step in steps])


@functools.cache
def _product_kernel(direction: str, dtype: str, out_dtype: str) -> Kernel:
    buffers = arguments.declared_buffers(direction, dtype, out_dtype, copies="splits")
    return Kernel(
        source=_SOURCE,
        name=f"conv::product<conv::{direction.upper()}, {_TYPES[dtype]}, {_TYPES[out_dtype]}>",
        index_type="long",
        args=(
            *(replace(arg, name=name) for arg, name in zip(buffers, _BUFFERS, strict=True)),
            *arguments.declared_shape("int")[:_SHAPE],
            *(Arg(name=name, type="int3") for name in _WINDOW),
            *(Arg(name=name, type="struct", extent=40) for name in _STRIDES),
            Arg(name="splits", type="int"),
        ),
    )


@functools.cache
def _adding_kernel(sum_dtype: str, out_dtype: str) -> Kernel:
    return Kernel(
        source=_SOURCE,
        name=f"conv::add_splits<{_TYPES[sum_dtype]}, {_TYPES[out_dtype]}>",
        args=(
            Arg(name="copies", type=f"{sum_dtype}*", access="in", extent="splits * size"),
            Arg(name="result", type=pointer_type(out_dtype), access="out", extent="size"),
            Arg(name="size", type="long"),
            Arg(name="splits", type="int"),
        ),
    )
