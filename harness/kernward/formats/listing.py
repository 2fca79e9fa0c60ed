"""The kernels under some files and folders, and how `kernward inspect` lists them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from kernward.formats.diff import Difference
from kernward.formats.errors import NoKernels, ReadError, place
from kernward.formats.files import SUFFIXES
from kernward.messages import counted
from kernward.model.findings import Finding
from kernward.model.signatures import Module, Parameter, Signature

VERSION = 1


@dataclass
class Survey:
    kernels: list[Signature] = field(default_factory=list)
    unreadable: list[ReadError] = field(default_factory=list)
    without_kernels: list[ReadError] = field(default_factory=list)
    """Files in a folder that are not kernel files after all, such as fragments for others to include."""

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.kernels + other.kernels,
            self.unreadable + other.unreadable,
            self.without_kernels + other.without_kernels,
        )


def survey(roots: Iterable[Path], read: Callable[[Path], Iterable[Module]]) -> Survey:
    found = Survey()
    for root in roots:
        for path in _files(root, set(), found.unreadable):
            try:
                # Under the path as it was given, which a compiler makes absolute.
                found.kernels += [
                    replace(each, file=path) for module in read(path) for each in module.kernels
                ]
            except ReadError as error:
                harmless = isinstance(error, NoKernels) and path != root
                (found.without_kernels if harmless else found.unreadable).append(error)
    return found


def _files(path: Path, seen: set[Path], unreadable: list[ReadError]) -> Iterator[Path]:
    """A file itself, or the kernel files under a folder. Links are followed; hidden folders are left out."""
    try:
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            seen.add(path.resolve())
            for child in sorted(path.iterdir()):
                if not child.name.startswith(".") if child.is_dir() else child.suffix.lower() in SUFFIXES:
                    yield from _files(child, seen, unreadable)
    except OSError as error:
        unreadable.append(ReadError(path, (error.strerror or str(error)).lower()))


def kernel_lines(kernel: Signature, findings: Sequence[Finding]) -> Iterator[str]:
    yield f"{kernel.title}  {' '.join(filter(None, (kernel.arch, place(kernel.file, kernel.line))))}"
    if kernel.demangled:
        yield f"  symbol {kernel.name}"
    yield f"  {', '.join(_facts(kernel))}"
    if kernel.params:
        yield f"  {'#':>3}  offset  size  argument"
    for index, parameter in enumerate(kernel.params):
        offset = "-" if parameter.offset is None else parameter.offset
        remark = "  (padding)" * parameter.padding
        yield f"  {index:>3}  {offset:>6}  {parameter.size:>4}  {parameter}{remark}"
    for finding in findings:
        yield f"  {'warning: ' * finding.warning}[{finding.code}] {finding.message}"
        if finding.hint:
            yield f"    {finding.hint}"


def difference_lines(difference: Difference) -> Iterator[str]:
    places = " -> ".join(place(each.file, each.line) for each in (difference.old, difference.new) if each)
    yield f"{difference.name}  {' '.join(filter(None, (difference.arch, places)))}"
    for change in difference.changes:
        yield f"  {'breaks' if change.breaking else 'ok':<8}{change.message}"


def kernel_data(kernel: Signature, findings: Sequence[Finding]) -> dict[str, Any]:
    return {
        "name": kernel.name,
        "demangled": kernel.title,
        "file": str(kernel.file),
        "line": kernel.line,
        "format": kernel.format,
        "arch": kernel.arch,
        "args": [_argument_data(parameter) for parameter in kernel.params],
        "hidden_args": [
            {"name": each.name, "size": each.size, "offset": each.offset} for each in kernel.hidden
        ],
        "required_work_group": kernel.required_local,
        "max_work_group": kernel.max_work_group,
        "local_memory": kernel.local_memory,
        "segment_size": kernel.segment_size,
        "findings": [
            {"code": each.code, "message": each.message, "hint": each.hint, "warning": each.warning}
            for each in findings
        ],
    }


def difference_data(difference: Difference) -> dict[str, Any]:
    return {
        "name": difference.name,
        "arch": difference.arch,
        "old_file": str(difference.old.file) if difference.old else None,
        "new_file": str(difference.new.file) if difference.new else None,
        "breaking": difference.breaking,
        "changes": [asdict(change) for change in difference.changes],
    }


def _facts(kernel: Signature) -> Iterator[str]:
    yield counted(len(kernel.params), "argument") + f" and {len(kernel.hidden)} hidden" * bool(kernel.hidden)
    if kernel.segment_size is not None:
        yield f"a segment of {kernel.segment_size} bytes"
    if kernel.required_local:
        yield f"work-group {'x'.join(map(str, kernel.required_local))}"
    elif kernel.max_work_group:
        yield f"work-group up to {kernel.max_work_group}"
    if kernel.local_memory:
        yield f"{kernel.local_memory} bytes of local memory"


def _argument_data(parameter: Parameter) -> dict[str, Any]:
    return {
        "name": parameter.name,
        "size": parameter.size,
        "const": parameter.const,
        "kind": parameter.kind,
        "type": parameter.type_name,
        "scalar": parameter.scalar,
        "lanes": parameter.lanes,
        "offset": parameter.offset,
        "space": parameter.space,
        "restrict": parameter.restrict,
        "padding": parameter.padding,
    }
