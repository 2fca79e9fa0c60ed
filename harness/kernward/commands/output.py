"""What a program prints: all of it is searched, and its start and end are kept."""

import codecs
import io
import re
from collections.abc import Iterable

KEPT = 32 << 10
"""Bytes from each end."""
LONGEST_MATCH = 16 << 10
"""Characters. A longer match may be missed."""
_WINDOW = 4 * LONGEST_MATCH
_QUOTED = 200


class Output:
    """`matches` maps each pattern that has matched to the line where it first did.

    `_window` is the text yet to be searched from `_start` on. What lies before that is there so
    that `^` and look-behinds see what really precedes.
    """

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.matches: dict[str, str] = {}
        self._patterns = [re.compile(pattern, re.MULTILINE) for pattern in patterns]
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), True)
        self._window, self._start = "", 0
        self._head, self._tail, self._size = b"", b"", 0

    def feed(self, data: bytes) -> None:
        room = KEPT - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-KEPT:]
        self._size += len(data)
        if len(self.matches) < len(self._patterns):
            self._window += self._decoder.decode(data)
        if len(self._window) >= _WINDOW:
            # A match that starts near the end may look different once the rest has arrived.
            settled = len(self._window) - LONGEST_MATCH
            self._search(settled)
            self._window, self._start = self._window[settled - _QUOTED :], _QUOTED

    def finish(self) -> None:
        self._window += self._decoder.decode(b"", final=True)
        self._search(len(self._window) + 1)

    @property
    def text(self) -> str:
        missing = self._size - len(self._head) - len(self._tail)
        gap = b"\n[... %d bytes left out ...]\n" % missing if missing else b""
        return (self._head + gap + self._tail).decode(errors="replace").rstrip()

    def _search(self, settled: int) -> None:
        for pattern in self._patterns:
            match = None if pattern.pattern in self.matches else pattern.search(self._window, self._start)
            if match and match.start() < settled:
                before = self._window[max(match.start() - _QUOTED, 0) : match.start()].rpartition("\n")[2]
                after = self._window[match.start() : match.start() + _QUOTED].lstrip("\n").partition("\n")[0]
                self.matches[pattern.pattern] = before + after
