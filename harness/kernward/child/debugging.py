"""Handing a case's arrays over: to a folder for `--kw-dump`, and to the caller of `kernward.check`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.checking import plan_and_check
from kernward.child.launching import LoadedPlan
from kernward.child.logs import log_job
from kernward.child.protocol import Job
from kernward.child.running import judge_and_trace, load, reserve
from kernward.child.session import Session
from kernward.child.snapshots import named_arrays
from kernward.child.stress import CaseUnderStress
from kernward.child.timing import filled, footprint
from kernward.child.verify.inputs import Made
from kernward.child.verify.oracles import oracle_for
from kernward.messages import in_units
from kernward.model.arrays import bits_type
from kernward.model.findings import Finding, errors
from kernward.model.results import Condition

_MOST_STEPS_BYTES = 1 << 30
"""Of the arrays after each launch, in one case's dump."""

Arrays = dict[str, NDArray[Any]]


def dump(session: Session, job: Job, folder: Path, launch: bool, condition: Condition | None) -> str:
    """Says what was left out, if anything."""
    case = CaseUnderStress(session, job)
    loaded, room = case.under(condition), _MOST_STEPS_BYTES
    with reserve(session, footprint(loaded)):
        for name, array in named_arrays(loaded, case.oracle, launch):
            if ".after-" in name and (room := room - array.nbytes) < 0:
                continue
            # NumPy alone cannot load bfloat16 or fp8.
            plain = array if array.dtype.type.__module__ == "numpy" else array.astype(np.float32)
            np.save(folder / (re.sub(r"[^\w.+-]", "_", name) + ".npy"), plain)
    return f"those after each launch stop at {in_units(_MOST_STEPS_BYTES)}" * (room < 0)


def check(
    session: Session, job: Job, inputs: Mapping[str, NDArray[Any]] | None
) -> tuple[tuple[Finding, ...], Arrays]:
    """With no findings, the outputs. With some, every array that there is."""
    checked = plan_and_check(session, job)
    log_job(session, job, checked.plan)
    if errors(checked.findings):
        return checked.findings, {}
    oracle = oracle_for(job.case, session.registry_for(job.case))
    if inputs is None:
        loaded = load(session, job, checked)
    else:
        job = replace(job, settings=replace(job.settings, verify_on="host"))
        given = {
            name: Made(np.ascontiguousarray(one, one.dtype.newbyteorder("=")).view)
            for name, one in inputs.items()
        }
        loaded = LoadedPlan(session, checked, job.settings.seed, given)
    findings = errors(judge_and_trace(job, loaded, oracle).findings)
    with reserve(session, footprint(loaded)):
        if findings:
            return findings, dict(named_arrays(loaded, oracle))
        with filled(loaded) as memory:
            loaded.run(memory)
            outputs = [one for one in loaded.layouts if one.written]
            images = memory.read_all({one.name: bits_type(one.element) for one in outputs})
    return (), {one.name: np.array(one.values(images[one.name])) for one in outputs}
