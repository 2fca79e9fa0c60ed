"""The `inputs` key and `--kw-inputs`: which families of inputs an entry's cases get, and their ids."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from kernward.model.entries import Case, Entry
from kernward.model.families import ALL, Family
from kernward.suite.nodes import Node

_NAMES = {"all": ALL} | {family.value: (family,) for family in Family}


def read_families(node: Node) -> tuple[Family, ...]:
    """Names, in a list or between commas. They come back in the order of `Family`."""
    words = (Node(word, item.path) for item in node.some_items() for word in item.text().split(","))
    named = {family for word in words for family in _NAMES[word.choice("input family", _NAMES)]}
    return tuple(family for family in Family if family in named)


def with_families(entry: Entry, asked: Sequence[Family]) -> Entry:
    """The entry under `--kw-inputs`. Its own `inputs` stand, as do those of an `expect` or a budget."""
    if entry.inputs or not asked or entry.expect or entry.check_only or entry.find_budget:
        return entry
    return replace(entry, inputs=tuple(asked))


def families_of(entry: Entry, default: Sequence[Family] = (Family.PLAIN,)) -> tuple[Family, ...]:
    """Only `plain` where other families would change nothing, or would contradict a `want`."""
    spec = entry.kernel
    if entry.command or (
        spec and (spec.want or all(one.access == "out" or one.name in spec.data for one in spec.tensors))
    ):
        return (Family.PLAIN,)
    return entry.inputs or tuple(default)


def in_family(case: Case, family: Family) -> Case:
    """A plain case's twin. The family comes last in its id."""
    if family is Family.PLAIN:
        return case
    name = f"{case.name[:-1]}-{family}]" if case.name.endswith("]") else f"{case.name}[{family}]"
    return replace(case, name=name, family=family)


def in_each_family(cases: Iterable[Case]) -> list[Case]:
    """A case with a fault that is known already stays one case."""
    return [
        in_family(case, family)
        for case in cases
        for family in ((Family.PLAIN,) if case.finding else families_of(case.entry))
    ]
