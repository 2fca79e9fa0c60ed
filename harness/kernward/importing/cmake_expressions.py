"""The generator expressions that can be worked out without a build."""

import re

from kernward.importing.cmake_conditions import is_true
from kernward.importing.cmake_syntax import MAX_DEPTH
from kernward.importing.cmake_variables import UNSET, as_written
from kernward.model.errors import KernwardError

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
