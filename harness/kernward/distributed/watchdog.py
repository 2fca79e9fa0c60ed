"""Noticing a node or a worker that has frozen: its connection stays open, and its heartbeat stops."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

BEAT_SECONDS = 1.0
_STEP = 0.25


@dataclass(eq=False)
class Pulse:
    limit: float
    on_silence: Callable[[str], None]
    """Called once, in the watchdog's thread, with the cause. It must not block."""
    silence: float = 0

    def beat(self) -> None:
        self.silence = 0


class Watchdog:
    """It counts its own steps and reads no clock, so a controller that was suspended blames no one."""

    def __init__(self) -> None:
        self._pulses: set[Pulse] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="kernward-watchdog", daemon=True).start()

    def add(self, pulse: Pulse) -> None:
        self._pulses.add(pulse)

    def discard(self, pulse: Pulse) -> None:
        self._pulses.discard(pulse)

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        while not self._closed.wait(_STEP):
            for pulse in self._pulses.copy():
                pulse.silence += _STEP
                if pulse.silence > pulse.limit + BEAT_SECONDS:
                    self.discard(pulse)
                    pulse.on_silence(f"no answer for {pulse.limit:g} s")
