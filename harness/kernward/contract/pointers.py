"""The buffers that a launch passes: access, aliasing, size and the indices that reach them."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from kernward.contract.comparison import Comparison, Fault
from kernward.contract.parameters import Observed, pointer_type
from kernward.messages import unknown
from kernward.model.errors import KernwardError
from kernward.model.findings import Code
from kernward.model.plans import WORKSPACE, Image, Launch, Local, Pointer, Scalar
from kernward.model.signatures import Kind
from kernward.model.types import SCALARS, ScalarType, parse_type
from kernward.suite.expressions import evaluate

_NORMALIZED = ("char", "uchar", "short", "ushort")
_PIXELS = (*_NORMALIZED, "int", "uint", "half", "float")


def access(comparison: Comparison) -> Iterator[Fault]:
    args = comparison.launch.kernel.args or ()
    for index, pointer in _pointers(comparison):
        declared = args[index].access if index < len(args) else None
        if pointer.access == "in":
            if declared in ("out", "inout"):
                cause = f"declared {declared}, and the launch passes {pointer.buffer} as an input"
                yield comparison.fault(Code.ARG_ACCESS, index, cause, "declared as written")
        elif index < len(comparison.declared) and comparison.declared[index].const:
            cause = f"{pointer.buffer} is to be written, and is declared const"
            hint = "declare it writable: a driver may cache a const buffer, or never copy it back"
            yield comparison.fault(Code.ARG_ACCESS, index, cause, "written, but const", hint)
        elif index < len(comparison.actual) and comparison.actual[index].const:
            cause = f"{pointer.buffer} is to be written, and the kernel takes it as const"
            yield comparison.fault(Code.ARG_ACCESS, index, cause, "written, but const in the kernel")
        elif pointer.buffer in comparison.buffers and comparison.buffers[pointer.buffer].access == "in":
            cause = f"{pointer.buffer} is to be written, and is an input of the problem"
            yield comparison.fault(
                Code.ARG_ACCESS, index, cause, "an input", "write to the workspace instead"
            )


def aliasing(comparison: Comparison) -> Iterator[Fault]:
    restricted = {index for index, parameter in enumerate(comparison.actual) if parameter.restrict}
    for (first, one), (second, other) in itertools.combinations(_pointers(comparison), 2):
        image = isinstance(one, Image) or isinstance(other, Image)
        if (
            one.buffer != other.buffer
            or not (image or restricted & {first, second})
            or one.access == other.access == "in"
        ):
            continue
        if max(one.offset, other.offset) < min(_end(one, comparison), _end(other, comparison)):
            though = (
                "a launch does not see its own stores to an image" if image else "the kernel says restrict"
            )
            message = (
                f"{comparison.name}: {comparison.label(first)} and {comparison.label(second)} overlap "
                f"in {one.buffer}, which is written, though {though}"
            )
            hint = "pass separate buffers or views (a view without `bytes` runs to the end), or drop restrict"
            hint = "write to a second image" if image else hint
            yield Fault(Code.ARG_ALIAS, first, message, f"also argument {second}", hint)
            yield Fault(Code.ARG_ALIAS, second, message, f"also argument {first}", hint)


def views(comparison: Comparison, alignment: int) -> Iterator[Fault]:
    for index, pointer in _pointers(comparison):
        storage = comparison.buffers.get(pointer.buffer)
        if storage is None:
            cause = unknown("buffer", pointer.buffer, comparison.buffers)
            cause = "the plan asks for no workspace" if pointer.buffer == WORKSPACE else cause
            yield comparison.fault(Code.BUFFER_SIZE, index, cause, "no such buffer")
        elif not 0 <= pointer.offset < _end(pointer, comparison) <= storage.nbytes:
            span = f"bytes {pointer.offset} to {_end(pointer, comparison)}"
            cause = f"the view is {span} of {pointer.buffer}, which has {storage.nbytes}"
            yield comparison.fault(Code.BUFFER_SIZE, index, cause, "outside the buffer")
        elif pointer.offset % alignment:
            cause = f"the view's offset {pointer.offset} is not a multiple of {alignment}"
            yield comparison.fault(
                Code.ARG_RANGE, index, cause, "misaligned", "round it up to request.target.alignment"
            )
        elif isinstance(pointer, Image):
            yield from _pixels(comparison, index, pointer)


def _pixels(comparison: Comparison, index: int, image: Image) -> Iterator[Fault]:
    element = pointer_type(image, comparison.buffers).scalar
    needed = math.prod(image.shape) * image.channels * element.size
    held, allowed = _end(image, comparison) - image.offset, _NORMALIZED if image.normalized else _PIXELS
    if element.name not in allowed:
        cause = f"{'a normalized' if image.normalized else 'an'} image cannot hold {element.name}"
        yield comparison.fault(Code.ARG_TYPE, index, cause, "no such image", f"use {', '.join(allowed)}")
    elif needed > held:
        cause = f"{image.buffer} has {held} bytes, and the image needs {needed}"
        yield comparison.fault(Code.BUFFER_SIZE, index, cause, "too small")


def integer_arguments(launch: Launch) -> dict[str, int]:
    """What a declared extent may refer to."""
    return {
        arg.name: int(value.lanes[0])
        for arg, value in zip(launch.kernel.args or (), launch.args, strict=False)
        if isinstance(value, Scalar) and parse_type(value.type).scalar.is_integer
    }


def extents(comparison: Comparison) -> Iterator[Fault]:
    """Only for a launch whose arguments have the declared count, types and order."""
    args = comparison.launch.kernel.args or ()
    integers = integer_arguments(comparison.launch)
    index_type = _index_type(comparison)
    for index, value in enumerate(comparison.launch.args):
        if not isinstance(value, Pointer | Local) or isinstance(value, Image):
            continue
        extent = args[index].extent if args else None
        unit, held = _held(value, index, comparison)
        try:
            needed = held // unit if extent is None else evaluate(extent, integers)
        except KernwardError as error:
            yield comparison.fault(Code.METADATA, index, f"in the extent {extent!r}: {error}", "bad extent")
            continue
        if needed * unit > held:
            what = value.buffer if isinstance(value, Pointer) else "the local memory"
            cause = f"{what} has {held} bytes, the declared extent {extent} needs {needed * unit}"
            yield replace(
                comparison.fault(Code.BUFFER_SIZE, index, cause, "too small"),
                expected=str(needed * unit),
                actual=str(held),
            )
        if needed - 1 > index_type.bounds[1]:
            cause = f"{needed} elements are more than the kernel's {index_type.name} indices reach"
            hint = 'decline such sizes; or, if the kernel does index in 64 bits, set index_type = "long"'
            yield comparison.fault(Code.ARG_RANGE, index, cause, "too many elements", hint)


def _held(value: Pointer | Local, index: int, comparison: Comparison) -> tuple[int, int]:
    """The bytes of one element, and of all that is passed."""
    if isinstance(value, Local):
        return 1, value.bytes
    args = comparison.launch.kernel.args
    spec = parse_type(args[index].type) if args else pointer_type(value, comparison.buffers)
    return spec.layout(comparison.language)[0], _end(value, comparison) - value.offset


def _index_type(comparison: Comparison) -> ScalarType:
    if comparison.launch.kernel.index_type:
        return parse_type(comparison.launch.kernel.index_type).scalar
    passed = [SCALARS[one.scalar] for one in comparison.passed if one.kind is Kind.SCALAR and one.scalar]
    integers = {scalar.name for scalar in passed if scalar.is_integer}
    if not integers or integers & {"long", "ulong"}:
        return SCALARS["long"]
    return SCALARS["uint" if "uint" in integers and "int" not in integers else "int"]


def _pointers(comparison: Comparison) -> list[tuple[int, Pointer]]:
    values = (value.view if isinstance(value, Observed) else value for value in comparison.values)
    return [(index, value) for index, value in enumerate(values) if isinstance(value, Pointer)]


def _end(pointer: Pointer, comparison: Comparison) -> int:
    if pointer.bytes is not None:
        return pointer.offset + pointer.bytes
    storage = comparison.buffers.get(pointer.buffer)
    return storage.nbytes if storage else 0
