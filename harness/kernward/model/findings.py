"""A finding: one thing that is wrong, in the form that every report renders."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Code(StrEnum):
    """Finding codes in order of precedence: of several, the first is the primary one."""

    ARG_COUNT = "arg-count"
    ARG_TYPE = "arg-type"
    ARG_ORDER = "arg-order"
    ARG_RANGE = "arg-range"
    ARG_ACCESS = "arg-access"
    ARG_ALIAS = "arg-alias"
    ARG_POINTER = "arg-pointer"
    BUFFER_SIZE = "buffer-size"
    GEOMETRY = "geometry"
    LOCAL_MEMORY = "local-memory"
    METADATA = "metadata"
    KERNEL_MISSING = "kernel-missing"
    NO_SOLVER = "no-solver"
    SOLVER_ERROR = "solver-error"
    BUILD_FAILED = "build-failed"
    CRASH = "crash"
    TIMEOUT = "timeout"
    OUT_OF_BOUNDS = "out-of-bounds"
    INPUT_MODIFIED = "input-modified"
    UNWRITTEN = "unwritten"
    MISMATCH = "mismatch"
    UNINITIALISED = "uninitialised"
    RACE = "race"
    COMMAND_FAILED = "command-failed"
    FLAKY = "flaky"
    SLOW = "slow"

    @property
    def rank(self) -> int:
        return list(Code).index(self)

    @property
    def before_launch(self) -> bool:
        """Whether a contract check alone can give this finding."""
        return self.rank <= Code.SOLVER_ERROR.rank


@dataclass(frozen=True, kw_only=True)
class Table:
    """Values side by side. The last cell of a row is a remark, and empty where the row is fine."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, kw_only=True)
class HeatMap:
    """Where an output is wrong: the share of wrong elements, 0 to 1, in each cell of a coarse grid."""

    rows: str
    columns: str
    cells: tuple[tuple[float, ...], ...]


@dataclass(frozen=True, kw_only=True)
class Finding:
    code: Code
    message: str
    """One line that stands alone."""
    kernel: str = ""
    subject: str = ""
    """The argument or buffer concerned. With `code` and `kernel` it identifies a cause across cases."""
    place: str = ""
    """The file, with a line where one is known."""
    expected: str = ""
    actual: str = ""
    hint: str = ""
    table: Table | None = None
    heat_map: HeatMap | None = None
    output: str = ""
    """What a compiler, driver or program printed."""
    warning: bool = False
    """A warning is shown and fails nothing."""


class FindingError(Exception):
    """Ends the work on a case, which then fails with this finding."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return f"[{self.finding.code}] {self.finding.message}"


def in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Without repeats, the primary finding first and warnings last."""
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: (finding.warning, finding.code.rank)))


def errors(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(finding for finding in in_order(findings) if not finding.warning)


def raise_first(findings: Iterable[Finding]) -> None:
    """End the work on a case with the primary finding, unless all are warnings."""
    if found := errors(findings):
        raise FindingError(found[0])
