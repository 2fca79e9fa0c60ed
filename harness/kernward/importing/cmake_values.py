"""CMake's values in a default configuration: variables and generator expressions."""

import re
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from kernward.importing.cmake_syntax import MAX_DEPTH, Argument
from kernward.model.errors import KernwardError

MAX_VALUE = 1 << 17

UNSET = re.compile("\0([^\0]*)\0")
"""What a variable that nothing sets expands to: its name, between characters that no input has."""

_FOR_PARENT = "\0parent "
_IN_CACHE, SET_EMPTY = "\0cache ", "\0empty "
"""Before a name: its value in the cache, and whether its empty value was set or stands for none."""
NOT_WORKED_OUT = re.compile(r"\0\w+\([^\0]*\)\0")
FALSE = re.compile(r"|off|no|false|n|ignore|(.*-)?notfound|-?[0.]+", re.IGNORECASE)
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
    """Their values in a default configuration, and which of them another could change."""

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


def is_true(value: str) -> bool:
    """Of a variable's value, in which only a lone 0 is a false number."""
    value = UNSET.sub("", value)
    return not FALSE.fullmatch(value) or (value != "0" and "0" in value)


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


ASSIGNS = re.compile(r"(un)?set|option|list|string|math|separate_arguments|file|cmake_path|get_\w+")


def assignments(
    command: str, texts: Sequence[str], fixed: bool, known: Variables
) -> list[tuple[str, str, bool]]:
    """Each name, its value, and whether that is the same in every configuration."""
    match command, texts:
        case "set", [name, *values, "CACHE", "INTERNAL", _] | [name, *values, "CACHE", _, _, "FORCE"]:
            return _forced(name, ";".join(values), fixed, known)
        case "set", [name, *values, "CACHE", _, _]:
            value = known.values.get(name, ";".join(values))
            # Whether it replaces an ordinary variable of its name depends on a policy.
            is_hidden = name in known.fixed and value not in (
                known.values.get(_IN_CACHE + name),
                ";".join(values),
            )
            value = unknown(command, name) if is_hidden else value
            return [(name, value, False), (_IN_CACHE + name, value, False)]
        case "set" | "unset", [name, *values, "PARENT_SCOPE"]:
            name, value = known.in_parent(name), ";".join(values)
        case ("set", [name] | [name, ""]) | ("unset", [name, *_]):
            return [
                (name, "", fixed),
                (SET_EMPTY + name, "1" * (command == "set" and len(texts) > 1), fixed),
            ]
        case "set", [name, *values]:
            value = ";".join(values)
        case "option", [name, *values]:
            value = known.values.get(name, "".join(values[1:2]))
            return [(name, value, False), (_IN_CACHE + name, value, False)]
        case "separate_arguments", [name, *values]:
            value = _separated(name, values, known)
        case "list", ["APPEND", name, *values] if known.values.get(name):
            value, fixed = ";".join([known.values[name], *values]), fixed and name in known.fixed
        case "list", [action, name, *values] if (
            items := _edited(action, known.items(name), values)
        ) is not None:
            value, fixed = ";".join(items), fixed and name in known.fixed
        case "string", ["APPEND", name, *values]:
            value, fixed = known.values.get(name, "") + "".join(values), fixed and name in known.fixed
        case ("string", ["REPLACE", old, new, name, *values]):
            value = "".join(values).replace(old, new) if len(new) < 100 else f"\0string({name})\0"
        case ("list", ["FIND" | "GET" | "JOIN" | "LENGTH" | "SUBLIST", *_, name]) | (
            "list" | "math",
            [
                "TRANSFORM" | "FILTER" | "INSERT" | "REMOVE_AT" | "POP_BACK" | "POP_FRONT" | "SORT" | "EXPR",
                name,
                *_,
            ],
        ):
            # Better a command that is reported for its unknown value than one with a stale value.
            value, fixed = f"\0{command}({name})\0", False
        case "list", _:
            return []
        case _:
            # Which argument takes the result differs from form to form, so any that names a variable may.
            named = (text for text in texts if text in known.values and not text.startswith("CMAKE_"))
            return [(name, f"\0{command}({name})\0", False) for name in named]
    return [(name, value, fixed)]


def unknown(command: str, name: str) -> str:
    """The value of a variable that only CMake can work out. A test that uses it is not imported."""
    return f"\0{command}({name.replace(chr(0), '')})\0"


