"""What became of a case."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from kernward.model.findings import Finding
from kernward.model.timings import Timing


class Reach(StrEnum):
    """How far a case got, findings aside."""

    NOTHING = "nothing"
    CHECKED = "checked"
    """Its contract was checked, and that was all that was asked."""
    SKIPPED = "skipped"
    """Its contract was checked, and it could not run."""
    RAN = "ran"


@dataclass(frozen=True, kw_only=True)
class Observation:
    """What happened, before it is held against the entry's `expect`."""

    reach: Reach
    findings: tuple[Finding, ...] = ()
    reason: str = ""
    """Why it did not run."""
    notes: tuple[str, ...] = ()
    """Checks that were left out, and why."""
    verified: bool = False
    """Every output was compared with a reference."""
    launches: int = 0
    sources: Mapping[str, str] = field(default_factory=dict)
    """The file of each kernel that was launched."""
    output: str = ""
    timing: Timing | None = None


class Outcome(StrEnum):
    PASSED = "passed"
    CHECKED = "checked"
    EXPECTED = "expected"
    """It failed as its entry expects."""
    FAILED = "failed"
    NOT_RUN = "not-run"


@dataclass(frozen=True, kw_only=True)
class Result:
    """One case on one device. Its key is `id`, `device` and `driver`."""

    id: str
    """The pytest node id."""
    outcome: Outcome
    entry: str = ""
    device: str = ""
    """Empty where the case reached no device."""
    driver: str = ""
    node: str = ""
    solver: str = ""
    dtype: str = ""
    direction: str = ""
    problem: str = ""
    """A command line for it."""
    issue: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    """The entry's own, never the machine's."""
    check_only: bool = False
    """The entry asks never to be launched."""
    findings: tuple[Finding, ...] = ()
    reason: str = ""
    """Why it did not run, why the failure is expected, or how an `expect` was not met."""
    notes: tuple[str, ...] = ()
    verified: bool = False
    launches: int = 0
    seconds: float = 0
    timing: Timing | None = None
    """For a case of a `timed` entry that passed."""
    output: str = ""
    """What the kernels, the driver or the program printed."""
    reproduce: str = ""

    @property
    def primary(self) -> Finding | None:
        return next((finding for finding in self.findings if not finding.warning), None)
