"""What a whole run came to."""

from collections import Counter
from collections.abc import Iterator, Sequence

from kernward.model.results import Outcome, Result

_LISTED = 10
_WORDS = {
    Outcome.PASSED: "passed",
    Outcome.CHECKED: "checked only",
    Outcome.EXPECTED: "failed as expected",
    Outcome.FAILED: "failed",
    Outcome.NOT_RUN: "not run",
}


def ran_nowhere(results: Sequence[Result]) -> list[Result]:
    """One result for each case that was skipped on every device that it was given to."""
    settled = {result.id for result in results if result.outcome is not Outcome.NOT_RUN}
    return list({result.id: result for result in results if result.id not in settled}.values())


def shortfall(results: Sequence[Result], require_all: bool) -> str | None:
    """Why a run without a failed case must still not be green."""
    if results and all(result.outcome is Outcome.NOT_RUN for result in results):
        return "every case was skipped, so nothing was tested"
    if require_all and (missing := ran_nowhere(results)):
        return f"--kw-require-all: {len(missing)} of the selected cases ran on no device"
    return None


def summary_lines(results: Sequence[Result], everything: bool = False) -> Iterator[str]:
    """`everything` lists every case where the default lists the first few."""
    by_device: dict[str, list[Result]] = {}
    for result in results:
        by_device.setdefault(
            f"{result.device} ({result.driver})" if result.device else "no device", []
        ).append(result)
    for device, own in sorted(by_device.items()):
        yield f"{device}: {_tally(own)}"
    by_reason: dict[str, list[str]] = {}
    for result in ran_nowhere(results):
        by_reason.setdefault(result.reason, []).append(result.id)
    for reason, ids in by_reason.items():
        yield f"not run ({len(ids)}): {reason}"
        yield from _listed(sorted(ids), everything)
    remarks = Counter(
        remark
        for result in results
        if result.outcome is not Outcome.FAILED
        for remark in (
            *(
                f"warning ({finding.code}): {finding.message}"
                for finding in result.findings
                if finding.warning
            ),
            *(f"note: {note}" for note in result.notes),
        )
    )
    counted = [
        remark if count == 1 else f"{remark} ({count} cases)" for remark, count in remarks.most_common()
    ]
    yield from (line.lstrip() for line in _listed(counted, everything))


def _tally(results: Sequence[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    parts = {outcome: f"{counts[outcome]} {word}" for outcome, word in _WORDS.items() if counts[outcome]}
    if unverified := sum(result.outcome is Outcome.PASSED and not result.verified for result in results):
        parts[Outcome.PASSED] += f" ({unverified} without a comparison)"
    return ", ".join(parts.values())


def _listed(lines: Sequence[str], everything: bool) -> Iterator[str]:
    shown = lines if everything else lines[:_LISTED]
    yield from (f"  {line}" for line in shown)
    if len(lines) > len(shown):
        yield f"  and {len(lines) - len(shown)} more; -v lists them all"
