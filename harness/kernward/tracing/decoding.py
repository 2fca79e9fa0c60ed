"""A recorded argument, as a person would read it."""

import sys

import numpy as np

from kernward.model.arrays import numpy_type
from kernward.model.signatures import Kind, Parameter
from kernward.model.types import SCALARS
from kernward.tracing.objects import Resource

_SHOWN_BYTES = 32


def describe_buffer(buffer: Resource) -> str:
    start = "" if buffer.origin is None else f" from {buffer.origin}"
    return f"buffer {buffer.number} ({buffer.size} bytes{start}{f', {buffer.access}' * bool(buffer.access)})"


def lanes_of(data: bytes, wanted: Parameter | None) -> list[np.generic] | None:
    """The numbers in a scalar or a vector; None for anything else."""
    if not (wanted and wanted.kind is Kind.SCALAR and wanted.size == len(data) and wanted.scalar):
        return None
    element = SCALARS[wanted.scalar]
    return (
        None if len(data) % element.size else list(np.frombuffer(data, numpy_type(element))[: wanted.lanes])
    )


def describe_value(data: bytes, size: int, wanted: Parameter | None) -> str:
    """`data` is empty where it could not be read."""
    if not data:
        return f"{size} bytes"
    if lanes := lanes_of(data, wanted):
        return str(lanes[0]) if len(lanes) == 1 else f"({', '.join(map(str, lanes))})"
    if size in (1, 2, 4, 8):
        number = int.from_bytes(data, sys.byteorder)
        return f"{number if number < 1 << 20 else hex(number)} ({size} bytes)"
    return f"{data[:_SHOWN_BYTES].hex(' ', -4)}{'...' * (size > _SHOWN_BYTES)} ({size} bytes)"
