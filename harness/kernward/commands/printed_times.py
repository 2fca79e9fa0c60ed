"""`time_from`: the times that a program prints about itself."""

import re

from kernward.commands.process import Lines

_MS = {"n": 1e-6, "u": 1e-3, "\N{MICRO SIGN}": 1e-3, "\N{GREEK SMALL LETTER MU}": 1e-3, "m": 1.0, "": 1e3}
_WORDS = {"nano": "n", "micro": "u", "milli": "m"}
_NUMBER = re.compile(r"\s*((?:[0-9]{1,3}(?:,[0-9]{3})+|[0-9]+)\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_UNIT = re.compile(rf"\s*({'|'.join([*_WORDS, *_MS])})s(?:ec(?:ond)?s?)?\b")


class PrintedTimes:
    """The pattern's first group is a number, in the unit that follows it, or else in milliseconds."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)
        self._lines = Lines(self._read)
        self._total: float | None = None

    def feed(self, data: bytes) -> None:
        if self._pattern.pattern:
            self._lines.feed(data)

    def total_ms(self) -> float | None:
        """Of all the matches, as a program may time several steps. None without any."""
        self.feed(b"\n")
        return self._total

    def _read(self, data: bytes) -> None:
        line = data.decode(errors="replace").rstrip("\r\n")
        for match in self._pattern.finditer(line):
            if match[1] and (number := _NUMBER.match(line, *match.span(1))):
                unit = _UNIT.match(line, number.end())
                scale = _MS[_WORDS.get(unit[1], unit[1])] if unit else 1
                self._total = (self._total or 0) + float(number[0].replace(",", "")) * scale
