"""Where a child is in its call. It notes that in a file, which its supervisor reads when no reply comes.

A message for each phase would wake the supervisor, and that takes longer than most phases.
"""

import os
import pickle
import time
from typing import NamedTuple

from kernward.child.protocol import Phase

TIMED = (Phase.PLAN, Phase.LAUNCH)
"""The phases that share a case's `timeout`."""
_MOST_CHARACTERS, _MOST_BYTES = 8 << 10, 64 << 10


class Progress(NamedTuple):
    phase: Phase
    subject: str
    since: float
    """By the monotonic clock, which all processes share."""
    spent: float = 0
    """Seconds in the call's earlier timed phases."""


class ProgressWriter:
    def __init__(self, file: int) -> None:
        self._file, self._at = file, Progress(Phase.START, "", 0)

    def begin(self) -> None:
        """A call has arrived."""
        self._write(Progress(Phase.START, "", time.monotonic()))

    def enter(self, phase: Phase, subject: str) -> None:
        now, at = time.monotonic(), self._at
        self._write(Progress(phase, subject, now, at.spent + (now - at.since) * (at.phase in TIMED)))

    def _write(self, at: Progress) -> None:
        self._at = at
        fields = str(at.phase), at.subject[:_MOST_CHARACTERS], at.since, at.spent
        os.pwrite(self._file, pickle.dumps(fields), 0)


def read_progress(file: int, after: float) -> Progress | None:
    """None if nothing was noted after that moment."""
    earlier = None
    while (noted := os.pread(file, _MOST_BYTES, 0)) != earlier:  # One read may see half of a write.
        earlier = noted
    if not noted:
        return None
    phase, subject, since, spent = pickle.loads(noted)
    return Progress(Phase(phase), subject, since, spent) if since > after else None
