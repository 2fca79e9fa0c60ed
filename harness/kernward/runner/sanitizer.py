"""Running under Oclgrind, and reading its reports: it prints them on stderr and carries on."""

import hashlib
import importlib.util
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernward.disk import drafted, home_folder
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, errors, in_order
from kernward.model.results import Observation, Reach
from kernward.reports.text import headline, near

_SYSTEM_LIBRARIES = ("usr/lib/oclgrind", "usr/lib/*/oclgrind", "usr/lib64", "usr/local/lib")
_MOST_REPORTS = 5000
"""Excused ones count too."""
_LOOP_LINES = 8
_REPORT = re.compile(r"^(?=\S)(.+)\n((?:\t.*\n?)+)", re.MULTILINE)
_KERNEL = re.compile(r"^\tKernel:\s+(\S+)", re.MULTILINE)
_ACCESS = re.compile(
    r"^\t(?P<code>.*)\n\tAt line (?P<line>\d+)(?: \(column \d+\))? of (?P<file>.+):\n\t *(?P<source>.*)",
    re.MULTILINE,
)
_KINDS = (
    (
        "data race",
        Code.RACE,
        "order the two accesses with a barrier, make them atomic, or excuse them with `benign_races`",
    ),
    ("divergence", Code.RACE, "every work-item of a group must reach the same barrier"),
    ("without waiting for events", Code.RACE, "call wait_group_events before the kernel ends"),
    ("Invalid read", Code.OUT_OF_BOUNDS, "check the load's bounds, even if its value is discarded"),
    ("Invalid write", Code.OUT_OF_BOUNDS, "check the store's bounds"),
    ("Invalid memory", Code.OUT_OF_BOUNDS, "check the access's alignment"),
    ("Unaligned address", Code.OUT_OF_BOUNDS, "check the access's alignment"),
    ("exceeds static array size", Code.OUT_OF_BOUNDS, "check the index"),
)


def sanitizer_env() -> dict[str, str]:
    env = {
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_MAX_ERRORS": str(_MOST_REPORTS),
        "OCLGRIND_LOCAL_MEM_SIZE": str(64 << 10),
        "OCLGRIND_MAX_WGSIZE": "1024",
    }
    # The wheel registers itself with pyopencl's loader. A distribution's package registers nowhere.
    pyopencl = importlib.util.find_spec("pyopencl")
    registered = (
        pyopencl
        and pyopencl.origin
        and Path(pyopencl.origin).with_name(".libs").joinpath("oclgrind.icd").exists()
    )
    if not registered and (library := next(_system_libraries(), None)):
        env["OCL_ICD_VENDORS"] = str(library)
    return env


def _system_libraries() -> Iterator[Path]:
    return (
        path for folder in _SYSTEM_LIBRARIES for path in Path("/").glob(f"{folder}/liboclgrind-rt-icd.so")
    )


def oclgrind_only() -> dict[str, str]:
    """For another program: its OpenCL loader then lists Oclgrind alone. pyopencl's adds its own drivers."""
    pyopencl = importlib.util.find_spec("pyopencl")
    wheel = (
        Path(pyopencl.origin).parent.glob(".libs/liboclgrind-rt-icd*") if pyopencl and pyopencl.origin else ()
    )
    library = next(itertools.chain(wheel, _system_libraries()), None)
    if library is None:
        raise KernwardError(
            "Oclgrind's library was not found: add the `oclgrind` extra, or Debian's oclgrind"
        )
    vendors = home_folder("oclgrind", hashlib.sha256(bytes(library)).hexdigest()[:16])
    vendors.mkdir(parents=True, exist_ok=True)
    if not (vendors / "oclgrind.icd").exists():
        with drafted(vendors / "oclgrind.icd") as draft:
            draft.write_bytes(bytes(library))
    return sanitizer_env() | {
        "OCL_ICD_VENDORS": f"{vendors}/",
        "OCL_ICD_FILENAMES": "",
        "PYOPENCL_CTX": "oclgrind",
    }


