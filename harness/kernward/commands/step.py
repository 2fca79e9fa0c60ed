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

from kernward.child.protocol import Job
from kernward.commands.device_args import device_words
from kernward.commands.locks import turn_of
from kernward.commands.printed_times import PrintedTimes
from kernward.commands.process import Output, command_env, run_program
from kernward.commands.watching import Ended, observe_watched, watched_env
from kernward.model.devices import Device
from kernward.model.entries import Case, CommandSpec
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, in_order
from kernward.model.results import Observation, Reach
from kernward.runner.runner import Observe, Runner
from kernward.runner.supervisor import DEFAULT_TIMEOUT, describe_exit

_LAST_LINES = 15
_LAST_CHARACTERS = 2000


def observe_command(runner: Runner, case: Case, device: Device | None, inner: Observe) -> Observation:
    if case.entry.command is None or case.finding:
        return inner(case, device)
    return why_not_started(runner.job(case, device)) or observe_program(runner, Program(case), device)


def why_not_started(job: Job) -> Observation | None:
    command = job.case.entry.command
    assert command is not None
    if command.dry_run:  # It is a check, and needs no device.
        return None
    if job.check_only:
        return _only_checked(job.case, command)
    return Observation(reach=Reach.NOTHING, reason=job.unfit) if job.unfit else None


def _only_checked(case: Case, command: CommandSpec) -> Observation:
    entry = case.entry
    if any(code.before_launch for expected in entry.expect for code in expected.codes):
        return Observation(reach=Reach.NOTHING, reason="a command shows its launches only by running")
    path = entry.env.get("PATH", os.environ.get("PATH"))
    unusable = "" if case.test else why_unusable(command.words[0], entry.file.absolute().parent, path)
    return Observation(reach=Reach.CHECKED, notes=(f"it could not run here: {unusable}",) if unusable else ())


def observe_program(runner: Runner, program: "Program", device: Device | None) -> Observation:
    case = program.case
    with (
        turn_of(case, device),
        tempfile.TemporaryDirectory(prefix="kernward-", ignore_cleanup_errors=True) as scratch,
    ):
        try:
            env = watched_env(
                program.environment(command_env(os.environ, case.entry, device, Path(scratch))), device
            )
            chosen = device_words(program.command.device_args, device, env)
        except KernwardError as error:
            return placed(case, not_tried(str(error)))
        run = functools.partial(program.run, chosen, Path(scratch))
        return placed(case, observe_watched(runner, runner.job(case, device), device, run, env))


def not_tried(message: str, subject: str = "") -> Observation:
    failure = Finding(code=Code.COMMAND_FAILED, message=message, subject=subject)
    return Observation(reach=Reach.NOTHING, findings=(failure,))


def placed(case: Case, seen: Observation) -> Observation:
    place = f"{case.entry.file}:{case.entry.line}"
    return replace(seen, findings=tuple(replace(one, place=one.place or place) for one in seen.findings))


class Program:
    """How a case's program is started, listened to and judged. `output` is that of its latest run."""

    def __init__(self, case: Case) -> None:
        assert case.entry.command is not None
        self.case, self.command = case, case.entry.command
        self.words, self.folder = (*self.command.words, *case.words), case.entry.file.absolute().parent
        self.name = self.words[0]
        self.timeout = case.entry.timeout or DEFAULT_TIMEOUT
        self.patterns = {*self.command.fail_on, *self.command.pass_on, *self.command.skip_on}

    def environment(self, outer: Mapping[str, str]) -> dict[str, str]:
        return dict(outer)

    def run(
        self, more: Sequence[str], scratch: Path, env: Mapping[str, str], wrapper: Sequence[str]
    ) -> Ended:
        self.begin()
        words = (*wrapper, *self.words, *more)
        try:
            status = run_program(
                words, folder=self.folder, env=env, scratch=scratch, timeout=self.timeout, sink=self.hear
            )
        except OSError as error:
            failure = cannot_start(self.words, self.folder, env.get("PATH"), error)
            return Observation(reach=Reach.NOTHING, findings=(failure,)), None
        return self.judge(status), status

    def begin(self) -> None:
        self.output = Output(self.patterns, whole=self.case.test is not None)
        self._times = PrintedTimes(self.command.time_from)

    def hear(self, data: bytes) -> float | None:
        self.output.feed(data)
        self._times.feed(data)
        return None

    def judge(self, status: int | None) -> Observation:
        """A skip excuses the exit status, but not a crash, a timeout or `fail_on`."""
        self.output.finish()
        forbidden = [
            self.failure(f"the output of {self.name} matches fail_on '{pattern}'", line)
            for pattern in self.command.fail_on
            if (line := self.output.matches.get(pattern)) is not None
        ]
        if status is not None and status >= 0 and not forbidden and (reason := self.why_skipped(status)):
            return Observation(reach=Reach.NOTHING, reason=reason, output=self.output.text)
        failures = list(self.failures(status))
        wanted = self.command.pass_on
        if not failures and wanted and self.output.matches.keys().isdisjoint(wanted):
            patterns = " or ".join(f"'{pattern}'" for pattern in wanted)
            forbidden.append(self.failure(f"the output of {self.name} does not match pass_on {patterns}"))
        findings, ms = [*failures, *forbidden], self._times.total_ms()
        if self.command.time_from and ms is None and not findings:
            findings.append(
                self.failure(f"no line of {self.name} gives a time for time_from '{self.command.time_from}'")
            )
        return Observation(
            reach=Reach.RAN,
            findings=in_order(findings),
            verified=True,
            output=self.output.text,
            printed_ms=ms,
        )

    def failures(self, status: int | None) -> Iterator[Finding]:
        return judge_exit(self.name, status, self.timeout, self.output.text)

    def why_skipped(self, status: int) -> str:
        lines = (self.output.matches[one] for one in self.command.skip_on if one in self.output.matches)
        return next((f"{self.name} printed '{line.strip()}', which matches skip_on" for line in lines), "")

    def failure(self, message: str, quoted: str | None = None) -> Finding:
        output = end_of(self.output.text) if quoted is None else quoted
        return Finding(code=Code.COMMAND_FAILED, message=message, subject=self.name, output=output)


def judge_exit(program: str, status: int | None, timeout: float = 0, printed: str = "") -> Iterator[Finding]:
    """`status` is None at a timeout."""
    if status is None:
        yield Finding(
            code=Code.TIMEOUT,
            message=f"{program} had no end after {timeout:g} s",
            subject=program,
            hint="if it is slow and not stuck, raise the entry's `timeout`",
            output=end_of(printed),
        )
    elif status:
        yield Finding(
            code=Code.CRASH if status < 0 else Code.COMMAND_FAILED,
            message=f"{program} {describe_exit(status)}",
            subject=program,
            output=end_of(printed),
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


def end_of(printed: str) -> str:
    return "\n".join(printed[-_LAST_CHARACTERS:].splitlines()[-_LAST_LINES:])
