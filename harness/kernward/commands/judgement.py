"""From how a program ended, and what it printed, to findings."""

import errno
import os
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernward.commands.output import Output
from kernward.execute.supervisor import describe_exit
from kernward.model.entries import CommandSpec
from kernward.model.findings import Code, Finding

_LAST_LINES = 15
_LAST_CHARACTERS = 2000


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