@dataclass(frozen=True)
class Reports:
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    """The races that were excused."""
    cut_short: str
    """Why there may be more to find, if Oclgrind stopped reporting."""


def read_reports(printed: str, sources: Mapping[str, str], benign: Sequence[str] = ()) -> Reports:
    """The first report of each kind for each line. `sources` has each kernel's file."""
    findings: dict[tuple[Code, str, str], Finding] = {}
    excused = {}
    for report in _REPORT.finditer(printed):
        if not (kernel := _KERNEL.search(report[2])):
            continue  # The kernel's own printing.
        finding = _finding(report, kernel[1], sources)
        if "data race" in report[1] and _is_benign(report[2], benign):
            excused[finding.kernel] = f"a race in {finding.kernel} was excused, at {near(finding.place)}"
        else:
            findings.setdefault((finding.code, finding.kernel, finding.place), finding)
    cut_short = f"Oclgrind stopped after {_MOST_REPORTS:,} reports" * (
        "suppressing further errors" in printed
    )
    return Reports(tuple(findings.values()), tuple(excused.values()), cut_short)


def with_reports(seen: Observation, printed: str, benign: Sequence[str] = ()) -> Observation:
    """Add what Oclgrind printed. Wrong values are then left out, as mere effects of it."""
    reports = read_reports(printed, seen.sources, benign)
    if reports.findings:
        others = tuple(one for one in seen.findings if one.code not in (Code.MISMATCH, Code.UNWRITTEN))
        return explained_by(reports.findings, replace(seen, findings=others, output=""), {Code.TIMEOUT})
    if reports.cut_short and not errors(seen.findings):
        return replace(seen, reach=Reach.SKIPPED, reason=f"{reports.cut_short}, all excused", output="")
    return replace(seen, notes=(*seen.notes, *reports.notes), output="") if reports.notes else seen


def explained_by(causes: Sequence[Finding], seen: Observation, effects: Collection[Code]) -> Observation:
    """The effects become notes: as findings they would be the primary ones."""
    results = [one for one in errors(seen.findings) if one.code in effects]
    return replace(
        seen,
        findings=in_order([*causes, *(one for one in seen.findings if one not in results)]),
        notes=(*seen.notes, *(f"it also gave {headline(one)}" for one in results)),
    )


def _is_benign(details: str, patterns: Sequence[str]) -> bool:
    accesses = list(_ACCESS.finditer(details))
    if any(re.search(pattern, one["source"]) for pattern in patterns for one in accesses):
        return True
    # A load just above a compare-and-swap is its first guess, and a stale one only costs another turn.
    return any(
        "= load " in load["code"]
        and re.search(r"@\w*(cmpxchg|compare_exchange)", swap["code"])
        and load["file"] == swap["file"]
        and 0 <= int(swap["line"]) - int(load["line"]) <= _LOOP_LINES
        for load, swap in itertools.permutations(accesses, 2)
    )


def _finding(report: re.Match[str], kernel: str, sources: Mapping[str, str]) -> Finding:
    heading, details = report.groups()
    # A report of an unknown kind is still Oclgrind saying that something is wrong.
    code, hint = next(((code, hint) for words, code, hint in _KINDS if words in heading), (Code.CRASH, ""))
    at = next((one for one in _ACCESS.finditer(details) if one["line"] != "0"), None)
    file = at["file"] if at and Path(at["file"]).name != "input.cl" else sources.get(kernel, "")
    what = re.sub(r" at (\w+) memory address \w+", r" in \1 memory", heading)
    what = f"{kernel}: {what[0].lower()}{what[1:]}"
    return Finding(
        code=code,
        message=what + (f", at line {at['line']}: {at['source']}" if at else ""),
        kernel=kernel,
        place=f"{file}:{at['line']}" if at and file else file,
        hint=hint,
        output=report[0].replace("\t", "  ").replace("input.cl", Path(file).name or "the source").rstrip(),
    )
