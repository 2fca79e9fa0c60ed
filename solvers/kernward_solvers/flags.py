"""Reads MIOpen-style command lines. It runs for every case at collection, so it is one pass over a table."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kernward import ProblemError

LARGEST = 2**31 - 1
"""The greatest number on a command line: kernels take each of them as an int."""
MOST_ELEMENTS = 2**60
"""In one tensor, so that offsets in bytes fit 64 bits."""

Reader = Callable[[str], Any]
"""Turns a value's text into the value, or raises ValueError with what it expected."""

_TYPE_FLAGS = {"--float": "float", "--half": "half", "--bfloat16": "bfloat16", "--int8": "int8"}


@dataclass(frozen=True)
class Flag:
    """Sets `field` to what `read` makes of the next word or, if `many`, of all up to the next flag."""

    field: str
    read: Reader | None = None
    """None for a switch, which takes no value and sets the field to `value`."""
    many: bool = False
    value: Any = True


class Line(NamedTuple):
    """For each field that a command line sets: its last value, and the word that set it."""

    values: dict[str, Any]
    words: dict[str, str]


def whole(least: int, most: int = LARGEST) -> Reader:
    def read(text: str) -> int:
        if text.isascii() and text.isdigit() and len(text) < 20 and least <= (number := int(text)) <= most:
            return number
        raise ValueError(f"a whole number from {least} to {most}")

    return read


def choice(*names: str) -> Reader:
    spelled = {name.lower(): name for name in names}

    def read(text: str) -> str:
        if text.lower() not in spelled:
            raise ValueError(f"{', '.join(names[:-1])} or {names[-1]}")
        return spelled[text.lower()]

    return read


def only(neutral: str, reason: str) -> Reader:
    """For a feature that is not tested: the flag is accepted with the value that turns it off."""

    def read(text: str) -> str:
        if text != neutral:
            raise ValueError(f"only {neutral} ({reason})")
        return text

    return read


def real(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("a finite number")
    return number


class Syntax:
    """One operation's flags, beside those that every operation takes.

    `flags` is keyed by each flag's spellings, joined by spaces. `commands` maps MIOpenDriver's first
    words to data types; the type goes into the field `dtype`, and the word into `command`.
    """

    def __init__(
        self, flags: Mapping[str, Flag], commands: Mapping[str, str], programs: Iterable[str]
    ) -> None:
        common = {
            "-V --verify": Flag("validate", whole(0, 1)),
            "--disable-validation": Flag("validate", value=0),
            "--verbose --disable-verification-cache": Flag("ignored"),
            "-i --iter -t --time": Flag("ignored", whole(0)),
            "--tolerance": Flag("ignored", real),
        }
        types = {name: Flag("dtype", value=t) for name, t in _TYPE_FLAGS.items() if t in commands.values()}
        self._flags = {
            name: flag for names, flag in {**common, **types, **flags}.items() for name in names.split()
        }
        self._commands = commands
        self._programs = {"miopendriver", *programs}

    def read(self, words: Sequence[str]) -> Line:
        line = Line({}, {})
        position = 0
        while position < len(words):
            word = words[position]
            position += 1
            name, equals, attached = word.partition("=")
            flag = self._flags.get(name)
            if flag is None:
                self._read_name(word, line)
                continue
            if flag.read is None:
                if equals:
                    raise ProblemError(f"{name} takes no value", word)
                value = flag.value
            else:
                end = self._end_of_values(words, position) if flag.many else position + (not equals)
                texts = [attached, *words[position:end]] if equals else words[position:end]
                value = self._read_value(word, flag.read, texts, flag.many)
                position = end
            line.values[flag.field], line.words[flag.field] = value, word
        return line

    def _end_of_values(self, words: Sequence[str], position: int) -> int:
        for end in range(position, len(words)):
            word = words[end]
            if not word[:1].isdigit() and (
                (word.startswith("-") and not word[1:2].isdigit()) or self._is_name(word)
            ):
                return end
        return len(words)

    def _read_value(self, word: str, read: Reader, texts: Sequence[str], many: bool) -> Any:
        name = word.partition("=")[0]
        parts = ",".join(texts).replace(",", " ").split() if many else [t.rstrip(",") for t in texts if t]
        if not parts or parts[0] in self._flags:
            raise ProblemError(f"{name} needs {'values' if many else 'a value'}", word)
        values = []
        for part in parts:
            try:
                values.append(read(part))
            except ValueError as expected:
                raise ProblemError(f"{name} takes {expected}, not {part[:60]!r}", word) from None
        return tuple(values) if many else values[0]

    def _is_name(self, word: str) -> bool:
        program = word.lower().replace("\\", "/").rpartition("/")[2].removesuffix(".exe")
        return word.lower() in self._commands or (program in self._programs and "=" not in word)

    def _read_name(self, word: str, line: Line) -> None:
        if not self._is_name(word):
            raise ProblemError(self._complaint(word), word)
        dtype = self._commands.get(word.lower())
        if dtype is None:
            return
        line.values["command"] = line.words["command"] = word
        # The bare word only names the operation, so it leaves an earlier --half in force.
        if dtype != "float" or line.words.get("dtype") not in _TYPE_FLAGS:
            line.values["dtype"], line.words["dtype"] = dtype, word

    def _complaint(self, word: str) -> str:
        name, equals, _ = word[:60].partition("=")
        if word[:1].isdigit() or word[:1] == ",":
            return f"the value {name!r} belongs to no flag"
        if equals and name.isidentifier() and name.isupper():
            return f"{name} is an environment variable, not an argument; set it in the entry's env"
        known = [flag for flag in (*self._flags, *self._commands) if len(flag) > 2]
        spelled = {flag.lower(): flag for flag in known}
        # Slips that are too short for difflib: -n8, --n and -N for -n.
        slips = (name.rstrip("0123456789"), name[1:], name.swapcase())
        close = [flag for flag in slips if flag in self._flags]
        close += [spelled[match] for match in difflib.get_close_matches(name.lower(), spelled, 1)]
        hint = f"did you mean {close[0]!r}?" if close else f"the choices are {', '.join(sorted(known))}"
        return f"unknown {'flag' if word.startswith('-') else 'word'} {name!r}; {hint}"
