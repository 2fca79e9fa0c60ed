"""Findings and results as plain text, for the terminal and for JUnit."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

from kernward.model.devices import model_name
from kernward.model.findings import Finding, Table
from kernward.model.results import Result

_CONTEXT_ROWS = 1
_WHOLE_TABLE_ROWS = 8
_ANSI = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render_result(result: Result) -> str:
    """A failure: each finding, then what it takes to see it again."""
    blocks = [render_finding(finding, result.solver) for finding in result.findings]
    if result.reason:
        blocks.insert(len(blocks) if result.primary else 0, result.reason)
    details = {
        "problem": result.problem,
        "env": " ".join(f"{name}={value}" for name, value in result.env.items()),
        "device": device_of(result) + f" on {result.node}" * bool(result.device and result.node),
        "issue": result.issue,
        "note": "; ".join(result.notes),
        "reproduce": result.reproduce,
    }
    return visible("\n".join([*blocks, *(f"  {label}: {text}" for label, text in details.items() if text)]))


def render_finding(finding: Finding, solver: str = "") -> str:
    lines = [headline(finding)]
    if place := ", ".join(filter(None, (solver and f"solver {solver}", near(finding.place)))):
        lines.append(f"  {place}")
    if finding.table and not finding.warning:
        lines += (f"    {line}" for line in _table_lines(finding.table))
    else:
        values = {"expected": finding.expected, "actual": finding.actual}
        lines += (f"  {label}: {text}" for label, text in values.items() if text)
    if finding.output:
        lines.append(textwrap.indent(visible(finding.output), "    | ", lambda _: True))
    if finding.hint:
        lines.append(f"  hint: {finding.hint}")
    return visible("\n".join(lines))


def headline(finding: Finding) -> str:
    # A warning's code stays out of brackets, so that searching a log for one finds only failures.
    label = f"warning ({finding.code}):" if finding.warning else f"[{finding.code}]"
    return f"{label} {finding.message}"


def device_of(result: Result) -> str:
    """Device and driver; empty where the case reached none."""
    return model_name(result.device, result.driver) if result.device else ""


def shortened(lines: Sequence[str], most: int, everything: bool) -> list[str]:
    if everything or len(lines) <= most:
        return list(lines)
    return [*lines[:most], f"and {len(lines) - most:,} more; -v lists them all"]


def visible(text: str) -> str:
    """Without colour codes, and with characters that would hide or reorder text spelled as escapes."""
    if text.isprintable():
        return text
    plain = _ANSI.sub("", text).replace("\r\n", "\n")
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], plain)


def telling_rows(table: Table) -> list[int]:
    """Of a long table, only the marked rows and their neighbours."""
    marked = [number for number, row in enumerate(table.rows) if row[-1]]
    return [
        number
        for number in range(len(table.rows))
        if len(table.rows) <= _WHOLE_TABLE_ROWS or any(abs(number - at) <= _CONTEXT_ROWS for at in marked)
    ]


def _table_lines(table: Table) -> Iterator[str]:
    rows = [table.columns, *(table.rows[number] for number in telling_rows(table))]
    widths = [max(len(row[column]) for row in rows) + 2 for column in range(len(table.columns) - 1)]
    for row in rows:
        cells = "".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False))
        yield (f"{cells}<- {row[-1]}" if row[-1] else cells).rstrip()


def near(place: str) -> str:
    """Relative to the working folder, where it lies inside."""
    if "/" not in place:
        return place
    here = Path.cwd()
    return place.replace(f"{here}/", "") if here.parent != here else place
