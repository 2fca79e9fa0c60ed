"""Whether a run is green. `problems` decides it for pytest's exit status, the page and `kernward merge`."""

from collections.abc import Sequence

from kernward.messages import counted
from kernward.model.results import Outcome, RunRecord

NO_CASE = "no case was selected, so nothing was tested"
_NAMED = 3


def problems(
    record: RunRecord, require_all: bool, may_idle: bool = False, if_empty: str = NO_CASE
) -> list[str]:
    """One line for each reason; none for a green run.

    A run that `may_idle` may skip every case. One with no `if_empty` may have no case, as it has other tests.
    """
    results, found = record.results, list(record.errors)
    if failed := sorted({result.id for result in results if result.outcome is Outcome.FAILED}):
        found.insert(0, f"{counted(len(failed), 'case')} failed")
    if not record.finished:
        found.append("the run did not finish: it was killed or interrupted, or is still going")
    if lost := without_result(record):
        found.append(f"{counted(len(lost), 'case')} had no result: {some(lost)}")
    if reason := shortfall(record, require_all, may_idle):
        found.append(reason)
    if if_empty and not (found or results or record.shard):
        found.append(if_empty)
    return found


def shortfall(record: RunRecord, require_all: bool, may_idle: bool = False) -> str | None:
    """Why too little ran."""
    if {result.outcome for result in record.results} == {Outcome.NOT_RUN} and not may_idle:
        return "every case was skipped, so nothing was tested"
    if require_all and (missing := never_ran(record)):
        return f"{counted(len(missing), 'case')} ran on no device: {some(missing)}"
    return None


def without_result(record: RunRecord) -> list[str]:
    """The ids that were selected and left no result."""
    reported = {result.id for result in record.results}
    return [id for id in record.selected if id not in reported]


def never_ran(record: RunRecord) -> list[str]:
    """The ids that were skipped everywhere, or only checked where more was wanted."""
    idle = {Outcome.NOT_RUN} if record.check_only else {Outcome.NOT_RUN, Outcome.CHECKED}
    settled = {result.id for result in record.results if result.check_only or result.outcome not in idle}
    return sorted({result.id for result in record.results} - settled)


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
