"""The lines that the logging settings print on stderr, in a supervisor or a child."""

import os
import shlex
import sys
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar

from kernward.model.operations import Param
from kernward.model.settings import Settings


class Level(IntEnum):
    """MIOpen's numbers. Below ERROR nothing is logged."""

    ERROR = 3
    WARNING = 4
    INFO = 5
    DETAIL = 6
    TRACE = 7


@dataclass(frozen=True)
class Log:
    settings: Settings
    _last_line: ClassVar[float] = time.monotonic()

    @property
    def shows_calls(self) -> bool:
        """Whether API calls and launches are logged."""
        return self.settings.log_launches or self.settings.log_level >= Level.DETAIL

    def at(self, level: Level, text: str) -> None:
        if self.settings.log_level >= level:
            self.write(f"{level.name.lower()}: {text}")

    def call(self, function: str, **arguments: object) -> None:
        if self.shows_calls:
            self.write(
                f"call {function}({', '.join(f'{name} = {one!r}' for name, one in arguments.items())})"
            )

    def command(
        self, name: str, op: str, line: str, solver: str = "", params: Mapping[str, Param] = {}
    ) -> None:
        """A `kernward` command that does the same again."""
        if self.settings.log_command or self.settings.log_level >= Level.INFO:
            options = ["--op", op] * (not line.startswith(op)) + ["--solver", solver] * bool(solver)
            options += [f"--param={key}={value}" for key, value in params.items()]
            plain = not line.startswith("-") and shlex.join(line.split()) == line
            words = shlex.join(["kernward", name, *options])
            self.write(f"command: {words} {line if plain else shlex.quote(line)}")

    def write(self, text: str) -> None:
        prefix = "kernward"
        if self.settings.log_process:
            prefix += f" [pid {os.getpid()}, thread {threading.get_native_id()}]"
        now = time.monotonic()
        if self.settings.log_elapsed:
            prefix += f" +{1000 * (now - Log._last_line):.3f} ms"
        Log._last_line = now
        sys.stderr.write("".join(f"{prefix}: {line}\n" for line in text.splitlines()))
