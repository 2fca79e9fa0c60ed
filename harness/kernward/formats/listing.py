"""How `kernward inspect` lists kernels and their differences, as text and as data."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from kernward.formats.cxx_names import cxx_name
from kernward.formats.diff import Difference
from kernward.formats.errors import place
from kernward.messages import counted
from kernward.model.findings import Finding
from kernward.model.signatures import Parameter, Signature

VERSION = 1


def kernel_lines(kernel: Signature, findings: Sequence[Finding]) -> Iterator[str]:
    yield f"{kernel.title}  {' '.join(filter(None, (_targets(kernel), place(kernel.file, kernel.line))))}"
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
    yield f"{cxx_name(difference.name)}  {' '.join(filter(None, (difference.arch, places)))}"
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
        "features": kernel.features,
        "args": [_argument_data(parameter) for parameter in kernel.params],
        "hidden_args": [_hidden_data(parameter) for parameter in kernel.hidden],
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
        "demangled": cxx_name(difference.name),
        "arch": difference.arch,
        "old_file": str(difference.old.file) if difference.old else None,
        "new_file": str(difference.new.file) if difference.new else None,
        "breaking": difference.breaking,
        "changes": [asdict(change) for change in difference.changes],
    }


def _targets(kernel: Signature) -> str:
    return " ".join(kernel.arch + features for features in kernel.features or [""])


@lru_cache(maxsize=1 << 14)
def _hidden_data(parameter: Parameter) -> dict[str, Any]:
    return {"name": parameter.name, "size": parameter.size, "offset": parameter.offset}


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


@lru_cache(maxsize=1 << 14)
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
