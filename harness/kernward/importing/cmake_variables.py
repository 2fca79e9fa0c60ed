"""CMake's variables: their values in a default configuration, and which of them another could change."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kernward.importing.cmake_syntax import Argument
from kernward.model.errors import KernwardError

MAX_VALUE = 1 << 17

UNSET = re.compile("\0([^\0]*)\0")
"""What a variable that nothing sets expands to: its name, between characters that no input has."""

_FOR_PARENT = "\0parent "
_PIECE = re.compile(r"\\.|\$(?:ENV|CACHE)?\{|\}|[^\\$}]+|.", re.DOTALL)
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\r": "\r", "\\\n": "", "\\;": "\\;"}


class Word(NamedTuple):
    text: str
    line: int
    quoted: bool = False
    fixed: bool = True
    """It is the same in every configuration."""


@dataclass
class Variables:
    values: dict[str, str] = field(default_factory=dict)
    fixed: set[str] = field(default_factory=set)
    """The names that no option of the build bears on."""
    has_parent: bool = False

    def copy(self) -> "Variables":
        return Variables(dict(self.values), set(self.fixed), self.has_parent)

    def inner(self) -> "Variables":
        """For a function or a subdirectory."""
        values = {name: value for name, value in self.values.items() if not name.startswith(_FOR_PARENT)}
        return Variables(values, self.fixed & values.keys(), has_parent=True)

    def in_parent(self, name: str) -> str:
        """The name under which a value waits for `after`. An excerpt has no parent, and keeps the value."""
        return _FOR_PARENT * self.has_parent + name

    def after(self, inner: "Variables") -> "Variables":
        """These, with what the inner scope set for its parent."""
        for waiting, value in inner.values.items():
            if waiting.startswith(_FOR_PARENT):
                name, fixed = waiting.removeprefix(_FOR_PARENT), waiting in inner.fixed
                # What only another configuration sets is empty here.
                self.assign(name, value if value or fixed else self.values.get(name, ""), fixed=fixed)
        return self

    def assign(self, name: str, value: str, *, fixed: bool) -> None:
        self.values[name] = _bounded(value)
        (self.fixed.add if fixed else self.fixed.discard)(name)

    def items(self, name: str) -> list[str]:
        return split_list(self.values.get(name, ""))

    def words(self, arguments: Iterable[Argument]) -> list[Word]:
        """Arguments as a command receives them."""
        words = []
        for argument in arguments:
            text, fixed = (argument.text, True) if argument.kind == "bracket" else self._expand(argument.text)
            quoted = argument.kind != "unquoted"
            words += [
                Word(item, argument.line, quoted, fixed) for item in ([text] if quoted else split_list(text))
            ]
        return words

    def _expand(self, text: str) -> tuple[str, bool]:
        if "$" not in text and "\\" not in text:
            return text, True
        openers: list[str] = []
        levels, fixed = [""], True
        for piece in _PIECE.findall(text):
            if piece.startswith("$") and piece.endswith("{"):
                openers.append(piece)
                levels.append("")
            elif piece == "}" and openers:
                name = levels.pop().replace("\0", "")
                name = f"ENV{{{name}}}" if openers.pop() == "$ENV{" else name
                levels[-1] += self.values.get(name, f"\0{name}\0")
                fixed &= name in self.fixed
            else:
                levels[-1] += _ESCAPES.get(piece, piece[1:]) if piece.startswith("\\") else piece
            _bounded(levels[-1])
        return "${".join(levels), fixed


def _bounded(value: str) -> str:
    if len(value) > MAX_VALUE:
        raise KernwardError(f"a value grows past {MAX_VALUE:,} characters")
    return value


def as_written(text: str) -> str:
    return UNSET.sub(r"${\1}", text)


def split_list(text: str) -> list[str]:
    """A semicolon parts nothing after a backslash, or between square brackets."""
    items: list[list[str]] = []
    depth = 0
    for piece in re.split(r"(?<!\\);", text):
        if not depth:
            items.append([])
        items[-1].append(piece.replace("\\;", ";"))
        depth += piece.count("[") - piece.count("]")
    return [item for item in map(";".join, items) if item]
