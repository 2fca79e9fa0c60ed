"""The tests that a script has added so far, and the properties that it has given them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernward.importing.cmake_files import absolute
from kernward.importing.cmake_syntax import Command
from kernward.importing.cmake_variables import UNSET, Word, as_written
from kernward.model.errors import KernwardError

CUSTOM_TEST = "add_custom_test"

_OPTIONS = ("APPEND", "APPEND_STRING", "DIRECTORY")


@dataclass(frozen=True)
class Call:
    """A command that may hold tests, with its arguments expanded."""

    command: Command
    words: list[Word]
    conditions: tuple[str, ...]
    """Those that a default configuration does not meet."""
    guesses: tuple[str, ...]
    """All that depend on the configuration, met or not."""
    folder: Path
    properties: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    """Properties that only some of the configurations with this test set, each with its condition."""

    @property
    def name(self) -> str:
        texts = [word.text for word in self.words[:2]] or [self.command.name]
        return texts[-1] if texts[0] == "NAME" else texts[0]


class Calls:
    """With `as_ctest`, a property that is set twice keeps both lists, and a name reaches into any folder."""

    def __init__(self, *, as_ctest: bool) -> None:
        self.all: list[Call] = []
        self._as_ctest = as_ctest
        self._by_name: dict[str, list[Call]] = {}

    def add(self, call: Call) -> None:
        self.all.append(call)
        self._by_name.setdefault(call.name, []).append(call)

    def set_properties(self, texts: Sequence[str], folder: Path, guesses: Sequence[str]) -> int:
        """Takes the arguments of `set_tests_properties`, or those of `set_property` after TEST.

        Returns the number of steps that it took.
        """
        head = list(itertools.takewhile(lambda text: text not in ("PROPERTIES", "PROPERTY"), texts))
        match texts[len(head) :]:
            case ["PROPERTY", name, *values]:
                pairs = [(name, ";".join(values))]
            case ["PROPERTIES", *rest]:
                pairs = list(itertools.zip_longest(rest[::2], rest[1::2], fillvalue=""))
            case _:
                raise KernwardError("it names no property")
        if "DIRECTORY" in head[:-1]:
            folder = absolute(folder / head.pop(head.index("DIRECTORY") + 1))
        names = [name for name in head if name not in _OPTIONS]
        calls = [call for name in names for call in self._named(name, folder, guesses)]
        for call, (name, value) in itertools.product(calls, pairs):
            adds = "APPEND" in head or (self._as_ctest and name.endswith(("EXPRESSION", "ENVIRONMENT")))
            before = call.properties.get(name, "")
            start = before if "APPEND_STRING" in head else f"{before};" * bool(before and adds)
            call.properties[name] = start + value
            if open_questions := [guess for guess in guesses if guess not in call.guesses]:
                call.doubts[name] = " AND ".join(open_questions)
        if unknown := [
            name for name in (*names, str(folder)) if UNSET.search(name) and name not in self._by_name
        ]:
            raise KernwardError(f"the value of {as_written(unknown[0])} is not known")
        return len(calls) * len(pairs) // 20

    def _named(self, name: str, folder: Path, guesses: Sequence[str]) -> list[Call]:
        """Where several branches each add a test of this name, a branch means its own."""
        calls = [call for call in self._by_name.get(name, ()) if self._as_ctest or call.folder == folder]
        return [call for call in calls if set(guesses) <= set(call.guesses)] or calls
