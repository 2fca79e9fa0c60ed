"""The way of a command case: no plan and no child of Kernward's, only the program."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from kernward.commands.environment import command_env
from kernward.commands.judgement import cannot_start, judge_exit, judge_output, why_unusable
from kernward.commands.output import Output
from kernward.commands.process import run_program
from kernward.execute.runner import Observe, Runner
from kernward.execute.supervisor import DEFAULT_TIMEOUT
from kernward.model.cases import Case
from kernward.model.devices import Device
from kernward.model.entries import CommandSpec, Entry
from kernward.model.findings import in_order
from kernward.model.results import Observation, Reach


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
        seen = _run(case, command, env, Path(scratch))
    place = f"{case.entry.file}:{case.entry.line}"
    return replace(seen, findings=tuple(replace(one, place=one.place or place) for one in seen.findings))


def _only_checked(entry: Entry, command: CommandSpec) -> Observation:
    if any(code.before_launch for expected in entry.expect for code in expected.codes):
        return Observation(reach=Reach.NOTHING, reason="a command shows its launches only by running")
    path = entry.env.get("PATH", os.environ.get("PATH"))
    unusable = why_unusable(command.words[0], entry.file.absolute().parent, path)
    return Observation(reach=Reach.CHECKED, notes=(f"it could not run here: {unusable}",) if unusable else ())


def _run(case: Case, command: CommandSpec, env: dict[str, str], scratch: Path) -> Observation:
    words, folder = (*command.words, *case.words), case.entry.file.absolute().parent
    timeout = case.entry.timeout or DEFAULT_TIMEOUT
    output = Output({*command.fail_on, *command.pass_on})
    try:
        status = run_program(
            words, folder=folder, env=env, scratch=scratch, timeout=timeout, sink=output.feed
        )
    except OSError as error:
        return Observation(
            reach=Reach.CHECKED, findings=(cannot_start(words, folder, env.get("PATH"), error),)
        )
    output.finish()
    findings = [*judge_exit(words[0], status, timeout, output.text), *judge_output(command, status, output)]
    return Observation(reach=Reach.RAN, findings=in_order(findings), verified=True, output=output.text)
