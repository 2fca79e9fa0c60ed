"""The `[[entry]]` tables of a document, with its `[defaults]`, as validated entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernward.model.entries import CommandSpec, Entry, OpSpec, Stage
from kernward.suite import keys, sweeps
from kernward.suite.commands import PROGRAM_KEYS, read_command
from kernward.suite.document import Document
from kernward.suite.expressions import Names
from kernward.suite.families import read_families
from kernward.suite.kernel_entries import group_sizes, launch_tables, read_kernel
from kernward.suite.limits import read_limits
from kernward.suite.nodes import Node, Table
from kernward.suite.plugins import Registry

MAX_CASE_LINES = 200_000

_SHARED = ("name", "issue", "stage", "tags", "env", "requires", "limits", "timeout", "check_only", "expect")
_KEYS_OF = {
    "op": (
        *_SHARED,
        "op",
        "args",
        "cases",
        "dtypes",
        "solvers",
        "params",
        "inputs",
        "stress",
        "benign_races",
        "tolerance",
        "timed",
        "find_budget",
        "precompile",
    ),
    "kernel": (
        *_SHARED,
        "kernel",
        *sweeps.KEYS,
        "inputs",
        "stress",
        "benign_races",
        "tolerance",
        "timed",
        "snapshot",
    ),
    "command": (*_SHARED, "command", "args", "cases", *PROGRAM_KEYS),
    "ctest": (*_SHARED, "ctest", "config", "split", "batch", "tests", *PROGRAM_KEYS),
    "gtest": (*_SHARED, "gtest", "batch", "tests", *PROGRAM_KEYS),
}
TEST_KEYS = tuple(key for key in _KEYS_OF["ctest"] if key not in ("name", "ctest", "config", "tests"))
"""What a live suite may say of some of its tests."""
KEYS = frozenset(key for names in _KEYS_OF.values() for key in names)

_READERS: dict[str, Callable[[Node], Any]] = {
    "name": keys.read_name,
    "issue": Node.word,
    "stage": lambda node: Stage(node.choice("stage", [stage.value for stage in Stage])),
    "tags": keys.read_tags,
    "requires": keys.read_requires,
    "inputs": read_families,
    "stress": Node.flag,
    "snapshot": Node.flag,
    "benign_races": keys.read_patterns,
    "tolerance": keys.read_tolerance,
    "timeout": lambda node: node.amount("a number of seconds"),
    "check_only": Node.flag,
    "timed": Node.flag,
    "find_budget": lambda node: node.amount("a number of seconds"),
    "precompile": Node.flag,
}


@dataclass(frozen=True, kw_only=True)
class Draft:
    """An entry, and the values that are still to be expanded into its cases."""

    entry: Entry
    node: Node
    table: Table
    """Its keys, with the defaults that apply."""
    env: Table
    expect: list[Node]
    """The tables behind `entry.expect`, in the same order."""
    launches: Sequence[Node] = ()
    sweep: sweeps.Sweep | None = None
    """Where there is one, `entry` is that of its first case."""

    def at(self, swept: Names) -> Entry:
        """The entry of one case of the sweep."""
        fields = _swept_fields(self.launches, self.table, swept, self.entry.file.parent)
        expect = (
            expectation
            for expectation, node in zip(self.entry.expect, self.expect, strict=True)
            if (where := keys.expectation_filters(node).get("where")) is None or sweeps.holds(where, swept)
        )
        return replace(self.entry, expect=tuple(expect), **fields)

    def lines(self) -> list[Node]:
        """The `cases`. Without any, `args` alone is the one case."""
        if "cases" not in self.table:
            return [Node("", self.table.get("args", self.node).path)]
        cases = self.table["cases"]
        if isinstance(cases.value, str) and "\n" in cases.value.replace("\\\n", " ").strip():
            raise cases.error(
                "cases is one string of several lines; write a list with a string for each case"
            )
        return cases.some_items()


def entry_tables(document: Document) -> tuple[Table, list[Node]]:
    """The defaults, and each entry's table."""
    for key, node in document.root.table().items():
        if key in KEYS:
            raise node.error(f"{key} is outside any entry; put it under [[entry]] or [defaults]")
    top = document.root.table(("defaults", "entry", "version"))
    if "entry" not in top or top["entry"].value == []:
        raise document.root.error("the file has no entries; each starts with a line [[entry]]")
    if not isinstance(top["entry"].value, list):
        raise top["entry"].error("an entry starts with [[entry]], in two brackets, before any [entry.kernel]")
    if "defaults" in top and isinstance(top["defaults"].value, list):
        raise top["defaults"].error("write [defaults], in single brackets")
    defaults = top["defaults"].table(KEYS) if "defaults" in top else {}
    entries = top["entry"].items()
    inherited = defaults["cases"].value if "cases" in defaults else None
    listed = (node.value.get("cases", inherited) for node in entries if isinstance(node.value, dict))
    if sum(len(cases) if isinstance(cases, list) else 1 for cases in listed) > MAX_CASE_LINES:
        raise document.root.error(f"the file has more than {MAX_CASE_LINES:,} lines of cases; split it")
    if sum(sweeps.most_cases(defaults, node) for node in entries) > sweeps.MAX_CASES:
        raise document.root.error(f"the file's sweeps have more than {sweeps.MAX_CASES:,} samples; split it")
    return defaults, entries


