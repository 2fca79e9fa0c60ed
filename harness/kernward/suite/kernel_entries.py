"""The `[entry.kernel]` table. What the contract check judges is loaded as written, right or wrong."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.formats.options import anchor_includes
from kernward.messages import unknown
from kernward.model.entries import KernelSpec, Values
from kernward.model.operations import Tensor
from kernward.model.plans import (
    ACCESSES,
    WORKSPACE,
    Access,
    Kernel,
    Launch,
    Local,
    Pointer,
    Scalar,
    Struct,
    Value,
)
from kernward.model.types import SCALARS, ArgType, ScalarType, parse_type
from kernward.suite.nodes import Node, beside, existing_file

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


def read_number(node: Node) -> float:
    """Any number, inf and nan included. A boolean is 1 or 0."""
    if not isinstance(node.value, int | float):
        raise node.expected("a number")
    return int(node.value) if isinstance(node.value, bool) else node.value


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
    if element.name == "bfloat16" or not np.can_cast(array.dtype, element.numpy):
        flat = array.ravel(order="K")
        for start in range(0, flat.size, _CHUNK):
            for value in _extremes(flat[start : start + _CHUNK], element):
                if not element.holds(value):
                    raise node.error(f"{path}: {_misfit(value, element)}")
    return tuple(array.shape) or (1,)


def _extremes(chunk: NDArray[Any], element: ScalarType) -> list[float]:
    """The values that are hardest to fit: the least, the greatest and, for integers, a fraction."""
    if not element.is_integer:
        chunk = chunk[np.isfinite(chunk)]
    elif chunk.dtype.kind == "f" and (fractions := chunk[chunk != np.trunc(chunk)]).size:
        return [fractions[0].item()]
    return [chunk.min().item(), chunk.max().item()] if chunk.size else []


_OWNER_KEYS = ("name", "type", "access", "size", "data", "want")
_ALIAS_KEYS = ("name", "type", "access", "same_as", "want")


@dataclass(frozen=True, kw_only=True)
class Buffers:
    pointers: dict[int, Pointer]
    """By the argument's position."""
    tensors: list[Tensor]
    data: dict[str, Values]
    want: dict[str, Values]


def argument_name(node: Node) -> str:
    return node.table()["name"].string().strip() if "name" in node.value else ""


def argument_type(node: Node) -> ArgType:
    written = node.need("type", '"float*"')
    with written.blamed():
        return parse_type(written.text())


def read_buffers(arguments: Mapping[int, Node], folder: Path) -> Buffers:
    """`arguments` are the tables of the pointer arguments, by position."""
    owners = {position: node for position, node in arguments.items() if "same_as" not in node.value}
    uses = {position: {position: node} for position, node in owners.items()}
    named: dict[str, list[int]] = {}
    for position, node in owners.items():
        named.setdefault(argument_name(node), []).append(position)
    for position, node in arguments.items():
        node.table(_OWNER_KEYS if position in owners else _ALIAS_KEYS)
        if position not in owners:
            uses[_owner(node.table()["same_as"], named)][position] = node
    buffers = Buffers(pointers={}, tensors=[], data={}, want={})
    for position, name in _tensor_names(owners).items():
        _add(buffers, name, owners[position], uses[position], folder)
    return buffers


def _owner(same_as: Node, named: Mapping[str, list[int]]) -> int:
    name = same_as.text()
    if name not in named:
        raise same_as.error(f"same_as: {unknown('buffer', name, filter(None, named))}")
    if len(named[name]) > 1:
        raise same_as.error(f"same_as: {len(named[name])} buffers are named {name!r}; rename one")
    return named[name][0]


def _tensor_names(owners: Mapping[int, Node]) -> dict[int, str]:
    """The argument's name, or `arg3` where that is missing or could mean another buffer."""
    names = {position: argument_name(node) for position, node in owners.items()}
    counts = Counter(names.values())
    return {
        position: name
        if name not in ("", WORKSPACE) and counts[name] == 1 and not re.fullmatch(r"arg\d+", name)
        else f"arg{position}"
        for position, name in names.items()
    }


def _add(buffers: Buffers, name: str, owner: Node, uses: Mapping[int, Node], folder: Path) -> None:
    pointee = argument_type(owner)
    element = SCALARS["uchar"] if pointee.scalar.kind == "void" else pointee.scalar
    pointers = {position: _pointer(node, name, pointee) for position, node in uses.items()}
    accesses = {pointer.access for pointer in pointers.values()}
    access = accesses.pop() if len(accesses) == 1 else "inout"
    shapes: list[tuple[Node, Shape]] = []
    lanes = pointee.element_size // element.size
    if size := owner.table().get("size"):
        shapes.append((size, (size.integer(1) * lanes,)))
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
    buffers.pointers.update(pointers)
    buffers.tensors.append(Tensor(name=name, shape=shape, dtype=element.name, access=access))


def _pointer(node: Node, buffer: str, owners_type: ArgType) -> Pointer:
    written = node.need("access", '"in", "out" or "inout"').choice("access", ACCESSES)
    access: Access = next(access for access in ACCESSES if access == written)
    pointee = argument_type(node) if "type" in node.value else owners_type
    with node.blamed():
        return Pointer(name=argument_name(node), buffer=buffer, type=str(pointee), access=access)


