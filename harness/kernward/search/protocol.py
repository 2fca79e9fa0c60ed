"""What a child tells Find about one solver."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from kernward.model.findings import Finding
from kernward.model.stamps import Stamp


@dataclass(frozen=True, kw_only=True)
class Outline:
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

    outline: Outline = field(default_factory=Outline)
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
