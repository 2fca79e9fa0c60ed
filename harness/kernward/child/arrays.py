"""Running a solver on the caller's arrays: between guard zones, with no reference."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.checking import CannotRun, plan_and_check
from kernward.child.logs import log_job
from kernward.child.protocol import Job
from kernward.child.running import reserve
from kernward.child.session import Session
from kernward.child.timing import filled, footprint
from kernward.child.verify.layouts import BufferLayout, check_input, check_zones
from kernward.child.verify.outputs import Output
from kernward.model.arrays import bits_type
from kernward.model.findings import Code, Finding, FindingError, errors

Arrays = Mapping[str, NDArray[Any]]


def compute(session: Session, job: Job, inputs: Arrays) -> Arrays:
    """The outputs. Raises FindingError with the primary finding if anything is wrong."""
    checked = plan_and_check(session, job)
    log_job(session, job, checked.workload.plan)
    if faults := errors(checked.findings):
        raise FindingError(faults[0])
    try:
        trial = checked.trial(session)
        slots = trial.slots()
        with (
            reserve(session, footprint(trial)),
            filled(session.context, trial, lambda tensor: inputs[tensor.name]) as memory,
        ):
            trial.executable.run(session.context, memory)
            images = memory.read_all({slot.name: bits_type(slot.element) for slot in slots})
    except CannotRun as reason:
        message = f"{job.case.solver} cannot run here: {reason}"
        raise FindingError(Finding(code=Code.NO_SOLVER, message=message)) from None
    if faults := errors(trial.attributed(_faults(slots, images, inputs))):
        raise FindingError(faults[0])
    return {slot.name: np.array(slot.values(images[slot.name])) for slot in slots if slot.written}


def _faults(slots: Sequence[BufferLayout], images: Arrays, inputs: Arrays) -> Iterator[Finding]:
    for slot in slots:
        image = images[slot.name]
        yield from check_zones(slot, image)
        if not slot.written and slot.tensor:
            yield from check_input(slot, slot.image(0, inputs[slot.name]), image)
        # With no reference, an integer that equals its poison may as well be right.
        elif slot.written and not slot.element.is_integer:
            output = Output(slot, image, slots)
            yield from output.check_unverified(lambda: None, output.poisoned)
