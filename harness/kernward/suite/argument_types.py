"""Arguments whose `type` is left to the kernel's signature.

Only a child can read a source's signature, so such an entry is read twice: at collection with types that
hold any value, and in the child with the kernel's own.
"""

from collections.abc import Sequence

from kernward.model.findings import Code, Finding, FindingError
from kernward.model.signatures import Kind, Parameter, Signature
from kernward.suite.nodes import Node

_FORMS = {"fields": "struct", "bytes": "local", "value": "double", "access": "double*"}
"""The key that tells what an argument is, and its type while the signature is unknown."""


def leaves_types(launch: Node) -> bool:
    return any(_form(node) in ("double", "double*") for node in _arguments(launch))


def with_types(launch: Node, signature: Signature | None) -> Node:
    """The launch's table with a type for each argument. What does not suit is left to the contract check."""
    arguments = _arguments(launch)
    if not any(map(_form, arguments)):
        return launch
    if signature and len(signature.params) != len(arguments):
        # Positions may have slipped, and the count is the thing to report.
        known: Sequence[Parameter | None] = [one if one.scalar else None for one in signature.params]
    else:
        known = signature.params if signature else ()
    typed = []
    for position, node in enumerate(arguments):
        param, table = known[position] if position < len(known) else None, node.value
        if form := _form(node):
            declared = _declared(form, param, position, signature) if param and signature else None
            table = table | {"type": declared or _provisional(form, table)}
            if not declared and ("data" in table or "want" in table):
                # How many values they stand for depends on the lanes.
                table = {
                    key: value for key, value in table.items() if key not in ("size", "shape", "written")
                }
        typed.append(Node(table, node.path))
    return Node(launch.value | {"args": Node(typed, launch.table()["args"].path)}, launch.path)


def _arguments(launch: Node) -> list[Node]:
    return launch.table()["args"].items() if "args" in launch.value else []


def _form(node: Node) -> str:
    """Empty where the type is given, or is that of another argument."""
    if not isinstance(node.value, dict) or "type" in node.value or "same_as" in node.value:
        return ""
    return next((form for key, form in _FORMS.items() if key in node.value), "")


def _provisional(form: str, table: dict[str, object]) -> str:
    value = table.get("value")
    return f"{form}{len(value)}" if isinstance(value, list) and len(value) in (2, 3, 4, 8, 16) else form


def _declared(form: str, param: Parameter, position: int, signature: Signature) -> str | None:
    if form == "double*":
        suits, scalar = param.kind is Kind.BUFFER or param.maybe_pointer, param.kind is Kind.BUFFER
    else:
        suits = scalar = form == "double" and param.kind in (Kind.SCALAR, Kind.BYTES)
    if not suits:
        return None
    if not (scalar and param.scalar):
        raise FindingError(
            Finding(
                code=Code.ARG_TYPE,
                message=f"{signature.name}: argument {position} has no type, and `{param}` does not give one",
                kernel=signature.name,
                subject=param.name or f"argument {position}",
                place=str(signature.file),
                hint="write its `type` in the entry",
            )
        )
    name = param.scalar.removeprefix("u") if param.signless else param.scalar
    return f"{name}{param.lanes if param.lanes > 1 else ''}{'*' * (form == 'double*')}"