def read_entry(node: Node, defaults: Table, file: Path, line: int, registry: Registry) -> Draft:
    own = node.table(KEYS)
    kind = _kind(node, own, defaults)
    for key, stray in own.items():
        if key not in _KEYS_OF[kind]:
            kinds = " and ".join(other for other, names in _KEYS_OF.items() if key in names)
            hint = "; the kernel's own go under [entry.kernel]" if key == "args" else ""
            raise stray.error(f"{key} is for {kinds} entries, and this one has {kind}{hint}")
    table = {key: value for key, value in defaults.items() if key in _KEYS_OF[kind]} | dict(own)
    if "name" not in table:
        node.need("name", '"issue-1012"')
    launches, sweep = [], None
    if kind == "kernel":
        launches = launch_tables(own.get("kernel"), defaults.get("kernel"), KEYS)
        sweep = _sweep(table, own, launches)
        swept = sweep.values(sweep.points[0]) if sweep else {}
        fields = _swept_fields(launches, table, swept, file.parent)
    else:
        spec = _spec(kind, table, registry)
        fields = {"spec": spec, **({"timed": True} if "time_from" in table else {})}
    fields |= {key: read(table[key]) for key, read in _READERS.items() if key in table and key not in fields}
    if sweep:
        fields.setdefault("stress", True)
    if "precompile" in own and fields["precompile"] and "find_budget" not in table:
        raise own["precompile"].error("precompile prepares the Find that find_budget times; set find_budget")
    if "limits" in table:
        fields["limits"] = read_limits(table["limits"], file.parent)
    env = keys.merged_env(level["env"] for level in (defaults, own) if "env" in level)
    expect = _expect_tables(kind, table, inherited="expect" not in own)
    entry = Entry(
        file=file,
        line=line,
        env=keys.read_env(env, registry, is_command=kind not in ("op", "kernel")),
        expect=tuple(map(keys.read_expectation, expect)),
        **fields,
    )
    return Draft(entry=entry, node=node, table=table, env=env, expect=expect, launches=launches, sweep=sweep)


def _sweep(table: Table, own: Table, launches: Sequence[Node]) -> sweeps.Sweep | None:
    if "sweep" in table:
        return sweeps.read_sweep(table, group_sizes(launches))
    if stray := next((own[key] for key in sweeps.KEYS if key in own), None):
        raise stray.error(f"{stray.key} chooses among the cases of a sweep, and the entry has no sweep")
    return None


def _swept_fields(launches: Sequence[Node], table: Table, swept: Names, folder: Path) -> dict[str, Any]:
    """What may differ between the cases of a kernel entry."""
    with sweeps.naming(swept):
        fields: dict[str, Any] = {"spec": read_kernel(launches, swept, folder)}
        if swept and "tolerance" in table:
            fields["tolerance"] = keys.read_tolerance(table["tolerance"].within(swept))
        return fields


def _kind(node: Node, own: Table, defaults: Table) -> str:
    for table in (own, defaults):
        kinds = [key for key in table if key in _KEYS_OF]
        if len(kinds) > 1:
            raise table[kinds[1]].error(
                f"an entry has one of op, kernel, command, ctest and gtest, not {' and '.join(kinds)}"
            )
        if kinds:
            return kinds[0]
    raise node.error('it needs one of op = "NAME", command = "PROGRAM" and an [entry.kernel] table')


def _spec(kind: str, table: Table, registry: Registry) -> OpSpec | CommandSpec:
    node = table[kind]
    if kind == "op":
        with node.blamed():
            return OpSpec(registry.operation(node.text()).name)
    return read_command(kind, table)


def _expect_tables(kind: str, table: Table, *, inherited: bool) -> list[Node]:
    kept = []
    for node in table["expect"].items() if "expect" in table else ():
        for_ops = [value for key, value in keys.expectation_filters(node).items() if key in keys.CASE_FILTERS]
        if (where := keys.expectation_filters(node).get("where")) and "sweep" not in table:
            if not inherited:
                raise where.error(
                    "expect: where chooses among the cases of a sweep, and the entry has no sweep"
                )
        elif kind == "op" or not for_ops:
            kept.append(node)
        elif not inherited:
            raise for_ops[0].error(f"expect: the cases of a {kind} entry have no {for_ops[0].key}")
    return kept
