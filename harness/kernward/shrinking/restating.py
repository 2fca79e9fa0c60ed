"""A case as an entry of its own.

Every attempt is loaded from the text that would be printed for it. So it has that entry's id, and with the id
its data, and what failed here fails there.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import tomli

from kernward.cases.commands import command_cases
from kernward.cases.operations import op_cases
from kernward.entries.document import read_document
from kernward.entries.keys import MAX_NAME
from kernward.entries.loading import entry_tables, read_entry
from kernward.entries.nodes import Node
from kernward.entries.writing import entry_text
from kernward.model.cases import Case
from kernward.model.devices import Limits
from kernward.model.errors import KernwardError
from kernward.model.operations import Problem
from kernward.plugins.registry import Registry

_COPIED = (
    *("issue", "tags", "requires", "limits", "tolerance", "timeout", "check_only", "find_budget"),
    *("precompile", "command", "trace", "fail_on", "pass_on", "kernel"),
)


@dataclass(frozen=True)
class Attempt:
    """What shrinking can change. A kernel or command entry has no problem."""

    problem: Problem | None
    env: tuple[tuple[str, str], ...]


class Restatement:
    """`_shared` holds the keys that every attempt takes from the original entry and its file's defaults."""

    def __init__(self, case: Case, registry: Registry, limits: Limits) -> None:
        self._case, self._registry = case, registry
        entry = case.entry
        defaults, nodes = entry_tables(read_document(entry.file))
        drafts = {
            (draft := read_entry(node, defaults, entry.file, 1, registry)).entry.name: draft for node in nodes
        }
        table = drafts[entry.name].table
        self._shared: dict[str, Any] = {key: table[key].value for key in _COPIED if key in table}
        if limits != Limits():
            self._shared["limits"] = asdict(entry.limits.tightened(limits))
        stem = f"{entry.name[: MAX_NAME - 20]}-shrunk"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        self._name = next(name for name in names if name not in drafts)

    def text(self, attempt: Attempt, comments: Sequence[str] = ()) -> str:
        table = {
            "name": self._name,
            **self._shared,
            **self._subject(attempt),
            "env": dict(attempt.env) or None,
        }
        return entry_text(table, comments)

    def case(self, attempt: Attempt) -> Case:
        original = self._case
        (table,) = tomli.loads(self.text(attempt))["entry"]
        draft = read_entry(Node(table), {}, original.entry.file, original.entry.line, self._registry)
        if draft.entry.kernel:
            return replace(original, name=draft.entry.name, entry=draft.entry)
        if draft.entry.op is None:
            return command_cases(draft)[0]
        try:
            cases = op_cases(draft, draft.entry.op, self._registry)
        except ExceptionGroup as group:
            raise KernwardError(
                f"{draft.entry.op}.parse refuses {table['args']!r}: {group.exceptions[0]}"
            ) from None
        for case in cases:
            if case.problem == attempt.problem:
                return case
        raise KernwardError(f"{draft.entry.op}.format gives {table['args']!r}, which is another problem")

    def _subject(self, attempt: Attempt) -> Mapping[str, Any]:
        case = self._case
        if case.entry.op is None:
            return {"args": case.words or None}
        return {
            "op": case.entry.op,
            "args": self._registry.operation(case.entry.op).format(attempt.problem),
            "solvers": [case.solver] if case.solver else None,
            "params": dict(case.params) or None,
        }
