"""Following a GoogleTest program's output, to tell which part of it is which test's."""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass

from kernward.commands.process import Lines, Output

_MARKER = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] (?:\x1b\[m)?(.*)")
"""Not anchored: a test's last words may lack a line end."""
SKIP = r":\d+: Skipped$"
"""What `GTEST_SKIP` prints, in a test or outside any."""
_SKIP_MESSAGE = re.compile(r"(?s): Skipped\n(.*?)(?:\x1b\[[0-9;]*m)?\[(?:  SKIPPED |-{10}|={10})\]")
_LONGEST_REASON = 200


def skip_reason(printed: str) -> str:
    lines = dict.fromkeys("".join(_SKIP_MESSAGE.findall(printed)[:1]).splitlines())  # Some come twice.
    message = " ".join(" ".join(lines).split())
    return "GoogleTest skipped it" + f": {message[:_LONGEST_REASON]}" * bool(message)


@dataclass
class Section:
    """From a test's `[ RUN ]` line to the line that ends it."""

    output: Output
    began: float
    seconds: float = 0
    word: str = ""
    """OK, FAILED or SKIPPED. Empty if the program ended first."""


class Sections:
    """`rest` is all that belongs to no test, less GoogleTest's summary of the verdicts."""

    def __init__(self, names: Collection[str], patterns: Collection[str] = ()) -> None:
        self.by_name: dict[str, Section] = {}
        self.rest = Output(patterns, whole=True)
        self._names, self._patterns = set(names), patterns
        self._current, self._unsorted = "", bytearray()
        self._lines = Lines(self._read)
        self._started = time.monotonic()
        self._seconds = 0.0

    def feed(self, data: bytes) -> None:
        self._lines.feed(data)
        self._pass_on()

    def finish(self) -> None:
        self._lines.finish()
        self._pass_on()
        self._seconds = time.monotonic() - self._started
        for output in (self.rest, *(section.output for section in self.by_name.values())):
            output.finish()

    @property
    def in_tests(self) -> float:
        return sum(section.seconds for section in self.by_name.values())

    @property
    def overhead(self) -> float:
        """Seconds that the program took to start and to end."""
        return self._seconds - self.in_tests

    def _read(self, line: bytes) -> None:
        marker = _MARKER.search(line.decode(errors="replace")) if b"] " in line else None
        word, rest = marker.groups() if marker else ("", "")
        if word == "RUN" and not self._current and rest.strip() in self._names:
            self._pass_on()
            self._current = rest.strip()
            self.by_name[self._current] = Section(Output(self._patterns, whole=True), time.monotonic())
        if self._current or word != "SKIPPED":
            self._unsorted += line
        if self._current and word not in ("", "RUN") and f"{rest} ".startswith(self._endings()):
            section = self.by_name[self._current]
            section.word, section.seconds = word, time.monotonic() - section.began
            self._pass_on()
            self._current = ""

    def _endings(self) -> tuple[str, ...]:
        return tuple(self._current + follower for follower in " ,\r")

    def _pass_on(self) -> None:
        (self.by_name[self._current].output if self._current else self.rest).feed(bytes(self._unsorted))
        self._unsorted.clear()
