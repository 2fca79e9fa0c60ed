"""A GPU's fault comes with no address, so the buffer is found by running the case again in a new child."""

from collections.abc import Callable
from dataclasses import replace

from kernward.child import service
from kernward.child.protocol import Job
from kernward.child.service import Call
from kernward.model.findings import Code, Finding, FindingError


def with_buffer(fault: Finding, job: Job, call: Callable[[Call[list[str]]], list[str]]) -> Finding:
    """The fault as an access out of bounds, if room round one buffer is what keeps it away."""
    try:
        names = call(Call(service.run_padded, job, None))
    except FindingError:
        return fault
    for name, at_end in ((name, at_end) for at_end in (True, False) for name in names):
        try:
            call(Call(service.run_padded, job, (name, at_end)))
        except FindingError as error:
            if error.finding.kernel != fault.kernel:
                return fault
            side = "past the end" if at_end else "before the start"
            return replace(
                fault,
                code=Code.OUT_OF_BOUNDS,
                message=f"{fault.kernel} reads or writes far {side} of {name}, beyond its guard zone",
                subject=name,
                hint="check the index against the buffer's size, and for overflow",
                output=fault.message,
            )
    return fault
