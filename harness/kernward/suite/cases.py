"""From an entry file, or one pasted line, to cases."""

import functools
import hashlib
import itertools
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

from kernward.formats.files import kernel_requires
from kernward.messages import unknown
from kernward.model.devices import Requires
from kernward.model.entries import Case, Entry
from kernward.model.errors import KernwardError
from kernward.model.families import ALL, Family
from kernward.model.plans import Kernel
from kernward.suite.document import MAX_REPORTED, read_document
from kernward.suite.entries import Draft, entry_tables, read_entry
from kernward.suite.families import families_of, in_each_family, in_family, with_families
from kernward.suite.nodes import KeyPath, Node, NodeError
from kernward.suite.op_cases import op_cases
from kernward.suite.plugins import Registry
from kernward.suite.sampling import spread_over
from kernward.suite.smallest import mark_smallest

LINE_ENTRY = "line"
"""The name of the entry that stands behind a pasted line."""

_ASSIGNMENT = re.compile(r"[A-Z_][A-Za-z0-9_]*=")
_MAX_LABEL = 100


def command_cases(draft: Draft) -> list[Case]:
    entry = draft.entry
    shared = tuple(draft.table["args"].words()) if "args" in draft.table else ()
    labels = {words: _label(words) for words in (tuple(line.words()) for line in draft.lines())}
    counts = Counter(labels.values())
    return [
        Case(
            name=f"{entry.name}[{_unique(label, words, counts[label])}]" if words else entry.name,
            entry=entry,
            words=shared + words,
            requires=(entry.requires,),
        )
        for words, label in labels.items()
    ]


def _label(words: tuple[str, ...]) -> str:
    return re.sub(r"[^A-Za-z0-9_.+]+", "_", " ".join(words)).strip("_")


def _unique(label: str, words: tuple[str, ...], sharers: int) -> str:
    """Every line that shares a label gets a digest, so that no id depends on the order of the lines."""
    if sharers == 1 and 0 < len(label) <= _MAX_LABEL:
        return label
    digest = hashlib.sha256("\0".join(words).encode()).hexdigest()[:12]
    return f"{label[: _MAX_LABEL - len(digest) - 1]}-{digest}".lstrip("-")


def kernel_cases(draft: Draft) -> list[Case]:
    entry, sweep, needs = draft.entry, draft.sweep, functools.cache(kernel_requires)
    if sweep is None:
        return in_each_family([kernel_case(entry.name, entry, needs)])
    plain = {
        point: kernel_case(f"{entry.name}[{label}]", draft.at(sweep.values(point)), needs)
        for point, label in sweep.labels().items()
    }
    for expectation, node in zip(entry.expect, draft.expect, strict=True):
        if not any(one is expectation for case in plain.values() for one in case.entry.expect):
            raise node.error("expect: its where holds for none of the sweep's cases")
    chosen = spread_over(
        sweep.points, families_of(entry, [Family.PLAIN] if entry.check_only else ALL), sweep.samples
    )
    return [in_family(plain[point], family) for point, family in chosen]


def kernel_case(name: str, entry: Entry, needs: Callable[[Kernel], Requires] = kernel_requires) -> Case:
    assert entry.kernel is not None
    requires = (entry.requires, *dict.fromkeys(needs(launch.kernel) for launch in entry.kernel.launches))
    cost = float(min(sum(tensor.size for tensor in entry.kernel.tensors), 2**64))
    return Case(name=name, entry=entry, requires=requires, cost=cost)


def collect(path: Path, registry: Registry, families: Sequence[Family] = (), scratch: str = "") -> list[Case]:
    """The file's cases, in its order. Raises one KernwardError that lists every bad entry.

    `families` are those of `--kw-inputs`. On a node, the controller's files are under `scratch`.
    """
    document = read_document(path)
    try:
        defaults, nodes = entry_tables(document)
    except NodeError as error:
        raise document.failure([error]) from None
    file = Path(os.path.normpath(path.absolute()))
    cases: list[Case] = []
    # A bad default fails every entry, and is reported once.
    errors: dict[tuple[KeyPath, str], NodeError] = {}
    first_lines: dict[str, int] = {}
    for node, line in zip(nodes, document.entry_lines(len(nodes)), strict=True):
        try:
            draft = read_entry(node, defaults, file, line, registry)
            _claim_name(draft, first_lines)
            own = _expand(replace(draft, entry=with_families(draft.entry, families)), registry, scratch)
            cases += mark_smallest(own)
        except* NodeError as group:
            errors |= {(error.path, str(error)): error for error in _members(group)}
        if len(errors) > MAX_REPORTED:
            break
    if errors:
        raise document.failure(list(errors.values()))
    return cases


def cases_for_line(
    line: str, registry: Registry, op: str | None = None, env: Mapping[str, str] = MappingProxyType({})
) -> list[Case]:
    """The cases of one command line. Its leading `VAR=value` words are its env, over `env`."""
    words = Node(line, ("the line",)).words()
    own_env = {}
    while words and _ASSIGNMENT.match(words[0]):
        name, _, value = words.pop(0).partition("=")
        own_env[name] = value
    if not words:
        raise KernwardError("the line has no arguments")
    defaults = Node({"env": dict(env)}).table()
    parsed, refusals = {}, {}
    for name in [registry.operation(op).name] if op else _operations_to_try(words, registry):
        table = {"name": LINE_ENTRY, "op": name, "env": own_env, "args": words}
        draft = read_entry(Node(table), defaults, Path.cwd() / LINE_ENTRY, 1, registry)
        try:
            parsed[name] = mark_smallest(_expand(draft, registry))
        except* NodeError as group:
            refusals[name] = str(group.exceptions[0])
    if len(parsed) > 1:
        raise KernwardError(
            f"the line could be for {' or '.join(parsed)}; start it with the operation's name"
        )
    if parsed:
        return parsed.popitem()[1]
    if len(refusals) > 1 and words[0].isalnum() and all(repr(words[0]) in one for one in refusals.values()):
        raise KernwardError(unknown("operation", words[0], refusals))
    if len(set(refusals.values())) == 1:
        raise KernwardError(refusals.popitem()[1])
    reasons = "".join(f"\n  {name}: {reason}" for name, reason in refusals.items())
    raise KernwardError(f"no installed operation can read the line{reasons}")


def _claim_name(draft: Draft, first_lines: dict[str, int]) -> None:
    name = draft.entry.name
    if name in first_lines:
        raise draft.table["name"].error(f"duplicate name: the entry on line {first_lines[name]} has it too")
    first_lines[name] = draft.entry.line


def _expand(draft: Draft, registry: Registry, scratch: str = "") -> list[Case]:
    entry = draft.entry
    if entry.op is not None:
        return in_each_family(op_cases(draft, entry.op, registry))
    if entry.command and entry.command.suite:
        from kernward.suite.live_cases import live_cases

        return live_cases(draft, registry, scratch)
    if entry.kernel is None:
        return command_cases(draft)
    return kernel_cases(draft)


def _members(group: ExceptionGroup[NodeError]) -> list[NodeError]:
    return [error for error in group.exceptions if isinstance(error, NodeError)]


def _operations_to_try(words: list[str], registry: Registry) -> list[str]:
    """The operation whose name starts the program (`./test_conv2d`) or its command (`convfp16`), else all."""
    for word in itertools.takewhile(lambda word: not word.startswith("-"), words[:2]):
        stem = re.split(r"[/\\]", word)[-1].lower().removeprefix("test_")
        if named := [name for name in registry.operations if stem.startswith(name.lower())]:
            return [max(named, key=len)]
    return list(registry.operations)
