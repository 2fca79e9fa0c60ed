"""The cases of a `ctest` or `gtest` entry: one for each test that the suite has at this moment."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kernward.model.entries import Case, CommandSpec, Entry
from kernward.model.errors import KernwardError
from kernward.model.suites import SuiteTest
from kernward.suite import ctest, gtest
from kernward.suite.bundles import in_groups
from kernward.suite.entries import TEST_KEYS, Draft, read_entry
from kernward.suite.keys import label_tags, read_patterns
from kernward.suite.nodes import Node, beside
from kernward.suite.plugins import Registry

_SELECTORS = ("match", "label", "optional")
_LISTERS = 8
_UNSTEADY = re.compile(r"-byte object <|0x[0-9a-f]+ pointing to|\b0x[0-9a-f]{8,}")
"""How GoogleTest prints a parameter's raw bytes and addresses, which CMake then puts in the test's name."""


def live_cases(draft: Draft, registry: Registry, scratch: str) -> list[Case]:
    """`scratch` is the folder under which a node keeps its copy of the entry's file."""
    entries, command = _Entries(draft, registry), draft.entry.command
    assert command is not None
    node = draft.table[command.suite]
    folder = draft.entry.file.parent
    with node.blamed():
        if command.suite == "gtest":
            tests = _from_gtest(beside(folder, command.words[0]), command, entries)
        else:
            # A build folder is not sent to a node, and would not work in another place.
            build = beside(Path(str(folder).removeprefix(scratch)), command.words[0])
            tests = _from_ctest(build, command, entries)
    names = _unique([_name(test) for test in tests])
    cases = []
    for name, test in zip(names, tests, strict=True):
        entry = entries.of(test)
        cases.append(Case(name=f"{entry.name}[{name}]", entry=entry, requires=(entry.requires,), test=test))
    if all(test.words or test.disabled for test in tests):  # An unbuilt program's tests are not known.
        entries.require_all_used()
    with node.blamed():
        return in_groups(cases)


def _from_gtest(program: Path, command: CommandSpec, entries: "_Entries") -> list[SuiteTest]:
    if not os.path.isfile(program):  # noqa: PTH113 (Path's raises for a name that is too long)
        raise KernwardError(f"there is no program {program}; build it. Paths are relative to the entry file")
    whole = SuiteTest(name="", words=(str(program), *command.words[1:]), folder=program.parent)
    try:
        tests = gtest.split(whole, entries.base.env)
    except KernwardError as error:
        raise KernwardError(f"the tests of {program} are not known: {error}") from None
    if all(test.disabled for test in tests):
        raise KernwardError(f"{program} has no test to run; link in a file with a TEST, or widen its filter")
    return tests


def _from_ctest(build: Path, command: CommandSpec, entries: "_Entries") -> list[SuiteTest]:
    build = Path(os.path.realpath(build))
    ctest.require_configured(build)
    timeout, source = ctest.default_timeout(build), ctest.cache_entry(build, "CMAKE_HOME_DIRECTORY")
    places = {ctest.cache_entry(build, "CMAKE_CACHEFILE_DIR"), str(ctest.build_tree(build)), source} - {""}
    # Ids must not differ between checkouts.
    roots = re.compile(f"(?:{'|'.join(map(re.escape, sorted(places, key=len, reverse=True)))})/?")
    tests = [
        replace(
            test,
            name=roots.sub("", test.name),
            depends=tuple(roots.sub("", name) for name in test.depends),
            gtest=gtest.selected_test(test.words),
            default_timeout=timeout,
        )
        for test in ctest.list_tests(build, command.config)
    ]
    wholes = {test.number: entries.of(test) for test in tests if _is_whole_program(test)}
    with ThreadPoolExecutor(_LISTERS) as listers:
        found = listers.map(partial(_parts, wholes), (test for test in tests if test.number in wholes))
        parts = dict(zip(wholes, found, strict=True))
    return [part for test in tests for part in parts.get(test.number, [test])]


