"""Calling a child on an entry's behalf."""

from collections.abc import Sequence
from dataclasses import replace

from kernward.child.service import Call
from kernward.model.devices import SIMULATOR, Device
from kernward.model.entries import Entry
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.results import Observation
from kernward.runner.sanitizer import with_reports
from kernward.runner.supervisor import Child, Deadlines, R
from kernward.suite.settings import is_setting


class NotPerformed(FindingError):
    """The set-up, or Kernward itself, failed in the child."""


def own_variables(entry: Entry) -> dict[str, str]:
    """The part of an entry's env that needs a child of its own."""
    return {name: value for name, value in entry.env.items() if not is_setting(name)}


def call_for(entry: Entry, child: Child, deadlines: Deadlines, call: Call[R]) -> R:
    """With the rest of the entry's env. Every failure is a FindingError."""
    settings = {name: value for name, value in entry.env.items() if is_setting(name)}
    try:
        return child.call(call, deadlines, settings)
    except (KernwardError, RuntimeError) as error:
        *trace, last = str(error).rstrip().splitlines()
        message = f"the case could not be run: {last}"
        raise NotPerformed(Finding(code=Code.CRASH, message=message, output="\n".join(trace))) from None


def with_output(
    seen: Observation, child: Child, device: Device | None, benign: Sequence[str] = ()
) -> Observation:
    """Add what the child has printed. Oclgrind's reports may lie in the part that is too long to keep."""
    whole = child.whole_output() if device and device.type == SIMULATOR else ""
    seen = replace(seen, output=child.output())
    return with_reports(seen, whole, benign) if whole else seen
