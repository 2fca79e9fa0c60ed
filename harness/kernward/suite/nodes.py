"""A TOML value that knows where it came from, and the ways to read one."""

import contextlib
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernward.formats.options import split_words
from kernward.messages import nearest, unknown
from kernward.model.errors import KernwardError
from kernward.suite.expressions import Expression, Names, parse

KeyPath = tuple[str | int, ...]

_FLAG_AND_VALUE = re.compile(r"--?[A-Za-z][\w-]*\s")
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)\}")
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?)\s*(?:([kmgt])(i?)b|b|bytes)?")


class NodeError(KernwardError):
    """A fault in one value of a document. `word` narrows it down inside a string of several lines."""

    def __init__(self, message: str, path: KeyPath, word: str | None = None) -> None:
        super().__init__(message)
        self.path = path
        self.word = word


@dataclass(frozen=True, slots=True)
class Node:
    value: Any
    path: KeyPath = ()
    scope: Names | None = None
    """The swept values, in a kernel's table. Only there may an expression stand for a number."""

    def within(self, scope: Names) -> "Node":
        return replace(self, scope=scope)

    def _member(self, value: Any, key: str | int) -> "Node":
        """A merged table holds nodes, each with the place where it was written."""
        if isinstance(value, Node):
            return Node(value.value, value.path, self.scope)
        return Node(value, (*self.path, key), self.scope)

    @property
    def key(self) -> str:
        return next((part for part in reversed(self.path) if isinstance(part, str)), "the file")

    def error(self, message: str, word: str | None = None) -> NodeError:
        return NodeError(message, self.path, word)

    def expected(self, what: str) -> NodeError:
        return self.error(f"{self.key}: expected {what}, found {_shown(self.value)}")

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Gives this value's place to an error that has none."""
        try:
            yield
        except NodeError:
            raise
        except KernwardError as error:
            raise self.error(str(error)) from None

    def items(self) -> list["Node"]:
        """A list's items. A single value is a list of one."""
        if not isinstance(self.value, list):
            return [self]
        return [self._member(item, position) for position, item in enumerate(self.value)]

    def some_items(self) -> list["Node"]:
        if self.value == []:
            raise self.error(f"{self.key} is an empty list; fill it, or leave the key out")
        return self.items()

    def table(self, keys: Collection[str] | None = None) -> "Table":
        """A table's values. With `keys`, any other key is an error."""
        if not isinstance(self.value, dict):
            raise self.expected(f"a table with keys among {', '.join(keys)}" if keys else "a table")
        table = {key: self._member(value, key) for key, value in self.value.items()}
        for key, node in table.items():
            if keys is not None and key not in keys:
                raise node.error(unknown("key", key, keys))
        return table

    def need(self, key: str, example: str) -> "Node":
        """The value of a key that this table must have."""
        if key not in self.value:
            raise self.error(f"{key} is missing; add it, as in {key} = {example}")
        return self._member(self.value[key], key)

    def string(self) -> str:
        if not isinstance(self.value, str):
            raise self.expected("a string in quotes")
        if "\0" in self.value:
            raise self.error(f"{self.key} holds a NUL character")
        return self.value

    def text(self) -> str:
        """A string that says something, without the space round it."""
        if text := self.string().strip():
            return text
        raise self.error(f"{self.key} is empty")

    def word(self) -> str:
        """A string, or a number as a command line would have it."""
        return str(self.value) if type(self.value) in (int, float) else self.string()

    def filled(self) -> "Node":
        """In a sweep, with each `{name}` in a string, or in a list's strings, replaced by its value."""
        scope = self.scope
        if not scope or not isinstance(self.value, str | list):
            return self
        if isinstance(self.value, list):
            return replace(self, value=[item.filled().value for item in self.items()])

        def value_of(match: re.Match[str]) -> str:
            if match[1] not in scope:
                raise self.error(f"{self.key}: {unknown('swept name', match[1], scope)}")
            return str(scope[match[1]])

        return replace(self, value=_PLACEHOLDER.sub(value_of, self.value))

    def expression(self, names: Names, *, real: bool = False, condition: bool = False) -> Expression:
        text = self.text()
        try:
            expression = parse(text, real=real, condition=condition)
            if expression.names and not names:
                raise KernwardError(f"{min(expression.names)} is not a swept name: the entry has no sweep")
            expression.require(names, "swept name")
        except KernwardError as error:
            raise self.faulty(error) from None
        return expression

    def faulty(self, error: KernwardError) -> NodeError:
        return self.error(f"{self.key}: in the expression {_shown(self.value)}: {error}")

    def computed(self, *, real: bool = True) -> Any:
        """The value, or what it comes to if it is an expression."""
        if not isinstance(self.value, str) or self.scope is None:
            return self.value
        expression = self.expression(self.scope, real=real)
        try:
            return expression(self.scope)
        except KernwardError as error:
            raise self.faulty(error) from None

    def words(self) -> list[str]:
        """A list of words, or a string split as a shell would split it."""
        if isinstance(self.value, list):
            return [item.word() for item in self.items()]
        if not isinstance(self.value, str):
            raise self.expected("a string or a list of words")
        line = self.string()
        try:
            return split_words(line)
        except KernwardError as fault:
            raise self.error(f"{self.key}: {_shown(line)} has {fault}") from None

    def flags(self) -> list[str]:
        """As `words`, but a list's item may also be a flag with its values, as in "-n 64"."""
        if not isinstance(self.value, list):
            return self.words()
        return [
            word
            for item in self.items()
            for word in (item.words() if _FLAG_AND_VALUE.match(item.word()) else [item.word()])
        ]

    def choice(self, what: str, choices: Collection[str]) -> str:
        """One of the choices, written in any letter case."""
        for choice in choices:
            if choice.lower() == self.text().lower():
                return choice
        raise self.error(unknown(what, self.text(), choices))

    def flag(self) -> bool:
        spelled = str(self.value).strip().lower()
        if spelled not in ("true", "false", "1", "0"):
            raise self.expected("true or false")
        return spelled in ("true", "1")

    def integer(self, least: int | None = None) -> int:
        value = self._numeric(real=False)
        if not (isinstance(value, int) or value.is_integer()) or (least is not None and value < least):
            error = self.expected("a whole number" + ("" if least is None else f" of {least} or more"))
            raise (
                self.error(f"{error}, which is {value}")
                if self.scope and isinstance(self.value, str)
                else error
            )
        return int(value)

    def amount(self, what: str, *, zero: bool = False) -> float:
        """A finite number above 0, or from 0 on."""
        value = self._numeric()
        if not 0 <= value < math.inf or (value == 0 and not zero):
            raise self.expected(f"{what}, {'0 or more' if zero else 'above 0'}")
        return float(value)

    def size(self) -> int:
        """Bytes: a number, or a string such as "8 GiB"."""
        if not isinstance(self.value, str):
            return self.integer(0)
        if not (match := _SIZE.fullmatch(self.value.strip().lower())):
            if self.scope is not None:
                return self.integer()
            raise self.expected('a number of bytes, or a size such as "64 KiB" or "8 GiB"')
        power = "kmgt".index(match[2]) + 1 if match[2] else 0
        return round(float(match[1]) * int((1024 if match[3] else 1000) ** power))

    def _numeric(self, *, real: bool = True) -> int | float:
        """The number, quoted or not; NaN for anything else."""
        if isinstance(self.value, str):
            with contextlib.suppress(ValueError):
                if self.value not in (self.scope or ()):
                    return float(self.value)
        value = self.computed(real=real)
        return value if type(value) in (int, float) else math.nan


Table = Mapping[str, Node]


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list"
    text = repr(value) if isinstance(value, str) else str(value).lower()
    return text if len(text) <= 80 else f"{text[:77]}..."


def beside(folder: Path, written: str) -> Path:
    """A path from a file in `folder`, made absolute. Backslashes separate folders too."""
    path = folder / os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111 (Path's raises for ~x)
    # The file keeps its name, since its suffix tells its format even where it is a link.
    return Path(os.path.realpath(path.parent), path.name)


def existing_file(node: Node, folder: Path, written: str | None = None) -> Path:
    """The file that a value names, or that `written`, a part of it, does."""
    path = beside(folder, written or node.text())
    if os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
        return path
    try:
        others = (file for file in path.parent.iterdir() if file.suffix != ".toml" or path.suffix == ".toml")
        close = nearest(path.name, (file.name for file in others if file.is_file()))
    except OSError:
        close = []
    hint = f"did you mean {close[0]!r}?" if close else "paths are relative to the entry file"
    raise node.error(f"{node.key}: there is no file {path}; {hint}")
