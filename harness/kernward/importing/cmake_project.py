"""A CMake project as a script meets it: the files that it brings in, and the tests that it has added."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kernward.importing.cmake_syntax import Command, Script, parse
from kernward.importing.cmake_values import UNSET, Variables, Word, as_written
from kernward.model.errors import KernwardError

LISTS = "CMakeLists.txt"
TESTFILE = "CTestTestfile.cmake"
TESTFILE_HEAD = "# CMake generated Testfile"


def absolute(path: str | Path) -> Path:
    """As in CMake, links are not resolved."""
    return Path(os.path.normpath(Path(path).absolute()))


@dataclass(frozen=True, kw_only=True)
class Tree:
    """An input and what lies round it. Each file is parsed once, however often the script is run."""

    file: str
    read: Callable[[str], str] | None
    """None where the input is not a file."""
    is_generated: bool
    """CMake wrote it for ctest, which has rules of its own for reading it."""
    scripts: dict[str, Script] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return absolute(self.file).parent

    def files_of(self, command: str, texts: Sequence[str], folder: Path, variables: Variables) -> list[str]:
        """What an `include`, `add_subdirectory` or `subdirs` in `folder` reads."""
        names = [text for text in texts if text not in ("EXCLUDE_FROM_ALL", "PREORDER")]
        names = names if command == "subdirs" else names[:1]
        if command == "include" and not any("/" in name or "." in name or "\0" in name for name in names):
            # A module that is not the project's is one of CMake's own, and those add no tests.
            places = variables.items("CMAKE_MODULE_PATH")
            modules = [folder / place / f"{name}.cmake" for name in names for place in places]
            return [self._shown(module) for module in modules if self.read and _is_there(module)][:1]
        if any(map(UNSET.search, names)):
            raise KernwardError("its path is not known")
        if not self.read:
            raise KernwardError("the input is not a file")
        inner = "" if command == "include" else TESTFILE if self.is_generated else LISTS
        files = [folder / name / inner for name in names]
        # CMake writes no file for a folder in which testing is not enabled, and ctest passes over it.
        if "OPTIONAL" in texts or (inner == TESTFILE and all(_is_there(file.parent) for file in files)):
            files = list(filter(_is_there, files))
        return list(map(self._shown, files))

    def script(self, file: str) -> Script:
        assert self.read
        if file not in self.scripts:
            if _is_there(Path(file)) and not Path(file).is_file():  # Opening a pipe would wait for ever.
                raise KernwardError(f"{file} is not a file")
            self.scripts[file] = parse(self.read(file), file)
        return self.scripts[file]

    def _shown(self, file: Path) -> str:
        """Relative, if the input's name is."""
        return str(absolute(file)) if Path(self.file).is_absolute() else os.path.relpath(file)


def _is_there(path: Path) -> bool:
    return "\0" not in str(path) and os.access(path, os.F_OK)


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
