"""The buffers among a kernel entry's arguments: their sizes, their values, and which of them are one."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernward.messages import unknown
from kernward.model.entries import Values
from kernward.model.operations import Range, Tensor, checked_range
from kernward.model.plans import (
    ACCESSES,
    WORKSPACE,
    Access,
    Pointer,
)
from kernward.model.types import SCALARS, ArgType, ScalarType, parse_type
from kernward.suite.images import IMAGE_KEYS, as_written, image_axes, pixel_type
from kernward.suite.nodes import Node, existing_file

if TYPE_CHECKING:
    from numpy.typing import NDArray
from kernward.suite.sweeps import read_range

MAX_AXES = 16

_CHUNK = 1 << 20

Shape = tuple[int, ...]


def read_values(node: Node, element: ScalarType, folder: Path) -> tuple[Values, Shape]:
    if isinstance(node.value, str):
        path = existing_file(node, folder)
        return path, _npy_shape(node, path, element)
    shape, level = [], node.items()
    shape.append(len(level))
    while level and isinstance(level[0].value, list):
        shape.append(len(level[0].value))
        for row in level:
            if not isinstance(row.value, list) or len(row.value) != shape[-1]:
                raise row.error(f"{node.key}: rows differ in length; the first has {shape[-1]} items")
        level = [item for row in level for item in row.items()]
    if not level:
        raise node.error(f"{node.key} is empty; a buffer needs an element")
    return tuple(_element(item, element) for item in level), tuple(shape)


def read_number(node: Node, *, real: bool = True) -> float:
    """Any number, inf and nan included. A boolean is 1 or 0."""
    if not isinstance(value := node.computed(real=real), int | float):
        raise node.expected("a number")
    return int(value) if isinstance(value, bool) else value


def _element(node: Node, element: ScalarType) -> float:
    value = read_number(node)
    if not element.holds(value):
        raise node.error(f"{node.key}: {_misfit(value, element)}")
    return int(value) if element.is_integer else float(value)


def _misfit(value: float, element: ScalarType) -> str:
    least, most = element.bounds
    holds = f"whole numbers from {least} to {most}" if element.is_integer else f"up to {most:.6g}"
    return f"{value} does not fit {element.name}, which holds {holds}"


def _npy_shape(node: Node, path: Path, element: ScalarType) -> Shape:
    import numpy as np

    try:
        # Mapping reads the header alone, checks the file's length, and refuses pickled objects.
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy's header parser lets the tokenizer's errors through.
        raise node.error(
            f"{path} is not a whole .npy file of numbers, as numpy.save writes: {error}"
        ) from None
    if array.dtype.kind not in "biuf":
        raise node.error(f"{path} holds {array.dtype}; save integers or floats (float32 for bfloat16)")
    if not array.size:
        raise node.error(f"{path} is empty; a buffer needs an element")
    if element.carrier or not np.can_cast(array.dtype, element.numpy):
        flat = array.ravel(order="K")
        for start in range(0, flat.size, _CHUNK):
            for value in _extremes(flat[start : start + _CHUNK], element):
                if not element.holds(value):
                    raise node.error(f"{path}: {_misfit(value, element)}")
    return tuple(array.shape) or (1,)


def _extremes(chunk: "NDArray[Any]", element: ScalarType) -> list[float]:
    """The values that are hardest to fit: the least, the greatest and, for integers, a fraction."""
    import numpy as np

    if not element.is_integer:
        chunk = chunk[np.isfinite(chunk)]
    elif chunk.dtype.kind == "f" and (fractions := chunk[chunk != np.trunc(chunk)]).size:
        return [fractions[0].item()]
    return [chunk.min().item(), chunk.max().item()] if chunk.size else []


_OWNER_KEYS = ("name", "type", "access", "size", "shape", "written", "data", "values", "want", *IMAGE_KEYS)
_ALIAS_KEYS = ("name", "type", "access", "same_as", "want", "normalized")
BUFFER_KEYS = tuple(dict.fromkeys(_OWNER_KEYS + _ALIAS_KEYS))

Position = tuple[int, int]
"""The number of a launch, and of an argument in it."""


@dataclass(frozen=True, kw_only=True)
class Buffers:
    pointers: dict[Position, Pointer]
    tensors: list[Tensor]
    data: dict[str, Values]
    want: dict[str, Values]
    written: dict[str, tuple[slice, ...]]
    makers: dict[str, tuple[Path, str]]


def argument_name(node: Node) -> str:
    return node.table()["name"].string().strip() if "name" in node.value else ""


def argument_type(node: Node) -> ArgType:
    if image_axes(node):
        return pixel_type(node)
    written = node.need("type", '"float*"').filled()
    with written.blamed():
        return parse_type(written.text())


def read_buffers(arguments: Mapping[Position, Node], folder: Path, language: str) -> Buffers:
    """`arguments` are the tables of the pointer arguments, by position."""
    owners = {position: node for position, node in arguments.items() if "same_as" not in node.value}
    uses = {position: {position: node} for position, node in owners.items()}
    named: dict[str, list[Position]] = {}
    for position, node in owners.items():
        namesakes = named.setdefault(name := argument_name(node), [])
        if name and namesakes and namesakes[0][0] < position[0]:
            raise node.error(
                f'an earlier launch has a buffer named {name}; write same_as = "{name}" for it, or rename one'
            )
        namesakes.append(position)
    for position, node in arguments.items():
        node.table(_OWNER_KEYS if position in owners else _ALIAS_KEYS)
        if position not in owners:
            uses[_owner(node.table()["same_as"], position, named)][position] = node
    buffers = Buffers(pointers={}, tensors=[], data={}, want={}, written={}, makers={})
    for position, name in _tensor_names(owners).items():
        _add(buffers, name, owners[position], uses[position], folder, language)
    return buffers


def _owner(same_as: Node, user: Position, named: Mapping[str, list[Position]]) -> Position:
    name = same_as.text()
    if name not in named:
        raise same_as.error(f"same_as: {unknown('buffer', name, filter(None, named))}")
    if len(named[name]) > 1:
        raise same_as.error(f"same_as: {len(named[name])} buffers are named {name!r}; rename one")
    if named[name][0][0] > user[0]:
        raise same_as.error(f"same_as: {name} is a buffer of a later launch; describe it at its first use")
    return named[name][0]


def _tensor_names(owners: Mapping[Position, Node]) -> dict[Position, str]:
    """The argument's name, or `arg3` where that is missing or could mean another buffer."""
    names = {position: argument_name(node) for position, node in owners.items()}
    counts = Counter(names.values())
    return {
        position: name
        if name not in ("", WORKSPACE) and counts[name] == 1 and not re.fullmatch(r"arg\d+(_\d+)?", name)
        else f"arg{position[1]}" + f"_{position[0] + 1}" * bool(position[0])
        for position, name in names.items()
    }


