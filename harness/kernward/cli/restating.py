"""From the id that a failure prints to its case, and from a case to an entry of its own.

Every variant is loaded from the text that would be printed for it. So it has that entry's id, and with the id
its data, and what failed here fails there.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tomli

from kernward.messages import nearest
from kernward.model.devices import Limits
from kernward.model.entries import Case
from kernward.model.errors import KernwardError
from kernward.model.families import Family
from kernward.model.operations import Problem
from kernward.suite.cases import collect, command_cases, kernel_cases
from kernward.suite.commands import PROGRAM_KEYS
from kernward.suite.document import read_document
from kernward.suite.entries import entry_tables, read_entry
from kernward.suite.families import in_each_family
from kernward.suite.keys import MAX_NAME
from kernward.suite.nodes import Node
from kernward.suite.op_cases import op_cases
from kernward.suite.plugins import Registry
from kernward.suite.sampling import Point
from kernward.suite.smallest import mark_smallest
from kernward.suite.writing import entry_text

_LISTED = 5
_FOLDER = "regressions"
_COPIED = (
    *("issue", "tags", "requires", "limits", "tolerance", "timeout", "check_only", "find_budget"),
    *("precompile", "command", *PROGRAM_KEYS, "benign_races", "snapshot"),
)


def find_case(id: str, registry: Registry, families: Sequence[Family] = ()) -> Case:
    """`FILE::NAME`, or a name alone. An entry's name, or a file's, will do where it has one case."""
    file, _, name = id.rpartition("::")
    if not file and name.lower().endswith(".toml"):
        file, name = name, ""
    if not (file or name):
        raise KernwardError("the case id is empty")
    if file.endswith(".py") or ".py::" in file:
        raise KernwardError(
            f"{file} holds tests, not entries. For a failure of the conformance kit, paste the entry that it "
            "prints into regressions/, and shrink that"
        )
    name = name.partition("@")[0]
    cases = collect(_existing(file), registry, families) if file else list(_all_cases(registry, families))
    found = [case for case in cases if case.name == name] or [
        case for case in cases if name in ("", case.entry.name)
    ]
    if found and found[0].test:
        raise KernwardError(f"{id} is of a live suite, whose tests Kernward cannot make smaller")
    if len(found) == 1:
        return found[0]
    if found:
        listed = "".join(f"\n  {case.entry.file}::{case.name}" for case in found[:_LISTED])
        raise KernwardError(f"{id} names {len(found)} cases; give one, such as:{listed}")
    akin = [case.name for case in cases if case.entry.name == name.partition("[")[0]]
    close = nearest(name, akin or [case.entry.name for case in cases])
    hint = f"did you mean {close[0]!r}?" if close else "give the id as pytest prints it, in quotes"
    raise KernwardError(f"there is no case {name!r} in {file or _FOLDER + '/'}; {hint}")


def _existing(written: str) -> Path:
    """pytest's ids start at the project's root, which may be above the working folder."""
    for folder in (Path(), *Path.cwd().parents):
        with suppress(OSError):
            if (folder / written).exists():
                return folder / written
    raise KernwardError(f"there is no file {written}")


def _all_cases(registry: Registry, families: Sequence[Family]) -> Iterator[Case]:
    folders = (folder / _FOLDER for folder in (Path.cwd(), *Path.cwd().parents))
    if not (folder := next(filter(Path.is_dir, folders), None)):
        raise KernwardError(f"there is no {_FOLDER}/ here to look in; give the id as FILE::CASE")
    for file in sorted(folder.rglob("*.toml")):
        # With `> regressions/new.toml`, the shell has made that file already.
        if file.is_file() and file.stat().st_size and not file.name.startswith("._"):
            yield from collect(file, registry, families)


@dataclass(frozen=True)
class Variant:
    """What shrinking can change. Only an op entry has a problem, and only a sweep has values."""

    problem: Problem | None
    env: tuple[tuple[str, str], ...]
    swept: Point = ()
    family: Family = Family.PLAIN


class Restatement:
    """`_shared` holds the keys that every variant takes from the original entry and its file's defaults."""

    def __init__(self, case: Case, registry: Registry, limits: Limits) -> None:
        self._case, self._registry = case, registry
        entry = case.entry
        defaults, nodes = entry_tables(read_document(entry.file))
        drafts = {
            (draft := read_entry(node, defaults, entry.file, 1, registry)).entry.name: draft for node in nodes
        }
        table, launches = drafts[entry.name].table, drafts[entry.name].launches
        self.sweep = drafts[entry.name].sweep
        self._shared: dict[str, Any] = {key: table[key].value for key in _COPIED if key in table}
        if entry.stress != (True if self.sweep else None):
            self._shared["stress"] = entry.stress
        if launches:
            written = [{key: value.value for key, value in one.table().items()} for one in launches]
            self._shared["kernel"] = written if len(written) > 1 else written[0]
        if limits != Limits():
            self._shared["limits"] = asdict(entry.limits.tightened(limits))
        stem = f"{entry.name[: MAX_NAME - 20]}-shrunk"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        self._name = next(name for name in names if name not in drafts)

    def text(self, variant: Variant, comments: Sequence[str] = ()) -> str:
        table = {
            "name": self._name,
            "sweep": self.sweep and {name: [one] for name, one in self.sweep.values(variant.swept).items()},
            "inputs": variant.family.value if self.sweep or variant.family is not Family.PLAIN else None,
            **self._shared,
            **self._subject(variant),
            "env": dict(variant.env) or None,
        }
        return entry_text(table, comments)

    def case(self, variant: Variant) -> Case:
        original = self._case
        (table,) = tomli.loads(self.text(variant))["entry"]
        draft = read_entry(Node(table), {}, original.entry.file, original.entry.line, self._registry)
        if draft.entry.kernel:
            return mark_smallest(kernel_cases(draft))[0]
        if draft.entry.op is None:
            return command_cases(draft)[0]
        try:
            cases = in_each_family(op_cases(draft, draft.entry.op, self._registry))
        except ExceptionGroup as group:
            raise KernwardError(
                f"{draft.entry.op}.parse refuses {table['args']!r}: {group.exceptions[0]}"
            ) from None
        for case in cases:
            if case.problem == variant.problem:
                return mark_smallest([case])[0]
        raise KernwardError(f"{draft.entry.op}.format gives {table['args']!r}, which is another problem")

    def _subject(self, variant: Variant) -> Mapping[str, Any]:
        case = self._case
        if case.entry.op is None:
            return {"args": case.words or None}
        return {
            "op": case.entry.op,
            "args": self._registry.operation(case.entry.op).format(variant.problem),
            "solvers": [case.solver] if case.solver else None,
            "params": dict(case.params) or None,
        }
