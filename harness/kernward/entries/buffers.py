"""The buffers among a kernel entry's arguments: their tensors, contents and pointers."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kernward.entries.nodes import Node
from kernward.entries.values import Shape, read_values
from kernward.model.entries import Values
from kernward.model.errors import unknown
from kernward.model.kernels import ACCESSES, Access
from kernward.model.operations import Tensor
from kernward.model.plans import WORKSPACE, Pointer
from kernward.model.types import SCALARS, ArgType, parse_type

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