def _forced(name: str, value: str, fixed: bool, known: Variables) -> list[tuple[str, str, bool]]:
    """The cache is one for all scopes. Whether an ordinary variable goes on hiding it depends on a policy."""
    before = known.values.get(name)
    seen = (
        value if not before or before in (value, known.values.get(_IN_CACHE + name)) else unknown("set", name)
    )
    return [(name, seen, fixed), (known.in_parent(name), seen, fixed), (_IN_CACHE + name, value, fixed)]


def _separated(name: str, arguments: Sequence[str], known: Variables) -> str:
    written = " ".join(arguments[1:]) if arguments else known.values.get(name, "")
    if NOT_WORKED_OUT.search(written) or len(arguments) > 2:
        return unknown("separate_arguments", name)
    written = UNSET.sub("", written)
    if not arguments or not re.search(r"[\"'\\]", written):
        return ";".join(written.split())
    if arguments[0] != "WINDOWS_COMMAND" and not re.search(r"[\\;]", written):
        with suppress(ValueError):
            return ";".join(shlex.split(written))
    return unknown("separate_arguments", name)


def _edited(action: str, items: list[str], values: Sequence[str]) -> list[str] | None:
    return {
        "APPEND": [*items, *values],
        "PREPEND": [*values, *items],
        "REMOVE_ITEM": [item for item in items if item not in values],
        "REMOVE_DUPLICATES": list(dict.fromkeys(items)),
        "REVERSE": items[::-1],
    }.get(action)


def parsed_arguments(texts: Sequence[str], variables: Variables) -> dict[str, str]:
    """The variables that `cmake_parse_arguments` sets."""
    match texts:
        case ["PARSE_ARGV", first, prefix, options, singles, lists] if first.isdecimal():
            count = variables.values.get("ARGC", "")
            numbers = range(int(first[:9]), int(count[:4]) if count.isdecimal() else 0)
            values = [variables.values.get(f"ARGV{number}", "").replace(";", "\\;") for number in numbers]
        case [prefix, options, singles, lists, *rest]:
            values = [item for text in rest for item in split_list(text)]
        case _:
            return {}
    switches, ones = dict.fromkeys(split_list(options), "FALSE"), split_list(singles)
    taken: dict[str, list[str]] = {keyword: [] for keyword in (*ones, *split_list(lists))}
    unparsed: list[str] = []
    keyword = ""
    for value in values:
        if value in switches:
            switches[value], keyword = "TRUE", ""
        elif value in taken:
            keyword = value
        elif keyword in ones:
            taken[keyword], keyword = [value.replace("\\;", ";")], ""
        else:
            taken.get(keyword, unparsed).append(value)
    joined = {name: ";".join(items) for name, items in (*taken.items(), ("UNPARSED_ARGUMENTS", unparsed))}
    return {f"{prefix}_{name}": value for name, value in (switches | joined).items()}


ASK_THE_BUILD = "import the build folder's CTestTestfile.cmake"
"""The remedy for whatever only CMake itself can work out."""

_INNERMOST = re.compile(r"\$<([\w\0]*):([^<>]*)>")


def generated(word: str) -> str:
    """A word with its generator expressions worked out. A target's file is just its name."""
    for _ in range(min(word.count("$<"), MAX_DEPTH)):
        word = _INNERMOST.sub(_expression, word)
    if "$<" in word:
        raise KernwardError(f"only a build can work out {as_written(word)}")
    return word


def exact(word: str) -> str:
    """The word as ctest gets it. Raises KernwardError where that is not known."""
    if "$<TARGET_FILE:" in word:
        raise KernwardError(f"only a build can work out {as_written(word)}")
    word = generated(word)
    if unset := UNSET.search(word):
        raise KernwardError(f"the value of ${{{unset[1]}}} is not known")
    return word


def _expression(match: re.Match[str]) -> str:
    values = match[2].split(",")
    match match[1], values:
        case (("TARGET_FILE" | "TARGET_FILE_NAME" | "1"), _):
            return match[2]
        case "TARGET_FILE_DIR", _:
            return "\0CMAKE_BINARY_DIR\0"
        case "0", _:
            return ""
        case "BOOL", _:
            return str(int(is_true(match[2])))
        case "NOT", ["0" | "1" as value]:
            return str(1 - int(value))
        case "IF", ["0" | "1" as condition, yes, no]:
            return yes if condition == "1" else no
    return match[0]
