"""Running under NVIDIA's compute-sanitizer, and reading its reports."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernward.formats.cxx_names import split
from kernward.model.devices import Device
from kernward.model.findings import Code, Finding, errors
from kernward.model.results import Observation, Reach
from kernward.runner.sanitizer import explained_by

_NAME = "compute-sanitizer"
_TOOLS = {"memcheck": ("--report-api-errors=no",), "racecheck": ()}
_OPTIONS = ("--target-processes=all", "--show-backtrace=device", "--require-cuda-init=no")
_REPORT = re.compile(r"^=+ (\S.*)\n((?:=+ {2,}.*\n)*)", re.MULTILINE)
_FRAME = re.compile(r"\bat (.+?)\+0x[0-9a-f]+(?: in (\S+:\d+))?")
_KINDS = (
    ("Race reported", Code.RACE, "order the two accesses with __syncthreads, or make them atomic"),
    ("Invalid __", Code.OUT_OF_BOUNDS, "check the access's bounds, even if a load's value is discarded"),
    ("Out-of-range", Code.OUT_OF_BOUNDS, "check the index, and the size of the shared or local array"),
)
_EFFECTS = (Code.CRASH, Code.MISMATCH, Code.UNWRITTEN, Code.COMMAND_FAILED)


def _program() -> str | None:
    toolkits = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda")
    folders = [os.environ.get("PATH", os.defpath), *(f"{one}/bin" for one in toolkits if one)]
    return shutil.which(_NAME, path=os.pathsep.join(folders))


def sanitized(devices: Callable[[], Sequence[Device]]) -> list[Device]:
    """The first GPU with CUDA, as a device that has only CUDA and runs everything under the sanitizer."""
    program = _program()
    card = next((one for one in devices() if "cuda" in one.runtimes), None) if program else None
    if not (card and program):
        return []
    return [replace(card.under("cuda"), views=(), driver=f"{card.driver}, {_NAME}", sanitizer=program)]


def under_each_tool(device: Device, observe: Callable[[Sequence[str]], Observation]) -> Observation:
    """`observe` runs a process to its end, behind the words that it is given. The first fault ends it."""
    for tool, options in _TOOLS.items():
        with tempfile.TemporaryDirectory(prefix="kernward-") as folder:
            log = Path(folder, "log")
            seen = observe((device.sanitizer, f"--tool={tool}", *options, *_OPTIONS, f"--log-file={log}"))
            printed = log.read_text(errors="replace") if log.exists() else ""
        seen = with_reports(seen, printed)
        if seen.reach is not Reach.RAN or errors(seen.findings):
            break
    return seen


def with_reports(seen: Observation, printed: str) -> Observation:
    """A run counts only if the tool saw it to its end, and had no trouble of its own."""
    if found := list({(one.code, one.kernel, one.place): one for one in _findings(printed)}.values()):
        return explained_by(found, replace(seen, reach=Reach.RAN), _EFFECTS if errors(found) else ())
    trouble = re.search(r"^=+ (?:Internal Sanitizer )?Error: (.*)", printed, re.MULTILINE)
    if seen.reach is Reach.RAN and not errors(seen.findings) and (trouble or " SUMMARY: 0 " not in printed):
        reason = (
            f"{_NAME} did not check it: {trouble[1] if trouble else printed.strip()[-200:] or 'no report'}"
        )
        return Observation(reach=Reach.NOTHING, reason=reason, output=seen.output)
    return seen


def _findings(printed: str) -> Iterator[Finding]:
    for report in _REPORT.finditer(printed):
        heading, frame = report[1], _FRAME.search(report[0])
        if frame is None:
            continue
        # A report of an unknown kind that names a kernel is still the tool saying that something is wrong.
        code, hint = next(
            ((code, hint) for words, code, hint in _KINDS if words in heading), (Code.CRASH, "")
        )
        kernel = split(frame[1])[0]
        what = "a race in shared memory" if code is Code.RACE else heading[0].lower() + heading[1:]
        yield Finding(
            code=code,
            message=f"{kernel}: {what}",
            kernel=kernel,
            place=frame[2] or "",
            hint=hint,
            output=re.sub(r"^=+ ", "", report[0], flags=re.MULTILINE).rstrip(),
            warning=heading.startswith("Warning"),
        )
