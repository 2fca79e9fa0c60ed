"""What passes between a supervisor and its child, pickled over a socket."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from kernward.model.cases import Case
from kernward.model.devices import Device, Limits
from kernward.model.phases import Phase
from kernward.model.settings import Settings


@dataclass(frozen=True, kw_only=True)
class Greeting:
    """The first message to a child."""

    path: list[str]
    """The supervisor's `sys.path`, so that both see the same plugins."""
    device: Device | None


@dataclass(frozen=True)
class Call:
    """Run `function(session, *args)`. It is named, not passed, so that the supervisor need not import it."""

    function: str
    """`module:name`."""
    args: tuple[Any, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    """Set in the child's environment for this call alone."""


@dataclass(frozen=True)
class Progress:
    phase: Phase
    subject: str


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
    """False holds OpenCL C launches to their declarations alone."""
