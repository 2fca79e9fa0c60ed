"""A recorded argument in the contract's terms. Bytes mean what the kernel's parameter takes them for."""

import sys
from collections.abc import Sequence

import numpy as np

from kernward.contract.observed import UNSET
from kernward.contract.parameters import POINTER_SIZE, Observed
from kernward.model.arrays import numpy_type
from kernward.model.plans import Pointer
from kernward.model.signatures import Kind, Parameter
from kernward.model.types import SCALARS
from kernward.tracing.objects import Argument, Kernel, Mode, Resource

_HANDLES = (Kind.BUFFER, Kind.IMAGE, Kind.SAMPLER, Kind.OTHER)
_MOST_EXTRA = 64
_SHOWN_BYTES = 32


def observed_arguments(kernel: Kernel, params: Sequence[Parameter]) -> list[Observed]:
    """By position. A wild index is left out, and so to the driver's refusal."""
    last = max((index for index in kernel.arguments if index < len(params) + _MOST_EXTRA), default=-1)
    return [
        _observed(kernel.arguments[index], params[index] if index < len(params) else None)
        if index in kernel.arguments
        else UNSET
        for index in range(max(last + 1, len(params)))
    ]


def is_stranger(argument: Argument, wanted: Parameter) -> bool:
    """Whether the driver took as a handle something that the record does not know as one."""
    return (
        wanted.kind in _HANDLES and not argument.status and not argument.resource and argument.like_an_address
    )


def _observed(argument: Argument, wanted: Parameter | None) -> Observed:
    seen = _as_passed(argument, wanted)
    if wanted and wanted.maybe_pointer and seen.kind is not Kind.BYTES:
        return Observed(Kind.BUFFER, seen.size, seen.text, seen.view)
    return seen


def _as_passed(argument: Argument, wanted: Parameter | None) -> Observed:
    size = argument.size
    if argument.resource:
        return _resource(argument.resource)
    if argument.mode == Mode.SHARED_POINTER:
        return Observed(Kind.BUFFER, size, f"SVM pointer {int.from_bytes(argument.data, sys.byteorder):#x}")
    null = size == POINTER_SIZE and (argument.mode == Mode.NO_VALUE or argument.word == 0)
    if null and wanted and wanted.kind is Kind.BUFFER:
        return Observed(Kind.BUFFER, size, "NULL")
    if argument.mode == Mode.NO_VALUE:
        return Observed(Kind.LOCAL, size, f"{size} bytes of local memory")
    if wanted and is_stranger(argument, wanted):
        return Observed(wanted.kind, size, f"handle {argument.word:#x}")
    return Observed(Kind.BYTES, size, _decoded(argument, wanted))


def _resource(resource: Resource) -> Observed:
    if resource.kind is not Kind.BUFFER:
        noun = "pipe" if resource.kind is Kind.OTHER else resource.kind
        return Observed(resource.kind, POINTER_SIZE, f"{noun} {resource.number}")
    name = f"buffer {resource.number}"
    start = "" if resource.origin is None else f" from {resource.origin}"
    text = f"{name} ({resource.size} bytes{start}{f', {resource.access}' * bool(resource.access)})"
    # Only a write-only buffer is known to be meant for output.
    view = Pointer(buffer=name, access="out", offset=resource.origin or 0, bytes=resource.size)
    return Observed(Kind.BUFFER, POINTER_SIZE, text, view if resource.access == "write-only" else None)


def _decoded(argument: Argument, wanted: Parameter | None) -> str:
    size, data = argument.size, argument.data
    if argument.mode == Mode.UNREAD or not data:
        return f"{size} bytes"
    if wanted and wanted.kind is Kind.SCALAR and wanted.size == size and wanted.scalar:
        element = SCALARS[wanted.scalar]
        if size % element.size == 0:
            lanes = list(map(str, np.frombuffer(data, numpy_type(element))[: wanted.lanes]))
            return lanes[0] if len(lanes) == 1 else f"({', '.join(lanes)})"
    if size in (1, 2, 4, 8):
        number = int.from_bytes(data, sys.byteorder)
        return f"{number if number < 1 << 20 else hex(number)} ({size} bytes)"
    return f"{data[:_SHOWN_BYTES].hex(' ', -4)}{'...' * (size > _SHOWN_BYTES)} ({size} bytes)"
