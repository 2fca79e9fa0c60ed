"""Running under Oclgrind, and reading its reports: it prints them on stderr and carries on."""

import importlib.util
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernward.model.findings import Code, Finding, in_order
from kernward.model.results import Observation

_SYSTEM_LIBRARIES = ("usr/lib/oclgrind", "usr/lib/*/oclgrind", "usr/lib64", "usr/local/lib")
_REPORT = re.compile(r"^(?=\S)(.+)\n((?:\t.*\n?)+)", re.MULTILINE)
_LINE = re.compile(r"At line (\d+)(?: \(column \d+\))? of (.+):\n\t\s*(.*)")
_KINDS = (
    ("data race", Code.RACE, "order the two accesses with a barrier, or make them atomic"),
    ("divergence", Code.RACE, "every work-item of a group must reach the same barrier"),
    ("Invalid read", Code.OUT_OF_BOUNDS, "check the load's bounds, even if its value is discarded"),
    ("Invalid write", Code.OUT_OF_BOUNDS, "check the store's bounds"),
    ("Invalid memory", Code.OUT_OF_BOUNDS, "check the access's alignment"),
    ("exceeds static array size", Code.OUT_OF_BOUNDS, "check the index"),
)


def sanitizer_env() -> dict[str, str]:
    env = {
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_MAX_ERRORS": "20",
        "OCLGRIND_LOCAL_MEM_SIZE": str(64 << 10),
        "OCLGRIND_MAX_WGSIZE": "1024",
    }
    # The wheel registers itself with pyopencl's loader. A distribution's package registers nowhere.
    pyopencl = importlib.util.find_spec("pyopencl")
    if (
        pyopencl
        and pyopencl.origin
        and not Path(pyopencl.origin).with_name(".libs").joinpath("oclgrind.icd").exists()
    ):
        libraries = (
            path for folder in _SYSTEM_LIBRARIES for path in Path("/").glob(f"{folder}/liboclgrind-rt-icd.so")
        )
        if library := next(libraries, None):
            env["OCL_ICD_VENDORS"] = str(library)
    return env


def with_reports(observation: Observation, printed: str) -> Observation:
    """Add what Oclgrind printed. Wrong values are then left out, as mere effects of it."""
    reports = {
        (one.code, one.kernel, one.place): one for one in reversed(list(_findings(observation, printed)))
    }
    if not reports:
        return observation
    others = [one for one in observation.findings if one.code not in (Code.MISMATCH, Code.UNWRITTEN)]
    return replace(observation, findings=in_order([*reversed(reports.values()), *others]), output="")


def _findings(observation: Observation, printed: str) -> Iterator[Finding]:
    for report in _REPORT.finditer(printed):
        heading, details = report.groups()
        kernel = re.search(r"Kernel: (\S+)", details)
        if kernel is None:
            continue
        # A report of an unknown kind is still Oclgrind saying that the kernel is wrong.
        code, hint = next(
            ((code, hint) for words, code, hint in _KINDS if words in heading), (Code.CRASH, "")
        )
        line = _LINE.search(details)
        file = observation.sources.get(kernel[1], "")
        if line and Path(line[2]).name != "input.cl":
            file = line[2]
        what = re.sub(r" at (\w+) memory address \w+", r" in \1 memory", heading)
        yield Finding(
            code=code,
            message=f"{kernel[1]}: {what[0].lower()}{what[1:]}"
            + (f", at line {line[1]}: {line[3]}" if line else ""),
            kernel=kernel[1],
            place=f"{file}:{line[1]}" if line and file else file,
            hint=hint,
            output=report[0]
            .replace("\t", "  ")
            .replace("input.cl", Path(file).name or "the source")
            .rstrip(),
        )
