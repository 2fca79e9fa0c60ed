"""The `[entry.kernel]` table. What the contract check judges is loaded as written, right or wrong."""

from collections.abc import Collection
from pathlib import Path

from kernward.entries.buffers import argument_name, argument_type, read_buffers
from kernward.entries.nodes import Node
from kernward.entries.paths import beside, existing_file
from kernward.entries.values import read_number
from kernward.model.entries import KernelSpec
from kernward.model.kernels import Kernel
from kernward.model.plans import Launch, Local, Scalar, Struct, Value
from kernward.model.types import parse_type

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
    options = _absolute_includes(table["options"].flags(), folder) if "options" in table else []
    index = table.get("index_type")
    with (index or node).blamed():
        index_type = str(parse_type(index.text())) if index else None
        return Kernel(source=source, name=name, options=options, index_type=index_type)


def _absolute_includes(options: list[str], folder: Path) -> list[str]:
    result = []
    for previous, option in zip(["", *options], options, strict=False):
        if previous == "-I":
            result.append(str(beside(folder, option)))
        elif option.startswith("-I") and option != "-I":
            result.append(f"-I{beside(folder, option[2:])}")
        else:
            result.append(option)
    return result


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