def _add(
    buffers: Buffers, name: str, owner: Node, uses: Mapping[Position, Node], folder: Path, language: str
) -> None:
    pointee = argument_type(owner)
    element = SCALARS["uchar"] if pointee.scalar.kind == "void" else pointee.scalar
    pointers = {position: _pointer(node, name, pointee) for position, node in uses.items()}
    access = _access(pointers)
    shapes: list[tuple[Node, Shape]] = []
    lanes = pointee.layout(language)[0] // element.size
    if size := owner.table().get("size"):
        shapes.append((size, (size.integer(1) * lanes,)))
    if axes := owner.table().get("shape"):
        shapes.append((axes, _shape(axes) + (lanes,) * (lanes > 1)))
    for key, contents, pointless in (("data", buffers.data, "out"), ("want", buffers.want, "in")):
        for node in (use.table()[key] for use in uses.values() if key in use.value):
            if access == pointless:
                raise node.error(
                    f'{key} has no effect on an "{access}" buffer; make it "inout", or drop {key}'
                )
            if name in contents:
                raise node.error(f"the buffer {name} already has a {key}")
            contents[name], shape = read_values(node, element, folder)
            shapes.append((node, shape))
    shape = _agreed_shape(owner, shapes, pointee, lanes)
    if part := owner.table().get("written"):
        if access != "out":
            raise part.error(
                'written goes with access = "out"; the reference of an "inout" buffer gives all of it'
            )
        buffers.written[name] = _part(part, shape, lanes)
    limits = None
    if values := owner.table().get("values"):
        if access == "out" or name in buffers.data:
            raise values.error(
                "values has no effect " + ("beside data" if access != "out" else 'on an "out" buffer')
            )
        if isinstance(values.value, str):
            buffers.makers[name] = read_function(values, folder)
        else:
            limits = _limits(values, element)
    buffers.pointers.update({at: as_written(one, uses[at], owner, shape) for at, one in pointers.items()})
    buffers.tensors.append(Tensor(name=name, shape=shape, dtype=element.name, access=access, values=limits))


