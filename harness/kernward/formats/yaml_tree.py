"""YAML as plain lists, tables and strings.

Every scalar stays a string, so the names `n`, `y` and `on` stay names. The tree is built from the
parser's events, which is quicker than a loader and needs no recursion.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from kernward.formats import errors
from kernward.formats import text as content
from kernward.formats.errors import PastLimit, ReadError

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TOO_DEEP = f"the metadata nests deeper than {errors.NESTING}"


class Table(dict[str, Any]):
    """A mapping that knows where it starts."""

    line: int


@dataclass
class _Open:
    """A list or table whose end has not come yet."""

    line: int
    anchor: str | None
    values_before: int
    items: list[Any] = field(default_factory=list)


def documents(text: str, file: Path, first_line: int = 1) -> list[Any]:
    content.check_size(len(text), errors.METADATA_BYTES, file, "the metadata", first_line)
    try:
        # LLVM takes tabs wherever spaces may stand; YAML does not.
        return _build(_Parser(text.replace("\t", " ")), file, first_line)
    except yaml.MarkedYAMLError as error:
        line = first_line + (error.problem_mark.line if error.problem_mark else 0)
        # libyaml looks ahead within a line, and can reach its own limit before it gives an event.
        if "nesting depth" in str(error.problem):
            raise PastLimit(file, _TOO_DEEP, line) from None
        raise ReadError(file, f"the metadata is not valid YAML: {error.problem}", line) from None
    except (yaml.YAMLError, ValueError) as error:
        reason = getattr(error, "reason", error)
        raise ReadError(file, f"the metadata is not valid YAML: {reason}", first_line) from None


def _build(parser: Any, file: Path, first_line: int) -> list[Any]:
    stack = [_Open(first_line, None, 0)]
    anchors: dict[str | None, tuple[Any, int]] = {}
    values = 0
    while (event := parser.get_event()) is not None:
        if isinstance(event, yaml.ScalarEvent):
            values += 1
            stack[-1].items.append(event.value)
            anchors[event.anchor] = (event.value, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append(_Open(_line(event, first_line), event.anchor, values))
            values += 1
            if len(stack) > errors.NESTING + 1:
                raise PastLimit(file, _TOO_DEEP, stack[-1].line)
        elif isinstance(event, yaml.CollectionEndEvent):
            done = stack.pop()
            node = _table(done, file) if isinstance(event, yaml.MappingEndEvent) else done.items
            stack[-1].items.append(node)
            anchors[done.anchor] = (node, values - done.values_before)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise ReadError(file, f"the alias *{event.anchor} has no anchor", _line(event, first_line))
            node, size = anchors[event.anchor]
            values += size
            stack[-1].items.append(node)
        if values > errors.METADATA_VALUES:
            cause = f"the metadata holds more than {errors.METADATA_VALUES:,} values, aliases expanded"
            raise PastLimit(file, cause, _line(event, first_line))
    return stack[0].items


def _line(event: Any, first_line: int) -> int:
    return first_line + int(event.start_mark.line)


def _table(node: _Open, file: Path) -> Table:
    try:
        table = Table(zip(node.items[::2], node.items[1::2], strict=True))
    except TypeError:
        raise ReadError(file, "a key in the metadata is a list or a table", node.line) from None
    table.line = node.line
    return table
