"""What a Find returns, and what `check` raises. These types are public."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from kernward.model.errors import KernwardError
from kernward.model.operations import Param


@dataclass(frozen=True, kw_only=True)
class Solution:
    """A solver that can compute the problem."""

    name: str
    time_ms: float | None
    """Device time for its whole plan. None for a guess, which was neither verified nor timed."""
    workspace_bytes: int
    """All its scratch memory."""
    params: Mapping[str, Param] = field(default_factory=dict)
    """Its tuned parameters."""
    source: Literal["timed", "find-db", "guess"]


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A solver that applies to the problem, and is broken."""

    name: str
    code: str
    """That of its primary finding, such as `mismatch`."""
    message: str
    report: str
    """Every finding, as a failed case shows it."""
    params: Mapping[str, Param] = field(default_factory=dict)


class CheckError(KernwardError):
    """Some solver is wrong. `arrays` are those of the first that ran, named as `--kw-dump` names them."""

    def __init__(self, failures: Sequence[Failure], arrays: Mapping[str, Any]) -> None:
        super().__init__(failures, arrays)
        self.failures, self.arrays = tuple(failures), dict(arrays)

    def __str__(self) -> str:
        return "\n".join(failure.report for failure in self.failures)


@dataclass(frozen=True, kw_only=True)
class Spent:
    """The time that one stage of a Find took."""

    stage: str
    seconds: float
    detail: str = ""


@dataclass(frozen=True, kw_only=True)
class FindResult:
    key: str
    """The problem's name in the find-db."""
    line: str
    """A command line for the problem."""
    device: str
    solvers: tuple[Solution, ...]
    """Fastest first; guesses last."""
    failures: tuple[Failure, ...]
    skipped: Mapping[str, str]
    """Why each of the operation's other solvers was not tried."""
    seconds: float
    """The sum of `spent`."""
    compiles: int
    """Programs that were built from source."""
    spent: tuple[Spent, ...]
    uncounted: Mapping[str, float]
    """Seconds of `start-up`, and of `wait` for other processes to leave the device."""