def _limits(node: Node, element: ScalarType) -> Range:
    if not (isinstance(node.value, dict) and node.value):
        raise node.expected('a range, as in { min = 0, max = 9 }, or a function, as in "refs.py:labels"')
    ends = {key: read_number(end) for key, end in node.table(("min", "max")).items()}
    with node.blamed():
        return checked_range(ends, element)


def read_function(node: Node, folder: Path) -> tuple[Path, str]:
    file, _, function = (part.strip() for part in node.text().rpartition(":"))
    if not file or not function.isidentifier():
        raise node.expected('a Python file and a function, as in "refs.py:scale"')
    return existing_file(node, folder, file.removesuffix(":")), function


def _shape(node: Node) -> Shape:
    if len(node.some_items()) > MAX_AXES:
        raise node.error(f"a shape has at most {MAX_AXES} axes")
    return tuple(item.integer(1) for item in node.items())


def _part(node: Node, shape: Shape, lanes: int) -> tuple[slice, ...]:
    """For each axis, so many from its start, or a range. Axes that are left out are whole."""
    items = node.some_items()
    if len(items) > len(shape):
        raise node.error(f"written has {len(items)} axes, and the buffer has {len(shape)}")
    # Without a shape, the lanes of vectors lie along the one axis.
    width = lanes if len(shape) == 1 else 1
    part = []
    for item, length in zip(items, shape, strict=False):
        span = read_range(item) if isinstance(item.value, dict) else range(item.integer(0))
        if span.start < 0 or span.stop * width > length:
            raise item.error(
                f"written: {span.start} to {span.stop - 1} is outside an axis of {length // width}"
            )
        if span.step > 1 and width > 1:
            raise item.error("written: a step over vectors needs a shape")
        part.append(slice(span.start * width, span.stop * width, span.step))
    return tuple(part)


def _access(pointers: Mapping[Position, Pointer]) -> Access:
    """A buffer that its first launch only writes needs no input, whatever the later ones do."""
    first = min(pointers)[0]
    if all(pointer.access == "out" for (launch, _), pointer in pointers.items() if launch == first):
        return "out"
    return "in" if all(pointer.access == "in" for pointer in pointers.values()) else "inout"


def _pointer(node: Node, buffer: str, owners_type: ArgType) -> Pointer:
    written = node.need("access", '"in", "out" or "inout"').choice("access", ACCESSES)
    access: Access = next(access for access in ACCESSES if access == written)
    pointee = argument_type(node) if "type" in node.value and not image_axes(node) else owners_type
    with node.blamed():
        return Pointer(name=argument_name(node), buffer=buffer, type=str(pointee), access=access)


def _agreed_shape(owner: Node, shapes: list[tuple[Node, Shape]], pointee: ArgType, lanes: int) -> Shape:
    if not shapes:
        raise owner.error("a buffer needs size, data or want, as in size = 64, or a shape")
    first, elements = shapes[0][0], math.prod(shapes[0][1])
    each = f" (each {str(pointee).rstrip('*')} takes {lanes})" if lanes > 1 else ""
    for node, shape in shapes[1:]:
        if math.prod(shape) != elements:
            raise node.error(
                f"{node.key} has {math.prod(shape)} elements, {first.key} gives {elements}{each}"
            )
    if elements % lanes:
        raise first.error(f"{first.key} has {elements} elements, which is no whole number of vectors{each}")
    stated = (shape for node, shape in shapes if node.key == "shape")
    return next(stated, None) or max((shape for _, shape in shapes), key=len)
