"""The `[entry.kernel]` table. What the contract check judges is loaded as written, right or wrong."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from kernward.formats.files import language_of
from kernward.formats.options import anchor_includes
from kernward.model.entries import KernelSpec
from kernward.model.operations import Tensor
from kernward.model.plans import (
    Kernel,
    Launch,
    Local,
    Scalar,
    Struct,
    Value,
)
from kernward.model.signatures import Signature
from kernward.model.types import parse_type
from kernward.suite.argument_types import leaves_types, with_types
from kernward.suite.buffers import (
    BUFFER_KEYS,
    argument_name,
    argument_type,
    read_buffers,
    read_function,
    read_number,
)
from kernward.suite.expressions import Names
from kernward.suite.images import SAMPLER_KEYS, image_axes, read_sampler
from kernward.suite.nodes import Node, beside, existing_file

MAX_LAUNCHES = 64

_SIZES = ("global", "local", "grid", "block")
_KEYS = ("source", "name", "options", *_SIZES, "shared", "args", "reference", "index_type")
_ARGUMENT_KEYS = (*BUFFER_KEYS, "value", "bytes", "fields", "packed", *SAMPLER_KEYS)


def launch_tables(own: Node | None, default: Node | None, entry_keys: Collection[str]) -> list[Node]:
    """An entry's launches, each with the keys of `[defaults.kernel]` that it does not set."""
    if own is None or default is None or isinstance(default.value, list):
        written, inherited = own or default, {}
    else:
        written, inherited = own, _table(default, entry_keys)
    assert written is not None
    if len(written.some_items()) > MAX_LAUNCHES:
        raise written.error(f"an entry has at most {MAX_LAUNCHES} launches")
    launches, tables = [], [_table(node, entry_keys) for node in written.items()]
    if any("reference" in table for table in tables):
        inherited.pop("reference", None)
    for node, table in zip(written.items(), tables, strict=True):
        replaced = ("grid",) * ("global" in table) + ("global",) * ("grid" in table)
        replaced += ("block",) * ("local" in table) + ("local",) * ("block" in table)
        kept = {key: value for key, value in inherited.items() if key not in replaced}
        launches.append(Node(kept | table, node.path))
    return launches


def _table(node: Node, entry_keys: Collection[str]) -> dict[str, Node]:
    if not isinstance(node.value, dict):
        raise node.expected("an [entry.kernel] table")
    for key, stray in node.table().items():
        if key in entry_keys and key not in _KEYS:
            raise stray.error(f"{key} belongs to the entry; move it above [entry.kernel]")
    table = dict(node.table(_KEYS))
    for one, other in (("global", "grid"), ("local", "block")):
        if one in table and other in table:
            raise table[other].error(f"{other} stands for {one}; give one of the two")
    return table


def group_sizes(launches: Sequence[Node]) -> list[Node]:
    return [value for node in launches for key, value in node.table().items() if key in ("local", "block")]


def read_kernel(launches: Sequence[Node], swept: Names, folder: Path) -> KernelSpec:
    """The launches for one choice of the swept values."""
    typed = functools.partial(_read, launches, swept, folder)
    spec = typed([None] * len(launches))
    return replace(spec, typed=typed) if any(map(leaves_types, launches)) else spec


def _read(
    launches: Sequence[Node], swept: Names, folder: Path, signatures: Sequence[Signature | None]
) -> KernelSpec:
    launches = [with_types(*pair).within(swept) for pair in zip(launches, signatures, strict=True)]
    arguments = [node.table()["args"].items() if "args" in node.value else [] for node in launches]
    pointers = {
        (number, position): item
        for number, items in enumerate(arguments)
        for position, item in enumerate(items)
        if _is_pointer(item)
    }
    buffers = read_buffers(pointers, folder, language_of(_kernel(launches[0], folder)))
    passed = [
        [buffers.pointers.get((number, position)) or _by_value(item) for position, item in enumerate(items)]
        for number, items in enumerate(arguments)
    ]
    return KernelSpec(
        launches=tuple(_launch(node, args, folder) for node, args in zip(launches, passed, strict=True)),
        tensors=tuple(buffers.tensors),
        data=buffers.data,
        want=buffers.want,
        reference=_only_reference(launches, buffers.tensors, folder),
        makers=buffers.makers,
        written=buffers.written,
        swept=swept,
    )


def _launch(node: Node, args: Sequence[Value], folder: Path) -> Launch:
    table, kernel = node.table(), _kernel(node, folder)
    shared = table["shared"].size() if "shared" in table else 0
    group = table.get("local") or table.get("block")
    if "grid" in table:
        block = _work_size(group or node.need("block", "[64]"))
        return Launch(kernel=kernel, args=args, grid=_work_size(table["grid"]), block=block, shared=shared)
    return Launch(
        kernel=kernel,
        args=args,
        global_size=_work_size(node.need("global", "[64]")),
        local_size=_work_size(group) if group else None,
        shared=shared,
    )


def _only_reference(
    launches: Sequence[Node], tensors: Sequence[Tensor], folder: Path
) -> tuple[Path, str] | None:
    written = [node.table()["reference"] for node in launches if "reference" in node.value]
    if not written:
        return None
    if all(tensor.access == "in" for tensor in tensors):
        raise written[0].error('reference has nothing to compute: no buffer is "out" or "inout"')
    if other := next((node for node in written if node.text() != written[0].text()), None):
        raise other.error("an entry has one reference, which goes from its inputs to its outputs")
    return read_function(written[0], folder)


def _kernel(node: Node, folder: Path) -> Kernel:
    table = node.table()
    source = [existing_file(item, folder) for item in node.need("source", '"scale.cl"').some_items()]
    name = node.need("name", '"the_kernel"').filled().text()
    written = table["options"].filled().flags() if "options" in table else []
    options = anchor_includes(written, lambda name: beside(folder, name))
    index = table.get("index_type")
    with (index or node).blamed():
        index_type = str(parse_type(index.filled().text())) if index else None
        return Kernel(source=source, name=name, options=options, index_type=index_type)


def _work_size(node: Node) -> tuple[int, ...]:
    return tuple(item.integer() for item in node.items())


def _form(node: Node) -> str:
    return node.need("type", '"float*"').filled().text().lower()


def _is_pointer(node: Node) -> bool:
    return "same_as" in node.table(_ARGUMENT_KEYS) or _form(node).endswith("*") or bool(image_axes(node))


def _by_value(node: Node) -> Value:
    if _form(node) == "sampler_t":
        return read_sampler(node, argument_name(node))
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
    kind = argument_type(node)
    _refuse_other_keys(node, "value")
    value = node.need("value", "1")
    lanes = tuple(read_number(item, real=not kind.scalar.is_integer) for item in value.items())
    is_vector = isinstance(value.value, list)
    return Scalar(name=argument_name(node), type=str(kind), value=lanes if is_vector else lanes[0])


def _refuse_other_keys(node: Node, own: str, *optional: str) -> None:
    for key, stray in node.table().items():
        if key not in ("name", "type", own, *optional):
            buffer = f'; a buffer\'s type ends in *, as in "{_form(node)}*"' if own == "value" else ""
            raise stray.error(f"an argument of type {_form(node)} takes {own}, not {key}{buffer}")
