"""Whether the condition of an `if` holds in a default configuration, and whether in every other."""

import operator
import re
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from kernward.importing.cmake_syntax import MAX_DEPTH
from kernward.importing.cmake_values import FALSE, NOT_WORKED_OUT, SET_EMPTY, UNSET, Variables, Word, is_true
from kernward.model.errors import KernwardError

_TRUE = re.compile(r"on|yes|true|y|-?[0-9.]*[1-9][0-9.]*", re.IGNORECASE)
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


def evaluate(words: Sequence[Word], variables: Variables, *, sees_files: bool = False) -> Truth:
    """Without `sees_files`, a file that is here now may be missing from another configuration."""
    if sum(word.text in ("(", "NOT") for word in words) > 2 * MAX_DEPTH:
        raise KernwardError("a condition nests too deep")
    truth = _Condition(deque(words), variables, sees_files).chain()
    seen = (text for word in words for text in (word.text, variables.values.get(word.text, "")))
    return truth._replace(exact=truth.fixed or (truth.exact and not any(map(NOT_WORKED_OUT.search, seen))))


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
            defined = test == "DEFINED" and bool(values.get(name) or values.get(SET_EMPTY + name))
            return Truth(defined, defined and name in self.variables.fixed)
        word = self._next()
        if test := self._take(_BINARY.fullmatch):
            return self._compare(word, test, self._next())
        if word.quoted or _TRUE.fullmatch(word.text) or FALSE.fullmatch(word.text):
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
        was_unset = values.get(SET_EMPTY + word.text) == values.get(word.text) == ""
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
