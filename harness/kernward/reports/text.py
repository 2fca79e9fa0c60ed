"""Findings and results as plain text, for the terminal and for JUnit."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

from kernward.model.findings import Finding, Table
from kernward.model.results import Result

_CONTEXT_ROWS = 1
_WHOLE_TABLE_ROWS = 8


def render_result(result: Result) -> str:
    """A failure: each finding, then what it takes to see it again."""
    blocks = [render_finding(finding, result.solver) for finding in result.findings]
    if result.reason:
        blocks.insert(len(blocks) if result.primary else 0, result.reason)
    details = {
        "problem": result.problem,
        "env": " ".join(f"{name}={value}" for name, value in result.env.items()),
        "device": f"{result.device} ({result.driver}){f' on {result.node}' * bool(result.node)}"
        * bool(result.device),
        "issue": result.issue,
        "note": "; ".join(result.notes),
        "reproduce": result.reproduce,
    }
    return "\n".join([*blocks, *(f"  {label}: {text}" for label, text in details.items() if text)])


def render_finding(finding: Finding, solver: str = "") -> str:
    # A warning's code stays out of brackets, so that searching a log for one finds only failures.
    lines = [f"warning ({finding.code}): {finding.message}" if finding.warning else headline(finding)]
    if place := ", ".join(filter(None, (solver and f"solver {solver}", _near(finding.place)))):
        lines.append(f"  {place}")
    if finding.table and not finding.warning:
        lines += (f"    {line}" for line in _table_lines(finding.table))
    else:
        values = {"expected": finding.expected, "actual": finding.actual}
        lines += (f"  {label}: {text}" for label, text in values.items() if text)
    if finding.output:
        lines.append(textwrap.indent(finding.output, "    | ", lambda _: True))
    if finding.hint:
        lines.append(f"  hint: {finding.hint}")
    return "\n".join(lines)


def headline(finding: Finding) -> str:
    return f"[{finding.code}] {finding.message}"


def _table_lines(table: Table) -> Iterator[str]:
    """A long table shows only the marked rows and their neighbours."""
    marked = [number for number, row in enumerate(table.rows) if row[-1]]
    shown = [
        number
        for number in range(len(table.rows))
        if len(table.rows) <= _WHOLE_TABLE_ROWS or any(abs(number - at) <= _CONTEXT_ROWS for at in marked)
    ]
    rows = [table.columns, *(table.rows[number] for number in shown)]
    widths = [max(len(row[column]) for row in rows) + 2 for column in range(len(table.columns) - 1)]
    for row in rows:
        cells = "".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False))
        yield (f"{cells}<- {row[-1]}" if row[-1] else cells).rstrip()


def _near(place: str) -> str:
    """Relative to the working folder, where it lies inside."""
    return place.replace(f"{Path.cwd()}/", "") if Path.cwd().parent != Path.cwd() else place
