"""A whole run, or several merged: what the results file holds and the report shows."""

from dataclasses import dataclass

from kernward.model.results import Result
from kernward.model.timings import TimeChange

FORMAT_VERSION = 1
MOST_SHARDS = 10_000


@dataclass(frozen=True, kw_only=True)
class Shard:
    """Part `number`, from 1, of `count`."""

    number: int
    count: int
    whole: str = ""
    """A digest of all the parts. Shards belong together only where it is the same."""

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"


@dataclass(frozen=True, kw_only=True)
class Mention:
    """A case on a device, in one of a comparison's lists."""

    id: str
    device: str = ""
    driver: str = ""
    detail: str = ""
    """The finding, or the reason."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A run against an older one."""

    old_commit: str = ""
    new_commit: str = ""
    threshold: float
    """Percent."""
    compared: int = 0
    """Results that have a counterpart in the older run."""
    timings: tuple[TimeChange, ...] = ()
    new_failures: tuple[Mention, ...] = ()
    fixed: tuple[Mention, ...] = ()
    vanished: tuple[Mention, ...] = ()
    """They ran in the older run, and are now missing or skipped."""
    weakened: tuple[Mention, ...] = ()
    """They are now only checked, or no longer held to a reference."""
    unmatched: tuple[Mention, ...] = ()
    """They were timed in only one of the two runs."""

    @property
    def bisect(self) -> str:
        """The range of commits in which a new failure began; empty where that is not known."""
        known = self.old_commit and self.new_commit and self.old_commit != self.new_commit
        return f"{self.old_commit[:12]}..{self.new_commit[:12]}" if known else ""


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    version: int = FORMAT_VERSION
    kernward: str = ""
    """Kernward's own version."""
    commit: str = ""
    """Empty outside a git checkout."""
    dirty: bool = False
    """Tracked files differed from the commit."""
    started: str = ""
    """ISO 8601, in UTC."""
    stage: str = ""
    check_only: bool = False
    """The run was given `--kw-check-only`. Never so for a merged record."""
    devices: tuple[str, ...] = ()
    """Each device and driver that the run had."""
    shard: Shard | None = None
    selected: tuple[str, ...] = ()
    """The ids of the cases that it set out to run."""
    results: tuple[Result, ...] = ()
    finished: bool = True
    """False for a run that is going on, or was killed or interrupted."""
    errors: tuple[str, ...] = ()
    """What failed besides cases: a collection error, an ordinary test, a missing shard."""
    comparison: Comparison | None = None
    """With the baseline, if there is one."""
