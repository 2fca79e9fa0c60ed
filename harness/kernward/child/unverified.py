"""Runs with no reference: on the caller's arrays, and to see how much scratch memory a plan writes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.checking import plan_and_check
from kernward.child.launching import LoadedPlan
from kernward.child.logs import log_job
from kernward.child.protocol import CannotRun, Job
from kernward.child.running import load, reserve
from kernward.child.session import Session
from kernward.child.timing import filled, footprint
from kernward.child.verify.layouts import BufferLayout, check_input, check_zones
from kernward.child.verify.oracles import Arrays
from kernward.child.verify.outputs import Output
from kernward.model.arrays import bits_type
from kernward.model.findings import Code, Finding, FindingError, raise_first

_UNTOUCHED = 0xA5
"""Not the usual poison, whose bytes a kernel that stores -1 would leave as they were."""


def compute(session: Session, job: Job, inputs: Arrays) -> dict[str, NDArray[Any]]:
    checked = plan_and_check(session, job)
    log_job(session, job, checked.plan)
    raise_first(checked.findings)
    try:
        loaded = LoadedPlan(session, checked)
        layouts = loaded.layouts
        with reserve(session, footprint(loaded)), filled(loaded, lambda one: inputs[one.name]) as memory:
            loaded.run(memory)
            images = memory.read_all({layout.name: bits_type(layout.element) for layout in layouts})
    except CannotRun as reason:
        message = f"{job.case.solver} cannot run here: {reason}"
        raise FindingError(Finding(code=Code.NO_SOLVER, message=message)) from None
    raise_first(loaded.attributed(_faults(layouts, images, inputs)))
    return {one.name: np.array(one.values(images[one.name])) for one in layouts if one.written}


def _faults(layouts: Sequence[BufferLayout], images: Arrays, inputs: Arrays) -> Iterator[Finding]:
    for layout in layouts:
        image = images[layout.name]
        yield from check_zones(layout, image)
        if not layout.written and layout.tensor:
            yield from check_input(layout, layout.image(0, inputs[layout.name]), image)
        # With no reference, an integer that equals its poison may as well be right.
        elif layout.written and not layout.element.is_integer:
            output = Output(layout, image, layouts)
            yield from output.check_unverified(lambda: None, output.poisoned)


def scratch_written(session: Session, job: Job, page: int) -> dict[str, int]:
    loaded = load(session, job, plan_and_check(session, job))
    with reserve(session, [layout.bytes for layout in loaded.layouts]), session.memory() as memory:
        for layout in loaded.layouts:
            memory.allocate(layout.name, layout.bytes, guarded=False)
            image = layout.image(0) if layout.tensor else np.full(layout.bytes, _UNTOUCHED, np.uint8)
            memory.write_all({layout.name: image})
        loaded.run(memory)
        after = memory.read_all({one.name: np.dtype(np.uint8) for one in loaded.layouts if not one.tensor})
    return {
        name: page * int(np.logical_or.reduceat(data != _UNTOUCHED, np.arange(0, len(data), page)).sum())
        for name, data in after.items()
    }
