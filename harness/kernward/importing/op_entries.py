"""Runs of a program as `op` entries for the installed solvers."""

from collections.abc import Sequence

from kernward.importing.carrying import Carried, carry
from kernward.importing.found import Block, Env, Invocation, LeftOut, Place, Properties
from kernward.importing.listing import Conversion, Imported, comments_for, env_table
from kernward.model.errors import KernwardError
from kernward.model.operations import Problem
from kernward.suite.plugins import Registry

_Pair = tuple[Invocation, Carried]
_Shared = tuple[Block, str, Env, tuple[str, ...]]


def op_entries(runs: Sequence[Invocation], registry: Registry) -> Conversion:
    pairs, left_out = _carried(runs, registry)
    needed = _needed(pairs)
    kept = [pair for position, pair in enumerate(pairs) if position in needed]
    folded = [pair for position, pair in enumerate(pairs) if position not in needed]
    entries = [_entry(group, dtypes) for (_, dtypes), group in _grouped(kept).items()]
    # A duplicate's pin would otherwise vanish with it.
    said = {comment for _, case in kept for comment in case.dropped}
    unsaid = {comment: run.place for run, case in folded for comment in case.dropped if comment not in said}
    return Conversion(
        entries=entries,
        left_out=left_out,
        folded=len({run.place for run, _ in folded} - {run.place for run, _ in kept}),
        comments=[f"not carried over from {place}, a duplicate: {text}" for text, place in unsaid.items()],
    )


def _grouped(pairs: Sequence[_Pair]) -> dict[tuple[_Shared, tuple[str, ...]], list[_Pair]]:
    """One pair for each line, under what its entry states: all but the line, then the line's data types."""
    lines: dict[tuple[_Shared, str], list[_Pair]] = {}
    for run, case in pairs:
        lines.setdefault(((run.block, case.op, case.env, case.dropped), case.line), []).append((run, case))
    groups: dict[tuple[_Shared, tuple[str, ...]], list[_Pair]] = {}
    for (shared, _), variants in lines.items():
        dtypes = tuple(dict.fromkeys(case.dtype for _, case in variants if case.dtype))
        groups.setdefault((shared, dtypes), []).append(variants[0])
    return groups


def _carried(runs: Sequence[Invocation], registry: Registry) -> tuple[list[_Pair], list[LeftOut]]:
    pairs = []
    left_out: dict[Place, LeftOut] = {}
    # A log repeats a few convolutions many thousand times.
    known: dict[object, Carried | str] = {}
    for run in runs:
        if run.properties.will_fail:
            reason = f"{run.block.name}: WILL_FAIL is about its own program; --as-command keeps it"
            left_out.setdefault(run.place, LeftOut(run.place, reason, commented=True))
            continue
        key = run.program, run.args, run.env, run.built_for, run.derived
        if key not in known:
            try:
                known[key] = carry(run, registry)
            except KernwardError as error:
                known[key] = str(error)
        if isinstance(answer := known[key], str):
            left_out.setdefault(run.place, LeftOut(run.place, answer))
        else:
            pairs.append((run, answer))
    return pairs, list(left_out.values())


def _needed(pairs: Sequence[_Pair]) -> set[int]:
    """The positions of the runs that test something new. Of two alike, the earlier stage's stays."""
    validated: dict[tuple[str, frozenset[tuple[str, str]], Problem], bool] = {}
    needed = set()
    ranks = [(run.block.rank, not case.problems[0].validate) for run, case in pairs]
    for position in sorted(range(len(pairs)), key=ranks.__getitem__):
        _, case = pairs[position]
        for problem in case.problems:
            key = case.op, frozenset(case.env), problem
            if key not in validated or problem.validate > validated[key]:
                validated[key] = problem.validate
                needed.add(position)
    return needed


def _entry(group: Sequence[_Pair], dtypes: tuple[str, ...]) -> Imported:
    run, case = group[0]
    return Imported(
        block=run.block,
        table={"op": case.op, "dtypes": dtypes or None, "env": env_table(case.env)},
        cases=[case.line for _, case in group],
        comments=[
            *comments_for([run for run, _ in group]),
            *(f"not carried over: {c}" for c in (*case.dropped, *_unheeded(run.properties))),
        ],
    )


def _unheeded(properties: Properties) -> list[str]:
    stated = {
        "patterns": properties.fail_on or properties.pass_on,
        "TIMEOUT": properties.timeout,
        "WORKING_DIRECTORY": properties.folder,
    }
    own = [f"its {name}: the test's own program is not run" for name, value in stated.items() if value]
    return [*own, *properties.obstacles, *properties.gaps, *properties.ignored]