def _is_whole_program(test: SuiteTest) -> bool:
    if test.gtest or test.disabled or test.judged_as_a_whole or not test.words:
        return False
    only_lists = any(word.startswith("--gtest_list_tests") for word in test.words)
    return not only_lists and gtest.is_gtest_program(test.folder / test.words[0])


def _parts(entries: dict[int, Entry], whole: SuiteTest) -> list[SuiteTest]:
    """A program that cannot list its tests stays one case, which gets CTest's verdict all the same."""
    entry = entries[whole.number]
    if entry.command and not entry.command.split:
        return [whole]
    try:
        parts = gtest.split(whole, entry.env)
    except KernwardError as error:
        return [replace(whole, note=f"its tests are one case, since {error}")]
    return [replace(part, is_part=True) for part in parts] or [whole]


def _name(test: SuiteTest) -> str:
    if test.is_part:
        name = f"{test.name}/{test.gtest}"
    else:
        name = test.gtest if test.gtest and (not test.name or _UNSTEADY.search(test.name)) else test.name
    return "".join(one if one.isprintable() else "_" for one in name)


def _unique(names: Sequence[str]) -> list[str]:
    """Tests in two folders, or of two programs, may share a name."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return unique


@dataclass(frozen=True)
class _Override:
    """One `[[entry.tests]]` table."""

    node: Node
    names: tuple[str, ...]
    labels: tuple[str, ...]
    optional: bool

    def applies(self, test: SuiteTest) -> bool:
        names = filter(None, (_name(test), test.name, test.gtest))
        return _any_found(self.names, list(names)) and _any_found(self.labels, test.labels)


def _any_found(patterns: Sequence[str], texts: Sequence[str]) -> bool:
    return not patterns or any(re.search(pattern, text) for pattern in patterns for text in texts)


class _Entries:
    """The entry as each test has it: with the overrides that apply, in order, and its labels as tags."""

    def __init__(self, draft: Draft, registry: Registry) -> None:
        self.base = draft.entry
        self._draft, self._registry = draft, registry
        listed = draft.table["tests"].items() if "tests" in draft.table else ()
        self._overrides = [_read_override(node) for node in listed]
        self._used: set[int] = set()
        self._known: dict[object, Entry] = {}
        for override in self._overrides:  # A fault must show even where no test matches.
            self._overridden(draft, override)

    def of(self, test: SuiteTest) -> Entry:
        numbers = tuple(number for number, one in enumerate(self._overrides) if one.applies(test))
        self._used.update(numbers)
        key = numbers, test.labels, test.disabled
        if key not in self._known:
            draft = self._draft
            for number in numbers:
                draft = self._overridden(draft, self._overrides[number])
            tags = tuple(dict.fromkeys((*self.base.tags, *draft.entry.tags, *label_tags(test.labels))))
            # A disabled test asks never to run, so --kw-require-all does not miss it.
            self._known[key] = replace(
                draft.entry, tags=tags, check_only=draft.entry.check_only or test.disabled
            )
        return self._known[key]

    def require_all_used(self) -> None:
        for number, override in enumerate(self._overrides):
            if number not in self._used and not override.optional:
                raise override.node.error(
                    "this table matches no test; mend the pattern, "
                    "or set optional = true if only some builds have such tests"
                )

    def _overridden(self, draft: Draft, override: _Override) -> Draft:
        own = {key: value for key, value in override.node.value.items() if key not in _SELECTORS}
        env = Node({name: node.value for name, node in draft.env.items()}, (*draft.node.path, "env"))
        outer = {**draft.table, "env": env}
        return read_entry(
            Node(own, override.node.path), outer, self.base.file, self.base.line, self._registry
        )


def _read_override(node: Node) -> _Override:
    table = node.table((*_SELECTORS, *TEST_KEYS))
    if "label" not in table:
        node.need("match", '"^Conv"')
    for key in ("match", "label"):
        if key in table:
            table[key].some_items()  # An empty list would choose every test.
    names, labels = (read_patterns(table[key]) if key in table else () for key in ("match", "label"))
    return _Override(node, names, labels, "optional" in table and table["optional"].flag())
