"""CMake's values in a default configuration: variables, conditions and generator expressions."""

import operator
import re
import shlex
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from kernward.importing.cmake_syntax import MAX_DEPTH, Argument
from kernward.model.errors import KernwardError

MAX_VALUE = 1 << 17

UNSET = re.compile("\0([^\0]*)\0")
"""What a variable that nothing sets expands to: its name, between characters that no input has."""

_FOR_PARENT = "\0parent "
_IN_CACHE, _SET_EMPTY = "\0cache ", "\0empty "
"""Before a name: its value in the cache, and whether its empty value was set or stands for none."""
_NOT_WORKED_OUT = re.compile(r"\0\w+\([^\0]*\)\0")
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
                (_SET_EMPTY + name, "1" * (command == "set" and len(texts) > 1), fixed),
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
    if _NOT_WORKED_OUT.search(written) or len(arguments) > 2:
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


_TRUE = re.compile(r"on|yes|true|y|-?[0-9.]*[1-9][0-9.]*", re.IGNORECASE)
_FALSE = re.compile(r"|off|no|false|n|ignore|(.*-)?notfound|-?[0.]+", re.IGNORECASE)
_UNARY = ("DEFINED", "EXISTS", "TARGET", "COMMAND", "POLICY", "TEST", "IS_DIRECTORY", "IS_ABSOLUTE")
_BINARY = re.compile(r"(STR|VERSION_|PATH_)?(EQUAL|(LESS|GREATER)(_EQUAL)?)|MATCHES|IN_LIST|IS_NEWER_THAN")
_ORDER: dict[str, Callable[[Any, Any], bool]] = {
    "EQUAL": operator.eq,
    "LESS": operator.lt,
    "GREATER": operator.gt,
    "LESS_EQUAL": operator.le,
    "GREATER_EQUAL": operator.ge,
}


class Truth(NamedTuple):
    holds: bool
    """In a default configuration."""
    fixed: bool
    """And in every other."""
    exact: bool = True
    """False where only CMake can tell whether it holds."""


def is_true(value: str) -> bool:
    """Of a variable's value, in which only a lone 0 is a false number."""
    value = UNSET.sub("", value)
    return not _FALSE.fullmatch(value) or (value != "0" and "0" in value)


def evaluate(words: Sequence[Word], variables: Variables, *, sees_files: bool = False) -> Truth:
    """Without `sees_files`, a file that is here now may be missing from another configuration."""
    if sum(word.text in ("(", "NOT") for word in words) > 2 * MAX_DEPTH:
        raise KernwardError("a condition nests too deep")
    truth = _Condition(deque(words), variables, sees_files).chain()
    seen = (text for word in words for text in (word.text, variables.values.get(word.text, "")))
    return truth._replace(exact=truth.fixed or (truth.exact and not any(map(_NOT_WORKED_OUT.search, seen))))


def _changed_at(file: str) -> int | None:
    with suppress(OSError, ValueError):
        return Path(file).stat().st_mtime_ns if file else None
    return None


class _Condition(NamedTuple):
    words: deque[Word]
    variables: Variables
    sees_files: bool

    def chain(self) -> Truth:
        """In CMake, AND and OR bind alike, from the left."""
        left = self._term()
        while joint := self._take(lambda text: text in ("AND", "OR")):
            both, deciding = (left, self._term()), joint == "OR"
            decisive = [side for side in both if side.holds == deciding]
            left = (
                Truth(deciding, any(side.fixed for side in decisive), any(side.exact for side in decisive))
                if decisive
                else Truth(not deciding, all(side.fixed for side in both), all(side.exact for side in both))
            )
        return left

    def _term(self) -> Truth:
        if self._take("NOT".__eq__):
            inner = self._term()
            return inner._replace(holds=not inner.holds)
        if self._take("(".__eq__):
            inner = self.chain()
            self._take(")".__eq__)
            return inner
        if test := self._take(_UNARY.__contains__):
            name = self._next().text
            if test == "EXISTS" and self.sees_files:
                return Truth(_changed_at(name) is not None, True)
            values = self.variables.values
            defined = test == "DEFINED" and bool(values.get(name) or values.get(_SET_EMPTY + name))
            return Truth(defined, defined and name in self.variables.fixed)
        word = self._next()
        if test := self._take(_BINARY.fullmatch):
            return self._compare(word, test, self._next())
        if word.quoted or _TRUE.fullmatch(word.text) or _FALSE.fullmatch(word.text):
            return Truth(bool(_TRUE.fullmatch(word.text)), word.fixed)
        value = self.variables.values.get(word.text, "")
        return Truth(is_true(value), word.fixed and word.text in self.variables.fixed)

    def _compare(self, first: Word, test: str, second: Word) -> Truth:
        (left, left_fixed), (right, right_fixed) = self._operand(first), self._operand(second)
        fixed = left_fixed and right_fixed
        if test == "IS_NEWER_THAN" and self.sees_files:
            one, other = _changed_at(left), _changed_at(right)
            return Truth(one is None or other is None or one >= other, True)
        if test == "IN_LIST":
            return Truth(left in right.split(";"), fixed)
        if test == "MATCHES" and re.fullmatch(r"[\w|^$.-]*", right):
            return Truth(bool(re.search(right, left)), fixed)
        if test.startswith("STR"):
            return Truth(_ORDER[test.removeprefix("STR")](left, right), fixed)
        if test in _ORDER and all(re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", side) for side in (left, right)):
            return Truth(_ORDER[test](float(left), float(right)), fixed)
        # CMake too finds that what is not a number is neither less, equal nor greater.
        return Truth(False, False, exact=test in _ORDER)

    def _operand(self, word: Word) -> tuple[str, bool]:
        values = self.variables.values
        was_unset = values.get(_SET_EMPTY + word.text) == values.get(word.text) == ""
        if was_unset and not word.quoted and word.text in self.variables.fixed:
            return word.text, word.fixed
        if not word.quoted and word.text in values:
            return self.variables.values[word.text], word.fixed and word.text in self.variables.fixed
        # A bare name may be a variable that the file above this one sets.
        return UNSET.sub("", word.text), word.fixed and (word.quoted or not re.match("[A-Z]", word.text))

    def _next(self) -> Word:
        return self.words.popleft() if self.words else Word("", 0, fixed=False)

    def _take(self, wanted: Callable[[str], object]) -> str:
        if self.words and not self.words[0].quoted and wanted(self.words[0].text):
            return self.words.popleft().text
        return ""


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
