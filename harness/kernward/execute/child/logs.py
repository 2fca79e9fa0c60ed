"""What the logging settings print. It goes to stderr, which pytest shows with the case."""

import os
import sys
import time

from kernward.execute.child.session import Session
from kernward.execute.protocol import Job
from kernward.model.plans import Launch, Plan

_INFO, _TRACE = 5, 6
_STARTED = time.monotonic()


def log_job(session: Session, job: Job, plan: Plan) -> None:
    settings, case, lines = job.settings, job.case, []
    if case.problem and case.entry.op and (settings.log_command or settings.log_level >= _INFO):
        lines.append(f"command: {session.registry.operation(case.entry.op).format(case.problem)}")
    if settings.log_level >= _INFO:
        lines.append(f"{case.solver or case.name}: {len(plan.steps)} steps, workspace {plan.workspace} bytes")
    if settings.log_launches or settings.log_level >= _TRACE:
        for step in plan.steps:
            if isinstance(step, Launch):
                lines.append(f"launch {step.kernel.name}, global {step.global_size}, local {step.local_size}")
                lines += [f"  {index}: {value}" for index, value in enumerate(step.args)]
            else:
                lines.append(str(step))
    process = f" [{os.getpid()}]" if settings.log_process else ""
    elapsed = f" {1000 * (time.monotonic() - _STARTED):.3f} ms" if settings.log_elapsed else ""
    for line in lines:
        print(f"kernward{process}{elapsed}: {line}", file=sys.stderr)
