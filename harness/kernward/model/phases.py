"""What a child process is doing, so that a crash or a hang can be placed."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from enum import StrEnum


class Phase(StrEnum):
    START = "start-up"
    PLAN = "plan"
    BUILD = "build"
    WAIT = "wait for memory"
    LAUNCH = "launch"
    VERIFY = "verification"


Announce = Callable[[Phase, str], AbstractContextManager[None]]
"""Marks a block as a phase, with the kernel or file that it concerns."""
