"""What became of a case, and of a whole run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from kernward.model.findings import Finding

FORMAT_VERSION = 1
MOST_SHARDS = 10_000
RESOLUTION_MS = 0.002
"""Device events cannot show a smaller change: the cost of a launch itself varies by about as much."""
SHORTEST_MS = 1e-6
"""What a time of zero is taken as."""


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Milliseconds of device time for one run of the whole plan."""

    ms: float
    low: float
    high: float
    """With `low`, the confidence interval of `ms`."""
    rounds: tuple[float, ...]
    """The time in each round. Every round has buffers of its own."""
    samples: int
    """Timed runs, in all the rounds."""


class TimingVerdict(StrEnum):
    SAME = "same"
    FASTER = "faster"
    SLOWER = "slower"
    UNCLEAR = "unclear"
    """The confidence interval lies across the threshold."""


@dataclass(frozen=True, kw_only=True)
class TimeChange:
    """One timed case against its baseline. `device` and `driver` are the new result's."""

    id: str
    device: str
    driver: str
    old_device: str
    old_driver: str
    pace: TimingVerdict
    old_ms: float
    new_ms: float
    ratio: float
    """New over old: 1.1 is 10% slower."""
    low: float
    high: float
    """With `low`, the confidence interval of `ratio`."""


class Condition(StrEnum):
    """A condition of stress: one that a right kernel does not notice."""

    FENCES = "fences"
    POISON = "poisoned-local-memory"
    DELAYS = "delayed-warps"
    OCLGRIND = "oclgrind"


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
    runtime: str = ""
    notes: tuple[str, ...] = ()
    """Checks that were left out, and why."""
    verified: bool = False
    """Every output was compared with a reference."""
    error_share: float | None = None
    launches: int = 0
    ran_on: tuple[str, str] | None = None
    """The device and driver that a traced program used, where they are not its worker's. Empty for none."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """The file of each kernel that was launched."""
    output: str = ""
    timing: Timing | None = None
    printed_ms: float | None = None
    """What a command's `time_from` found."""
    seconds: float | None = None
    """For a case that ran ahead of its turn, or together with others."""
    stress: tuple[Condition, ...] = ()
    """The conditions that it was run under."""
    stress_missing: Mapping[Condition, str] = field(default_factory=dict)
    """Those that were due and could not be given, each with the reason."""


class Outcome(StrEnum):
    PASSED = "passed"
    CHECKED = "checked"
    EXPECTED = "expected"
    """It failed as its entry expects."""
    FAILED = "failed"
    NOT_RUN = "not-run"

    @property
    def label(self) -> str:
        """As in "3 checked only"."""
        return {"checked": "checked only", "expected": "failed as expected"}.get(self, self.replace("-", " "))

    @property
    def weight(self) -> int:
        """Of two results with one key the heavier counts: a failure before a pass, a run before a check."""
        return ("not-run", "checked", "passed", "expected", "failed").index(self)


WORST_FIRST = (Outcome.FAILED, Outcome.NOT_RUN, Outcome.EXPECTED, Outcome.CHECKED, Outcome.PASSED)
"""The order in which a reader needs them."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """One case on one device."""

    id: str
    """The pytest node id."""
    outcome: Outcome
    entry: str = ""
    device: str = ""
    """Empty where the case reached no device."""
    driver: str = ""
    runtime: str = ""
    """The one that it ran under, or was checked for. Empty for a command, and in results of release 0.1."""
    node: str = ""
    solver: str = ""
    dtype: str = ""
    direction: str = ""
    family: str = ""
    """Of its inputs."""
    swept: Mapping[str, int | float | str] = field(default_factory=dict)
    """Its values, in a sweep."""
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
    error_share: float | None = None
    """The worst error as a share of its bound. None where nothing was compared, or no share is finite."""
    stress: tuple[Condition, ...] = ()
    """The conditions that it was run under."""
    stress_missing: Mapping[Condition, str] = field(default_factory=dict)
    """Those that were due and could not be given, each with the reason."""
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

    @property
    def key(self) -> tuple[str, str, str]:
        return self.id, self.device, self.driver

    @property
    def uncompared(self) -> bool:
        """It passed, but not every output was held against a reference."""
        return self.outcome is Outcome.PASSED and not self.verified


def count_outcomes(results: Iterable[Result], order: Iterable[Outcome] = WORST_FIRST) -> dict[Outcome, int]:
    """Of the outcomes that occur."""
    counts = Counter(result.outcome for result in results)
    return {outcome: counts[outcome] for outcome in order if counts[outcome]}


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
    labels: tuple[str, ...] = ()
    """From `--kw-label`. A merged record has those of all its parts."""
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
    notices: tuple[str, ...] = ()
    """What went wrong and fails nothing: a missing node, a replaced worker, a device that was taken out."""
    comparison: Comparison | None = None
    """With the baseline, if there is one."""
