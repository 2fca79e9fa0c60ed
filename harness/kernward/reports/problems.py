"""Why a run, or a merge of several, is not green."""

from collections.abc import Sequence

from kernward.model.results import Outcome
from kernward.model.runs import RunRecord
from kernward.reports.text import counted

_NAMED = 3


def problems(record: RunRecord, require_all: bool) -> list[str]:
    """One line for each reason; none for a green run."""
    results, found = record.results, list(record.errors)
    if failed := sorted({result.id for result in results if result.outcome is Outcome.FAILED}):
        found.insert(0, f"{counted(len(failed), 'case')} failed")
    if not record.finished:
        found.append("the run did not finish: it was killed or interrupted, or is still going")
    reported = {result.id for result in results}
    if lost := [id for id in record.selected if id not in reported]:
        found.append(f"{counted(len(lost), 'case')} had no result: {some(lost)}")
    if results and all(result.outcome is Outcome.NOT_RUN for result in results):
        found.append("every case was skipped, so nothing was tested")
    elif require_all and (missing := never_ran(record)):
        found.append(f"{counted(len(missing), 'case')} ran on no device: {some(missing)}")
    if not (found or results or record.shard):
        found.append("no case was selected, so nothing was tested")
    return found


def never_ran(record: RunRecord) -> list[str]:
    """The ids that were skipped everywhere, or only checked where more was wanted."""
    idle = {Outcome.NOT_RUN} if record.check_only else {Outcome.NOT_RUN, Outcome.CHECKED}
    settled = {result.id for result in record.results if result.check_only or result.outcome not in idle}
    return sorted({result.id for result in record.results} - settled)


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
