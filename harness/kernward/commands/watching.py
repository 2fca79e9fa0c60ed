"""Running a command under a watcher: the tracing library, or a sanitizer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from kernward.child.protocol import Job
from kernward.model.devices import Device
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, in_order
from kernward.model.results import Observation, Reach
from kernward.runner.runner import Runner
from kernward.tracing.judge import judge
from kernward.tracing.library import recording
from kernward.tracing.signatures import Signatures

Ended = tuple[Observation, int | None]
"""With the program's status, or None if it did not end by itself."""
Run = Callable[[Mapping[str, str], Sequence[str]], Ended]
"""Runs the program in an environment, behind the words of a wrapper, if any."""


def observe_watched(
    runner: Runner, job: Job, device: Device | None, run: Run, env: Mapping[str, str]
) -> Observation:
    command = job.case.entry.command
    assert command is not None
    if device and (command.trace or command.guard or command.dry_run):
        return _traced(runner, job, device, run, env)
    return run(env, ())[0]


def _traced(
    runner: Runner,
    job: Job,
    device: Device,
    run: Run,
    env: Mapping[str, str],
) -> Observation:
    signatures = Signatures(
        lambda: [device, *runner.devices],
        lambda one: runner.child(job.case.entry, one),
        job.settings.build_timeout,
    )
    try:
        with recording(env) as record:
            seen, status = run(record.env, ())
            if seen.reach is not Reach.RAN:
                return seen
            report = judge(record.folder, signatures, job.limits, status)
    except KernwardError as error:
        message, _, output = str(error).partition("\n")
        failure = Finding(code=Code.BUILD_FAILED, message=message, output=output)
        return Observation(reach=Reach.NOTHING, findings=(failure,))
    others = dict.fromkeys(one.name for one in report.devices if one.name not in ("", device.name))
    return replace(
        seen,
        findings=in_order([*report.findings, *seen.findings]),
        notes=(
            *report.notes,
            *(f"the program chose {name}, not its worker's {device.name}" for name in others),
        ),
        launches=sum(report.launches.values()),
    )
