"""The way of a command case: no plan and no child of Kernward's, only the program."""

import functools
import os
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from kernward.commands.environment import command_env
from kernward.commands.judgement import cannot_start, judge_exit, judge_output, why_unusable
from kernward.commands.output import Output
from kernward.commands.process import run_program
from kernward.execute.protocol import Job
from kernward.execute.runner import Observe, Runner
from kernward.execute.supervisor import DEFAULT_TIMEOUT
from kernward.model.cases import Case
from kernward.model.devices import Device
from kernward.model.entries import CommandSpec, Entry
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, in_order
from kernward.model.results import Observation, Reach
from kernward.tracing.judge import judge
from kernward.tracing.library import recording
from kernward.tracing.signatures import Signatures

_Ended = tuple[Observation, int | None]
"""With the program's status, or None if it did not end by itself."""


def observe_command(runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
    command = case.entry.command
    if command is None or case.finding:
        return inner(case, device)
    job = runner.job(case, device)
    if job.check_only:
        return _only_checked(case.entry, command)
    if job.unfit or device is None:
        return Observation(reach=Reach.NOTHING, reason=job.unfit)
    with tempfile.TemporaryDirectory(prefix="kernward-", ignore_cleanup_errors=True) as scratch:
        env = command_env(os.environ, case.entry, device, Path(scratch))
        run = functools.partial(_run, case, command, Path(scratch))
        seen = _traced(runner, job, device, run, env) if command.trace else run(env)[0]
    place = f"{case.entry.file}:{case.entry.line}"
    return replace(seen, findings=tuple(replace(one, place=one.place or place) for one in seen.findings))


def _only_checked(entry: Entry, command: CommandSpec) -> Observation:
    if any(code.before_launch for expected in entry.expect for code in expected.codes):
        return Observation(reach=Reach.NOTHING, reason="a command shows its launches only by running")
    path = entry.env.get("PATH", os.environ.get("PATH"))
    unusable = why_unusable(command.words[0], entry.file.absolute().parent, path)
    return Observation(reach=Reach.CHECKED, notes=(f"it could not run here: {unusable}",) if unusable else ())


def _run(case: Case, command: CommandSpec, scratch: Path, env: Mapping[str, str]) -> _Ended:
    words, folder = (*command.words, *case.words), case.entry.file.absolute().parent
    timeout = case.entry.timeout or DEFAULT_TIMEOUT
    output = Output({*command.fail_on, *command.pass_on})
    try:
        status = run_program(
            words, folder=folder, env=env, scratch=scratch, timeout=timeout, sink=output.feed
        )
    except OSError as error:
        failure = cannot_start(words, folder, env.get("PATH"), error)
        return Observation(reach=Reach.NOTHING, findings=(failure,)), None
    output.finish()
    findings = [*judge_exit(words[0], status, timeout, output.text), *judge_output(command, status, output)]
    return Observation(
        reach=Reach.RAN, findings=in_order(findings), verified=True, output=output.text
    ), status


def _traced(
    runner: Runner,
    job: Job,
    device: Device,
    run: Callable[[Mapping[str, str]], _Ended],
    env: Mapping[str, str],
) -> Observation:
    signatures = Signatures(
        lambda: [device, *runner.devices],
        lambda one: runner.child(job.case.entry, one),
        job.settings.build_timeout,
    )
    try:
        with recording(env) as record:
            seen, status = run(record.env)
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