def _agreed_shape(owner: Node, shapes: list[tuple[Node, Shape]], pointee: ArgType, lanes: int) -> Shape:
    if not shapes:
        raise owner.error("a buffer needs size, data or want, as in size = 64")
    first, elements = shapes[0][0], math.prod(shapes[0][1])
    each = f" (each {str(pointee).rstrip('*')} takes {lanes})" if lanes > 1 else ""
    for node, shape in shapes[1:]:
        if math.prod(shape) != elements:
            raise node.error(
                f"{node.key} has {math.prod(shape)} elements, {first.key} gives {elements}{each}"
            )
    if elements % lanes:
        raise first.error(f"{first.key} has {elements} elements, which is no whole number of vectors{each}")
    return max((shape for _, shape in shapes), key=len)


_KEYS = ("source", "name", "options", "global", "local", "args", "reference", "index_type")
_ARGUMENT_KEYS = (
    "name",
    "type",
    "access",
    "size",
    "data",
    "want",
    "same_as",
    "value",
    "bytes",
    "fields",
    "packed",
)


def read_kernel(node: Node, folder: Path, entry_keys: Collection[str]) -> KernelSpec:
    if not isinstance(node.value, dict):
        raise node.expected("an [entry.kernel] table")
    for key, stray in node.table().items():
        if key in entry_keys and key not in _KEYS:
            raise stray.error(f"{key} belongs to the entry; move it above [entry.kernel]")
    table = node.table(_KEYS)
    arguments = table["args"].items() if "args" in table else []
    pointers = {position: item for position, item in enumerate(arguments) if _is_pointer(item)}
    buffers = read_buffers(pointers, folder)
    launch = Launch(
        kernel=_kernel(node, folder),
        args=[buffers.pointers.get(position) or _by_value(item) for position, item in enumerate(arguments)],
        global_size=_work_size(node.need("global", "[64]")),
        local_size=_work_size(table["local"]) if "local" in table else None,
    )
    reference = table.get("reference")
    if reference and all(tensor.access == "in" for tensor in buffers.tensors):
        raise reference.error('reference has nothing to compute: no buffer is "out" or "inout"')
    return KernelSpec(
        launch=launch,
        tensors=tuple(buffers.tensors),
        data=buffers.data,
        want=buffers.want,
        reference=_reference(reference, folder) if reference else None,
    )


def _kernel(node: Node, folder: Path) -> Kernel:
    table = node.table()
    source = [existing_file(item, folder) for item in node.need("source", '"scale.cl"').some_items()]
    name = node.need("name", '"the_kernel"').text()
    written = table["options"].flags() if "options" in table else []
    options = anchor_includes(written, lambda name: beside(folder, name))
    index = table.get("index_type")
    with (index or node).blamed():
        index_type = str(parse_type(index.text())) if index else None
        return Kernel(source=source, name=name, options=options, index_type=index_type)


def _work_size(node: Node) -> tuple[int, ...]:
    return tuple(item.integer() for item in node.items())


def _reference(node: Node, folder: Path) -> tuple[Path, str]:
    file, _, function = (part.strip() for part in node.text().rpartition(":"))
    if not file or not function.isidentifier():
        raise node.expected('a Python file and a function, as in "refs.py:scale"')
    return existing_file(node, folder, file.removesuffix(":")), function


def _form(node: Node) -> str:
    return node.need("type", '"float*"').text().lower()


def _is_pointer(node: Node) -> bool:
    return "same_as" in node.table(_ARGUMENT_KEYS) or _form(node).endswith("*")


def _by_value(node: Node) -> Value:
    if _form(node) != "local":
        return _member(node)
    _refuse_other_keys(node, "bytes")
    size = node.need("bytes", "256")
    return Local(
        name=argument_name(node), bytes=size.size() if isinstance(size.value, str) else size.integer()
    )


def _member(node: Node) -> Scalar | Struct:
    node.table(_ARGUMENT_KEYS)
    form = _form(node)
    if form == "local" or form.endswith("*"):
        raise node.error(f"a struct's field is a number, a vector or a struct, not {form}")
    if form == "struct":
        _refuse_other_keys(node, "fields", "packed")
        fields = node.need("fields", '[{ type = "int", value = 1 }]').some_items()
        packed = "packed" in node.value and node.table()["packed"].flag()
        return Struct(name=argument_name(node), fields=[_member(field) for field in fields], packed=packed)
    for key, meant in (("bytes", "local"), ("fields", "struct")):
        if key in node.value:
            raise node.error(f'{key} goes with type = "{meant}", not {form!r}')
    spelled = str(argument_type(node))
    _refuse_other_keys(node, "value")
    value = node.need("value", "1")
    lanes = tuple(read_number(item) for item in value.items())
    is_vector = isinstance(value.value, list)
    return Scalar(name=argument_name(node), type=spelled, value=lanes if is_vector else lanes[0])


def _refuse_other_keys(node: Node, own: str, *optional: str) -> None:
    for key, stray in node.table().items():
        if key not in ("name", "type", own, *optional):
            buffer = f'; a buffer\'s type ends in *, as in "{_form(node)}*"' if own == "value" else ""
            raise stray.error(f"an argument of type {_form(node)} takes {own}, not {key}{buffer}")
