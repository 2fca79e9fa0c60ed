"""The kit's measurements that need a process of their own, or the driver."""

from collections.abc import Sequence

import numpy as np

from kernward.child.checking import plan_and_check, plan_case
from kernward.child.protocol import Job, Phase
from kernward.child.session import Session
from kernward.model.devices import Target
from kernward.model.entries import Case
from kernward.model.findings import Finding, FindingError
from kernward.model.plans import Plan
from kernward.model.settings import Settings
from kernward.testing.workspace import PAGE

_UNTOUCHED = 0xA5
"""Not the usual poison, whose bytes a kernel that stores -1 would leave as they were."""


def plans(
    session: Session, cases: Sequence[Case], target: Target, settings: Settings
) -> list[Plan | Finding]:
    made: list[Plan | Finding] = []
    registry = session.registry
    with session.announce(Phase.PLAN, cases[0].solver):
        for case in cases:
            try:
                made.append(plan_case(case, registry, target, settings).plan)
            except FindingError as error:
                made.append(error.finding)
    return made


def scratch_written(session: Session, job: Job) -> dict[str, int]:
    """Run a case that has passed once more, and count the bytes of the scratch pages that change."""
    from kernward.child.memory import Memory
    from kernward.child.running import reserve
    from kernward.child.verify.layouts import layouts_for

    checked = plan_and_check(session, job)
    executable = checked.load(session)
    slots = layouts_for(checked.workload.tensors, checked.workload.plan, job.settings.seed)
    with reserve(session, [slot.bytes for slot in slots]), Memory(session.context) as memory:
        for slot in slots:
            buffer = memory.allocate(slot.name, slot.bytes, guarded=False)
            buffer.write(slot.image(0) if slot.tensor else np.full(slot.bytes, _UNTOUCHED, np.uint8))
        executable.run(session.context, memory)
        after = memory.read_all({slot.name: np.dtype(np.uint8) for slot in slots if not slot.tensor})
    return {
        name: PAGE * int(np.logical_or.reduceat(data != _UNTOUCHED, np.arange(0, len(data), PAGE)).sum())
        for name, data in after.items()
    }
