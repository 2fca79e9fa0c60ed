"""Which cases of a live suite stay together: those that CTest orders, and those that may share a process."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from kernward.model.entries import Bundle, Case
from kernward.model.errors import KernwardError
from kernward.model.suites import SuiteTest
from kernward.suite.gtest import selecting

_BATCHES_A_WORKER = 4
"""Fewer would save starts, and leave workers idle at the end."""
_LARGEST_BATCH = 256


def suite_test(case: Case) -> SuiteTest:
    assert case.test is not None
    return case.test


def in_groups(cases: Sequence[Case]) -> list[Case]:
    """The cases of one suite. Those that DEPENDS or a fixture joins, however indirectly, share a bundle."""
    earlier = _earlier(cases)
    neighbours: dict[str, set[str]] = defaultdict(set)
    for name, others in earlier.items():
        for other in others:
            neighbours[name].add(other)
            neighbours[other].add(name)
    first_of: dict[str, str] = {}
    members: dict[str, list[Case]] = defaultdict(list)
    for case in (case for case in cases if case.name in neighbours):
        reached = [case.name]
        while reached:
            if (name := reached.pop()) not in first_of:
                first_of[name] = case.name
                reached += neighbours[name]
        members[first_of[case.name]].append(case)
    bundles = {first: Bundle(first, tuple(group), ordered=True) for first, group in members.items()}
    rounds(cases)
    return [
        replace(one, bundle=bundles[first_of[one.name]]) if one.name in first_of else one for one in cases
    ]


def _earlier(cases: Sequence[Case]) -> dict[str, list[str]]:
    """For each case, those among these that come before it. CTest's name may stand for many cases."""
    named: dict[str, list[str]] = defaultdict(list)
    for case in cases:
        named[suite_test(case).name].append(case.name)
    return {
        case.name: [
            one for name in suite_test(case).depends for one in named.get(name, ()) if one != case.name
        ]
        for case in cases
    }


def rounds(cases: Sequence[Case]) -> list[list[Case]]:
    """The cases of each round wait only for those of earlier rounds."""
    places = {case.name: place for place, case in enumerate(cases)}
    sorter = TopologicalSorter(_earlier(cases))
    try:
        sorter.prepare()
    except CycleError as error:
        raise KernwardError(f"these tests wait for each other: {', '.join(error.args[1])}") from None
    found = []
    while ready := sorter.get_ready():
        found.append([cases[place] for place in sorted(places[name] for name in ready)])
        sorter.done(*ready)
    return found


def with_fixtures(wanted: Iterable[str], group: Sequence[Case]) -> list[Case]:
    """The named cases of a group, and those that set up and clean up their fixtures, as CTest adds them."""
    names, fixtures = set(wanted), set[str]()
    while True:
        chosen = [case for case in group if case.name in names]
        needed = {one for test in map(suite_test, chosen) if not test.disabled for one in test.requires}
        if needed == fixtures:
            return chosen
        fixtures = needed
        names |= {
            one.name for one in group if needed & {*suite_test(one).sets_up, *suite_test(one).cleans_up}
        }


def batch_key(case: Case) -> Hashable | None:
    """Equal for cases that differ only in their GoogleTest filter. None for one that must run alone."""
    test, command = suite_test(case), case.entry.command
    assert command is not None
    if not test.gtest or test.judged_as_a_whole or case.entry.check_only or command.batch is False:
        return None
    # Each of these speaks of all that a process does, and an expected failure would be run twice.
    watched = command.trace or command.guard or command.dry_run
    if watched or command.time_from or command.pass_on or case.entry.expect:
        return None
    return id(case.entry), replace(test, name="", number=0, gtest="", words=selecting(test.words, ()))


def alike(cases: Iterable[Case]) -> list[list[Case]]:
    """By `batch_key`. A case without one is alone."""
    found: dict[Hashable, list[Case]] = defaultdict(list)
    for place, case in enumerate(cases):
        found[batch_key(case) or place].append(case)
    return list(found.values())


def for_run(selected: Sequence[Case], workers: int) -> list[Case]:
    """The cases, in order, with the bundles of a run of just these. Every worker works out the same."""
    bundles: dict[int, Bundle] = {}
    groups: dict[Bundle, list[Case]] = defaultdict(list)
    for case in selected:
        if case.bundle:
            groups[case.bundle].append(case)
    for whole, members in groups.items():
        narrowed = replace(whole, cases=tuple(with_fixtures((one.name for one in members), whole.cases)))
        bundles |= dict.fromkeys(map(id, members), narrowed)
    shares = _BATCHES_A_WORKER * workers if workers > 1 else 1
    size = min(math.ceil(len(selected) / shares), _LARGEST_BATCH)
    for members in alike(case for case in selected if not case.bundle):
        count = math.ceil(len(members) / size)
        # Dealt in turn, since slow tests tend to be neighbours.
        for batch in (members[first::count] for first in range(count)):
            if len(batch) > 1:
                bundles |= dict.fromkeys(map(id, batch), Bundle(batch[0].name, tuple(batch), ordered=False))
    return [replace(case, bundle=bundles[id(case)]) if id(case) in bundles else case for case in selected]
