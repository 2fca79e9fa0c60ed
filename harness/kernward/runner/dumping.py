"""`--kw-dump`: saving the arrays of a case that has failed."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path

from kernward.child import service
from kernward.child.protocol import CannotRun
from kernward.child.service import Call
from kernward.model.devices import Device
from kernward.model.entries import Case
from kernward.model.findings import Code, FindingError, errors
from kernward.model.results import Condition, Observation, Outcome, Reach
from kernward.reports.text import near
from kernward.runner.calls import call_for
from kernward.runner.runner import Observe, Runner
from kernward.runner.supervisor import DEFAULT_TIMEOUT, Deadlines
from kernward.runner.verdict import verdict

_LONGEST_NAME = 160
_SHOWN_BY = {Code.UNINITIALISED: Condition.POISON, Code.RACE: Condition.DELAYS}


@dataclass(frozen=True)
class Dump:
    """A step that runs a failed case once more, launch by launch, and saves what it sees."""

    folder: Path

    def __call__(self, runner: Runner, case: Case, device: Device | None, observe: Observe) -> Observation:
        seen = observe(case, device)
        found = errors(seen.findings)
        if not (found and device and seen.reach is Reach.RAN) or case.entry.command:
            return seen
        if verdict(case, device, seen)[0] is not Outcome.FAILED:
            return seen
        folder, condition = self.folder / _name(case, device), _SHOWN_BY.get(found[0].code)
        launch = all(one.code not in (Code.CRASH, Code.TIMEOUT) for one in found)
        job, child = runner.job(case, device), runner.child(case.entry, device)
        deadlines = Deadlines(run=case.entry.timeout or DEFAULT_TIMEOUT, build=job.settings.build_timeout)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for stale in folder.glob("*.npy"):
                stale.unlink()
            call = Call(service.dump, job, folder, launch, condition if condition in seen.stress else None)
            gap: str | CannotRun | OSError | FindingError = call_for(case.entry, child, deadlines, call)
        except (OSError, FindingError) as error:
            gap = error
        child.close()  # The faulty kernel has run in it again.
        note = f"its arrays are in {near(str(folder))}" + (f", in part: {gap}" if gap else "")
        return replace(seen, notes=(*seen.notes, note))


def _name(case: Case, device: Device) -> str:
    """The digest keeps apart cases of one name in two files, and one case on two devices."""
    digest = hashlib.sha256(f"{case.entry.file} {case.name} {device.model}".encode(errors="replace"))
    words = re.sub(r"[^\w.+-]+", "-", case.name, flags=re.ASCII).strip("-.")
    return f"{words[:_LONGEST_NAME]}-{digest.hexdigest()[:8]}"
