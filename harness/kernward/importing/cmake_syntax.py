"""CMake's grammar: text to commands, and commands to nested sections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from kernward.formats.text import Lines
from kernward.importing.found import Place
from kernward.model.errors import KernwardError

MAX_DEPTH = 40
_MAX_UNCLOSED = 20

_BRACKETED = r"\[(?P<level>=*)\[(?P<bracket>.*?)\](?P=level)\]"
_QUOTED = r'(?>[^"\\]|\\.)*+'
_TOKEN = re.compile(
    rf"""
    \s++
    | (?P<comment>\#)?{_BRACKETED}
    | \#(?!\[=*\[)[^\n]*+
    | "(?P<quoted>{_QUOTED})"
    | (?P<paren>[()])
    | (?!\[=*\[)(?P<unquoted>(?:[^\s()\#"\\]|\\.)(?>[^\s()\#"\\]|\\.|"(?>[^"\\\n]|\\.)*+"|(?<=\$)\(\w+\))*+)
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT = re.compile(rf"[ \t]*\#(?:{_BRACKETED}|(?P<open>\[=*\[)?[^\n]*)", re.DOTALL)
_START = re.compile(r"[ \t]*([A-Za-z_]\w*)[ \t]*\(")
_END = re.compile(r"[ \t]*(?=#|\n|\Z|[A-Za-z_]\w*[ \t]*\()")
_OPENERS = ("if", "foreach", "while", "function", "macro", "block")


@dataclass(frozen=True, slots=True)
class Argument:
    kind: Literal["unquoted", "quoted", "bracket"]
    text: str
    line: int


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    """In lower case."""
    arguments: tuple[Argument, ...]
    file: str
    line: int
    body: list["Command"] = field(default_factory=list)
    """What stands between it and its `end...`, or its next branch."""
    branches: list["Command"] = field(default_factory=list)
    """An `if`'s `elseif` and `else`."""

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    def walk(self) -> Iterator["Command"]:
        yield self
        for inner in (*self.body, *self.branches):
            yield from inner.walk()


@dataclass(frozen=True)
class Script:
    commands: list[Command]
    unclosed: list[Command]
    """Commands with no closing parenthesis or quote. Their text is among `other_lines`."""
    other_lines: list[tuple[int, str]]
    """What is neither a command nor a comment: prose, say, round a pasted block."""


def parse(text: str, file: str) -> Script:
    flat, unclosed, other, lines, position = [], [], [], Lines(text), 0
    while position < len(text):
        line = lines.at(position)
        if comment := _COMMENT.match(text, position):
            if comment["open"]:
                raise KernwardError(f"{file}:{line}: the comment #{comment['open']} is not closed")
            position = comment.end()
            continue
        if start := _START.match(text, position):
            arguments, end = _arguments(text, start.end(), lines)
            command = Command(start[1].lower(), arguments, file, line)
            if end is None:
                unclosed.append(command)
                if len(unclosed) > _MAX_UNCLOSED:
                    raise KernwardError(f"{file}:{line}: more than {_MAX_UNCLOSED} commands are not closed")
            # `MIOpen(HIP): ...` is a log's line, not a command.
            elif _END.match(text, end) or lines.at(end) > line:
                flat.append(command)
                position = end
                continue
        end = text.find("\n", position) + 1 or len(text)
        other.append((line, text[position:end].rstrip("\n")))
        position = end
    return Script(_nested(flat, file), unclosed, other)


def _arguments(text: str, position: int, lines: Lines) -> tuple[tuple[Argument, ...], int | None]:
    """A command's arguments, and the position after its `)` if it has one."""
    arguments: list[Argument] = []
    depth = 1
    while token := _TOKEN.match(text, position):
        line, position = lines.at(position), token.end()
        depth += {"(": 1, ")": -1}.get(token["paren"], 0)
        if not depth:
            return tuple(arguments), position
        if token["quoted"] is not None:
            arguments.append(Argument("quoted", token["quoted"], line))
        elif token["bracket"] is not None and not token["comment"]:
            arguments.append(Argument("bracket", token["bracket"].removeprefix("\n"), line))
        elif word := token["paren"] or token["unquoted"]:
            # CMake needs no continuation marks, but people who come from a shell write them.
            arguments.append(Argument("unquoted", word.replace("\\\n", ""), line))
    return (), None


def _nested(flat: list[Command], file: str) -> list[Command]:
    """An excerpt may lack either end of a section, so neither is an error."""
    top: list[Command] = []
    opened: list[Command] = []
    for command in flat:
        innermost = opened[-1] if opened else None
        if command.name.removeprefix("end") in _OPENERS and command.name not in _OPENERS:
            if innermost and command.name == f"end{innermost.name}":
                opened.pop()
        elif command.name in ("elseif", "else"):
            if innermost and innermost.name == "if":
                innermost.branches.append(command)
        else:
            ((innermost.branches or [innermost])[-1].body if innermost else top).append(command)
            if command.name in _OPENERS:
                opened.append(command)
            if len(opened) > MAX_DEPTH:
                raise KernwardError(f"{file}:{command.line}: sections nest more than {MAX_DEPTH} deep")
    return top
