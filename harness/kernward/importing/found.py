"""What the readers find in an input: runs of a program, and things that they had to leave out."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from kernward.formats.options import CURLY_QUOTES
from kernward.model.entries import Stage

DRIVER = "MIOpenDriver"
TYPE_FLAGS = {"float": "--float", "half": "--half", "bfloat16": "--bfloat16", "int8": "--int8"}
ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)=(.*)", re.DOTALL)
_BARE_WORD = re.compile(rf"[^\s'\"\\{CURLY_QUOTES}]+")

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
class Properties:
    """What CTest's properties say about a test."""

    fail_on: tuple[str, ...] = ()
    pass_on: tuple[str, ...] = ()
    will_fail: bool = False
    disabled: bool = False
    timeout: float | None = None
    labels: tuple[str, ...] = ()
    env: Env = ()
    folder: str = ""
    gaps: tuple[str, ...] = ()
    """Why its entry may fail where ctest does not."""
    obstacles: tuple[str, ...] = ()
    """Why an entry might pass where ctest does not, so that it gets none."""
    ignored: tuple[str, ...] = ()
    """The names of those that bear on no verdict."""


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
    properties: Properties = Properties()
    is_miopen: bool = True
    """Its program may exit 0 after a wrong result."""
    built_in: str | None = ""
    """The folder in which its program is built, where known. None for a program that is not the project's."""
    found_by_ctest: bool = False
    """Its program is a bare name, which ctest finds in a build folder that is not known."""

    @property
    def stem(self) -> str:
        return stem_of(self.program)

    def having(self, properties: Properties) -> "Invocation":
        block = replace(
            self.block,
            tags=tuple(dict.fromkeys((*self.block.tags, *properties.labels))),
            switched_off=properties.disabled,
            notes=self.block.notes + ("DISABLED, so it is not run",) * properties.disabled,
        )
        env = tuple(dict((*properties.env, *self.env)).items())
        return replace(self, block=block, env=env, properties=properties)


@dataclass(frozen=True)
class LeftOut:
    place: Place
    reason: str
    lost: bool = True
    """False where the input itself switches the case off."""
    commented: bool = False
    """The entry file says so too."""
    partly: bool = False
    """The case has an entry, which lacks this."""


Found = Invocation | LeftOut


def line_of(words: Iterable[str]) -> str:
    """A string that an entry splits into these words again."""
    return " ".join(
        word if _BARE_WORD.fullmatch(word) else "'" + word.replace("'", "'\\''") + "'" for word in words
    )


def file_name(program: str) -> str:
    return re.split(r"[/\\]", program)[-1]


def stem_of(program: str) -> str:
    return file_name(program).lower().removesuffix(".exe")
