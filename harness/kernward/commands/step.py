"""The way of a command case: no plan and no child of Kernward's, only the program and its verdict."""

import errno
import functools
import os
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernward.commands.process import Output, command_env, run_program
from kernward.commands.watching import Ended, observe_watched
from kernward.model.devices import Device
from kernward.model.entries import Case, CommandSpec, Entry
from kernward.model.findings import Code, Finding, in_order
from kernward.model.results import Observation, Reach
from kernward.runner.runner import Observe, Runner
from kernward.runner.supervisor import DEFAULT_TIMEOUT, describe_exit

_LAST_LINES = 15
_LAST_CHARACTERS = 2000


def observe_command(runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
    command = case.entry.command
    if command is None or case.finding:
        return inner(case, device)
    job = runner.job(case, device)
    # A dry run is a check, and needs no device.
    if job.check_only and not command.dry_run:
        return _only_checked(case.entry, command)
    if job.unfit and not command.dry_run:
        return Observation(reach=Reach.NOTHING, reason=job.unfit)
    with tempfile.TemporaryDirectory(prefix="kernward-", ignore_cleanup_errors=True) as scratch:
        env = command_env(os.environ, case.entry, device, Path(scratch))
        run = functools.partial(_run, case, command, Path(scratch))
        seen = observe_watched(runner, job, device, run, env)
    place = f"{case.entry.file}:{case.entry.line}"
    return replace(seen, findings=tuple(replace(one, place=one.place or place) for one in seen.findings))


def _only_checked(entry: Entry, command: CommandSpec) -> Observation:
    if any(code.before_launch for expected in entry.expect for code in expected.codes):
        return Observation(reach=Reach.NOTHING, reason="a command shows its launches only by running")
    path = entry.env.get("PATH", os.environ.get("PATH"))
    unusable = why_unusable(command.words[0], entry.file.absolute().parent, path)
    return Observation(reach=Reach.CHECKED, notes=(f"it could not run here: {unusable}",) if unusable else ())


def _run(
    case: Case, command: CommandSpec, scratch: Path, env: Mapping[str, str], wrapper: Sequence[str]
) -> Ended:
    words, folder = (*command.words, *case.words), case.entry.file.absolute().parent
    timeout = case.entry.timeout or DEFAULT_TIMEOUT
    output = Output({*command.fail_on, *command.pass_on})
    try:
        status = run_program(
            (*wrapper, *words), folder=folder, env=env, scratch=scratch, timeout=timeout, sink=output.feed
        )
    except OSError as error:
        failure = cannot_start(words, folder, env.get("PATH"), error)
        return Observation(reach=Reach.NOTHING, findings=(failure,)), None
    output.finish()
    findings = [*judge_exit(words[0], status, timeout, output.text), *judge_output(command, status, output)]
    return Observation(
        reach=Reach.RAN, findings=in_order(findings), verified=True, output=output.text
    ), status


def judge_exit(program: str, status: int | None, timeout: float = 0, printed: str = "") -> Iterator[Finding]:
    """`status` is None at a timeout."""
    if status is None:
        yield Finding(
            code=Code.TIMEOUT,
            message=f"{program} had no end after {timeout:g} s",
            subject=program,
            hint="if it is slow and not stuck, raise the entry's `timeout`",
            output=_end_of(printed),
        )
    elif status:
        yield Finding(
            code=Code.CRASH if status < 0 else Code.COMMAND_FAILED,
            message=f"{program} {describe_exit(status)}",
            subject=program,
            output=_end_of(printed),
        )


def judge_output(command: CommandSpec, status: int | None, output: Output) -> Iterator[Finding]:
    program = command.words[0]
    for pattern in command.fail_on:
        if pattern in output.matches:
            yield Finding(
                code=Code.COMMAND_FAILED,
                message=f"the output of {program} matches fail_on '{pattern}'",
                subject=program,
                output=output.matches[pattern],
            )
    if status == 0 and command.pass_on and output.matches.keys().isdisjoint(command.pass_on):
        patterns = " or ".join(f"'{pattern}'" for pattern in command.pass_on)
        yield Finding(
            code=Code.COMMAND_FAILED,
            message=f"the output of {program} does not match pass_on {patterns}",
            subject=program,
            output=_end_of(output.text),
        )


def why_unusable(program: str, folder: Path, path: str | None) -> str:
    """Empty if there is such a program, as seen from `folder`."""
    if "/" not in program:
        folders = (str(folder / one) for one in (os.defpath if path is None else path).split(os.pathsep))
        if shutil.which(program, path=os.pathsep.join(folders)):
            return ""
        beside = os.access(folder / program, os.X_OK)
        return f"{program} is not on PATH" + f"; write ./{program} for the one in {folder}" * beside
    file = os.path.normpath(folder / program)
    if not os.access(folder / program, os.F_OK):
        return f"{file} does not exist"
    if (folder / program).is_dir():
        return f"{file} is a folder"
    return "" if os.access(folder / program, os.X_OK) else f"{file} is not executable; try chmod +x"


def cannot_start(words: Sequence[str], folder: Path, path: str | None, error: OSError) -> Finding:
    causes = {
        errno.ENOENT: "the interpreter that it names is missing (or its #! line ends in CRLF)",
        errno.ENOEXEC: "it is neither a program for this machine nor a script with a #! line",
    }
    cause = why_unusable(words[0], folder, path) or causes.get(error.errno or 0) or error.strerror
    return Finding(
        code=Code.COMMAND_FAILED,
        message=f"{shlex.quote(words[0])} could not be started: {cause}",
        subject=words[0],
    )


def _end_of(printed: str) -> str:
    return "\n".join(printed[-_LAST_CHARACTERS:].splitlines()[-_LAST_LINES:])
