"""What passes between a supervisor and its child, pickled over a socket."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

from kernward.disk import Stamp
from kernward.model.devices import Device, Limits
from kernward.model.entries import Case
from kernward.model.findings import Finding
from kernward.model.settings import Settings


class Phase(StrEnum):
    START = "start-up"
    PLAN = "plan"
    BUILD = "build"
    WAIT = "wait for memory"
    LAUNCH = "launch"
    VERIFY = "verification"


Announce = Callable[[Phase, str], AbstractContextManager[None]]
"""Marks a block as a phase, with the kernel or file that it concerns."""


class CannotRun(Exception):
    """Nothing is wrong with the case, but this device cannot run it. The message says why."""


@dataclass(frozen=True, kw_only=True)
class Greeting:
    """A supervisor's first message to a child. It starts a new session."""

    path: list[str]
    """The supervisor's `sys.path`, so that both see the same plugins."""
    device: Device | None


@dataclass(frozen=True)
class Reply:
    value: Any = None
    error: Exception | None = None


@dataclass(frozen=True, kw_only=True)
class Job:
    """One case for one child."""

    case: Case
    settings: Settings = field(default_factory=Settings)
    limits: Limits = field(default_factory=Limits)
    check_only: bool = False
    unfit: str = ""
    """Why the child's device cannot run the case. It then only compiles, for the contract check."""
    foreign: bool = False
    """The source is written for another device, so it may well not build on this one."""
    compile: bool = True
    """False holds launches of source kernels to their declarations alone."""


@dataclass(frozen=True, kw_only=True)
class Fences:
    """Which end of which buffers lies against unmapped memory."""

    at_end: bool
    only: str | None = None
    """One buffer. None fences them all."""
    alignment: int = 1
    """Of a buffer's start, in bytes."""
    gap: int = 0
    """Mapped bytes between a buffer's end and its fence."""


class Stage(StrEnum):
    LOOK_UP = "look-up"
    TUNE = "tune"
    BUILD = "build"
    VERIFY = "verify"
    COPY = "copy"
    RUN = "run"
    STORE = "store"
    OTHER = "other"
    START = "start-up"
    WAIT = "wait"


@dataclass(frozen=True, kw_only=True)
class PlanSummary:
    """What is known of a plan with no build and no driver."""

    fingerprint: str = ""
    """Empty where it could not be taken."""
    workspace_bytes: int = 0
    steps: int = 0
    files: Mapping[str, Stamp | None] = field(default_factory=dict)
    """The Python files and kernels that it came from, as they were then."""
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """A verified and timed run, or why there was none: `findings` for a fault, `skipped` otherwise."""

    summary: PlanSummary = field(default_factory=PlanSummary)
    time_ms: float | None = None
    findings: tuple[Finding, ...] = ()
    skipped: str = ""
    compiles: int = 0
    seconds: Mapping[str, float] = field(default_factory=dict)
    """By stage."""


class Keep(Enum):
    """What a sound attempt leaves in the store of compiled kernels, beyond what any build does."""

    NOTHING = auto()
    BINARIES = auto()
    LOADED_BINARIES = auto()
    """They are also loaded once, for the driver's own cache."""
