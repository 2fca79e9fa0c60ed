"""What the readers find in an input: runs of a program, and things that they had to leave out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from kernward.model.entries import Stage

DRIVER = "MIOpenDriver"
TYPE_FLAGS = {"float": "--float", "half": "--half", "bfloat16": "--bfloat16", "int8": "--int8"}
ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)

Env = tuple[tuple[str, str], ...]


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, kw_only=True)
class Block:
    """What several runs share: one CMake test, or all the loose lines of a file."""

    name: str
    stage: Stage = Stage.REGRESSION
    tags: tuple[str, ...] = ()
    arch: tuple[str, ...] = ()
    """The GPUs that its own programs are run on; empty where it does not say."""
    fail_on: tuple[str, ...] = ()
    """Beyond what all of MIOpen's programs need."""
    switched_off: bool = False
    """No configuration of its source runs it, so it is only checked."""
    notes: tuple[str, ...] = ()

    @property
    def rank(self) -> tuple[bool, int]:
        """Of two duplicates, the lower stays."""
        return self.switched_off, list(Stage).index(self.stage)


@dataclass(frozen=True, kw_only=True)
class Invocation:
    place: Place
    block: Block
    program: str
    """Empty where the line starts with a flag."""
    args: tuple[str, ...]
    env: Env = ()
    notes: tuple[str, ...] = ()
    built_for: str = ""
    """The data type of the CMake configuration that runs it."""
    derived: bool = False
    """Nobody wrote these arguments: they stand for a logged call or a key."""

    @property
    def stem(self) -> str:
        return stem_of(self.program)


@dataclass(frozen=True)
class LeftOut:
    place: Place
    reason: str
    lost: bool = True
    """False where the input itself switches the case off."""


Found = Invocation | LeftOut


def line_of(words: Iterable[str]) -> str:
    """A string that an entry splits into these words again."""
    return " ".join(
        word if re.fullmatch(r"[^\s'\"\\]+", word) else "'" + word.replace("'", "'\\''") + "'"
        for word in words
    )


def file_name(program: str) -> str:
    return re.split(r"[/\\]", program)[-1]


def stem_of(program: str) -> str:
    return file_name(program).lower().removesuffix(".exe")
