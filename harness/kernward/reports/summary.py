"""What a whole run came to, with its failures grouped by cause."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from kernward.messages import counted
from kernward.model.families import Family
from kernward.model.findings import Code, Finding
from kernward.model.results import Outcome, Result, count_outcomes
from kernward.reports.sweeps import shared_by
from kernward.reports.text import device_of, headline, near, shortened, visible

_LISTED = 10

_FIGURES = re.compile(r"\b(?:0x[0-9a-f]+|\d+(?:[.,x]\d+)*(?:e[-+]?\d+)?)")


@dataclass(frozen=True)
class Cause:
    """The failed results that share a cause, in the order in which they were given; a sweep's by size."""

    results: tuple[Result, ...]
    passed: tuple[Result, ...] = ()
    """For a sweep, its cases that passed on the same devices."""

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

    @cached_property
    def pattern(self) -> str:
        """For a sweep: how many of its cases fail, and what sets those apart."""
        if not _in_sweep(self.first):
            return ""
        total = len({result.id for result in (*self.results, *self.passed)})
        return ", ".join(
            filter(None, (f"{self.cases} of {total} fail", shared_by(self.results, self.passed)))
        )

    @property
    def other_findings(self) -> str:
        """A sweep is one cause even where its cases fail in several ways."""
        codes = Counter(result.primary.code for result in self.results if result.primary)
        return ", ".join(f"[{code}] in {counted(count, 'case')}" for code, count in list(codes.items())[1:])

    @property
    def solvers(self) -> list[str]:
        return sorted({result.solver for result in self.results if result.solver})


def causes(results: Iterable[Result]) -> list[Cause]:
    """The widest first."""
    groups: dict[tuple[str, ...], list[Result]] = {}
    passed: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        if result.outcome is Outcome.FAILED:
            groups.setdefault(_identity(result), []).append(result)
        elif result.swept and result.outcome in (Outcome.PASSED, Outcome.CHECKED):
            passed.setdefault(entry_of(result), []).append(result)
    return sorted((_cause(group, passed) for group in groups.values()), key=lambda cause: -cause.cases)


def _cause(failed: list[Result], passed: Mapping[tuple[str, str], list[Result]]) -> Cause:
    if not _in_sweep(failed[0]):
        return Cause(tuple(failed))
    devices = set(map(device_of, failed))
    others = (one for one in passed.get(entry_of(failed[0]), ()) if device_of(one) in devices)
    return Cause(tuple(sorted(failed, key=_size)), tuple(others))


def _in_sweep(result: Result) -> bool:
    return bool(result.swept and result.primary)


def _size(result: Result) -> tuple[int, bool, str]:
    numbers = (abs(value) or 1 for value in result.swept.values() if isinstance(value, int))
    return math.prod(numbers), result.family != Family.PLAIN, result.id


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
    if result.swept:
        return entry_of(result)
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


def summary_lines(results: Sequence[Result], everything: bool = False) -> Iterator[str]:
    """`everything` lists every case where the default lists the first few."""
    sections = (
        _device_lines(results),
        _not_run_lines(results, everything),
        _remark_lines(results, everything),
        _cause_lines(causes(results), everything),
    )
    for section in sections:
        yield from map(visible, section)


def _tally(results: Sequence[Result]) -> str:
    parts = {one: f"{count} {one.label}" for one, count in count_outcomes(results, Outcome).items()}
    if unverified := sum(result.uncompared for result in results):
        parts[Outcome.PASSED] += f" ({unverified} without a comparison)"
    return ", ".join(parts.values())


def _not_run_by_reason(results: Sequence[Result]) -> dict[str, list[Result]]:
    """The cases that were skipped on every device that they were given to, the commonest reason first."""
    settled = {result.id for result in results if result.outcome is not Outcome.NOT_RUN}
    by_reason: dict[str, list[Result]] = {}
    for result in {result.id: result for result in results if result.id not in settled}.values():
        by_reason.setdefault(result.reason, []).append(result)
    return dict(sorted(by_reason.items(), key=lambda item: -len(item[1])))


def remarks(results: Sequence[Result]) -> list[tuple[str, int]]:
    """The warnings and notes of cases that did not fail, each with its number of cases, warnings first."""
    warnings: dict[str, set[str]] = {}
    notes: dict[str, set[str]] = {}
    for result in results:
        if result.outcome is not Outcome.FAILED:
            for finding in result.findings:
                if finding.warning:
                    warnings.setdefault(headline(finding), set()).add(result.id)
            missing = (f"stress went without {name}: {why}" for name, why in result.stress_missing.items())
            for note in (*result.notes, *missing):
                notes.setdefault(f"note: {note}", set()).add(result.id)
    return [
        (remark, len(ids))
        for kind in (warnings, notes)
        for remark, ids in sorted(kind.items(), key=lambda item: -len(item[1]))
    ]


def _device_lines(results: Sequence[Result]) -> Iterator[str]:
    by_device: dict[str, list[Result]] = {}
    for result in results:
        by_device.setdefault(device_of(result) or "no device", []).append(result)
    for device, own in sorted(by_device.items()):
        yield f"{device}: {_tally(own)}"


def _not_run_lines(results: Sequence[Result], everything: bool) -> Iterator[str]:
    groups = list(_not_run_by_reason(results).items())
    shown = groups if everything else groups[:_LISTED]
    for reason, own in shown:
        yield f"not run ({len(own)}): {reason}"
        yield from _listed(sorted(result.id for result in own), everything)
    if rest := groups[len(shown) :]:
        cases = sum(len(own) for _, own in rest)
        yield f"not run ({cases}): for {counted(len(rest), 'other reason')}; -v lists them all"


def _remark_lines(results: Sequence[Result], everything: bool) -> Iterator[str]:
    lines = [remark if count == 1 else f"{remark} ({count} cases)" for remark, count in remarks(results)]
    return (line.lstrip() for line in _listed(lines, everything))


def _cause_lines(found: Sequence[Cause], everything: bool) -> Iterator[str]:
    """Every cause is named. Past the first few, only `everything` adds its case and command."""
    for number, cause in enumerate(found):
        yield f"failed ({counted(cause.cases, 'case')}): {cause.title}"
        if everything or number < _LISTED:
            yield from (f"  {label}: {text}" for label, text in _particulars(cause).items() if text)


def _particulars(cause: Cause) -> dict[str, str]:
    first = cause.first
    kernel = first.primary.kernel if first.primary else ""
    return {
        "kernel": kernel if kernel not in cause.title else "",
        "solver": ", ".join(cause.solvers),
        "sweep": cause.pattern,
        "also": cause.other_findings,
        "first" if cause.cases > 1 else "case": first.id,
        "reproduce": first.reproduce,
    }


def _listed(lines: Sequence[str], everything: bool) -> Iterator[str]:
    return (f"  {line}" for line in shortened(lines, _LISTED, everything))
