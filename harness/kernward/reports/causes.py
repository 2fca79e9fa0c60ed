"""Failures grouped by cause, so that one bad kernel in 300 cases is one thing to read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from kernward.model.findings import Code, Finding
from kernward.model.results import Outcome, Result
from kernward.reports.text import headline, near

_FIGURES = re.compile(r"\b(?:0x[0-9a-f]+|\d+(?:[.,x]\d+)*(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Cause:
    """The failed results that share a cause, in the order in which they were given."""

    results: tuple[Result, ...]

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def title(self) -> str:
        """The first case's own words. Those of the others may differ in their figures."""
        finding = self.first.primary
        return headline(finding) if finding else _first_line(self.first.reason) or "failed with no finding"

    @property
    def cases(self) -> int:
        """A case that failed on several devices counts once."""
        return len({result.id for result in self.results})

    @property
    def solvers(self) -> list[str]:
        return sorted({result.solver for result in self.results if result.solver})


def causes(results: Iterable[Result]) -> list[Cause]:
    """The widest first."""
    groups: dict[tuple[str, ...], list[Result]] = {}
    for result in results:
        if result.outcome is Outcome.FAILED:
            groups.setdefault(_identity(result), []).append(result)
    return sorted((Cause(tuple(group)) for group in groups.values()), key=lambda cause: -cause.cases)


def entry_of(result: Result) -> tuple[str, str]:
    """Its file and its name, since two files may use one name."""
    return result.id.partition("::")[0], result.entry


def _identity(result: Result) -> tuple[str, ...]:
    """In doubt, two causes: a second row costs a glance, and a bug hidden behind another costs a run."""
    finding = result.primary
    if finding is None:
        reason = _first_line(result.reason)
        # A reason that names the device is about the device, whichever entry met it.
        return (reason,) if result.device and result.device in reason else (reason, *entry_of(result))
    # The place tells apart two kernels of one name, and two lines of one kernel.
    known = (finding.code, finding.kernel, finding.subject, near(finding.place))
    if finding.kernel and finding.subject:
        return known
    if finding.kernel:
        return (*known, _wording(finding, result))
    return (*known, _wording(finding, result), *((result.solver,) if result.solver else entry_of(result)))


def _wording(finding: Finding, result: Result) -> str:
    """The message without what varies from case to case. A program's exit status is no such thing."""
    message = finding.message.replace(result.device, "").replace(result.driver, "")
    return message if finding.code is Code.COMMAND_FAILED else _FIGURES.sub("#", message)


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]
