"""Runs of a program as an entry file: `op` entries for the installed solvers, or `command` entries."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from kernward.importing.found import (
    DRIVER,
    TYPE_FLAGS,
    Block,
    Env,
    Invocation,
    LeftOut,
    Place,
    Properties,
    file_name,
    line_of,
)
from kernward.model.entries import Case, Stage
from kernward.model.errors import KernwardError
from kernward.model.operations import Problem
from kernward.suite.cases import cases_for_line
from kernward.suite.document import MAX_BYTES
from kernward.suite.entries import MAX_CASE_LINES
from kernward.suite.keys import MAX_NAME
from kernward.suite.plugins import Registry
from kernward.suite.settings import PIN, heeded, is_setting, own_name, parse_settings
from kernward.suite.writing import comment_text, entry_text


@dataclass(frozen=True, kw_only=True)
class Imported:
    """An entry, less what its block gives it."""

    block: Block
    table: Mapping[str, Any]
    cases: Sequence[str]
    comments: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Conversion:
    entries: Sequence[Imported]
    left_out: Sequence[LeftOut]
    folded: int
    """Lines that add nothing to the others."""
    comments: Sequence[str] = ()
    """About the whole file."""


def file_text(conversion: Conversion) -> str:
    entries = conversion.entries
    texts = [comment_text(conversion.comments)] if conversion.comments else []
    for entry, name in zip(entries, _unique(entry.block.name for entry in entries), strict=True):
        block = entry.block
        stage = None if block.stage is Stage.REGRESSION else block.stage.value
        head = {"name": name, "stage": stage, "tags": block.tags or None}
        tail = {"check_only": block.switched_off or None, "cases": entry.cases or None}
        texts.append(entry_text({**head, **entry.table, **tail}, entry.comments))
    text = "\n".join(texts)
    if len(text.encode()) > MAX_BYTES or sum(len(entry.cases) or 1 for entry in entries) > MAX_CASE_LINES:
        raise KernwardError("there are too many cases for one entry file; import the input in parts")
    return text


def _comments_for(runs: Sequence[Invocation]) -> list[str]:
    """Where an entry comes from, and what its source had that it has not."""
    notes = (note for run in runs for note in (*run.block.notes, *run.notes))
    return [f"from {runs[0].place}", *dict.fromkeys(notes)]


def _env_table(env: Env) -> dict[str, str | int] | None:
    return {
        name: int(text) if re.fullmatch("0|[1-9][0-9]{0,8}", text) else text for name, text in env
    } or None


def _unique(names: Iterable[str]) -> Iterator[str]:
    taken: set[str] = set()
    suffixes: dict[str, Iterator[str]] = {}
    for written in names:
        stem = re.sub(r"[^\w.+-]+", "-", written).strip("-")[: MAX_NAME - 10] or "imported"
        more = suffixes.setdefault(stem, itertools.chain([""], (f"-{n}" for n in itertools.count(2))))
        name = next(stem + suffix for suffix in more if stem + suffix not in taken)
        taken.add(name)
        yield name


@dataclass(frozen=True, kw_only=True)
class Carried:
    """One run of a program as a case for the installed solvers, with the env that means something to them."""

    op: str
    line: str
    dtype: str
    """For the entry's `dtypes`; empty where the line states it."""
    problems: tuple[Problem, ...]
    env: Env
    dropped: tuple[str, ...]
    """A comment for each variable that is not in `env`."""


def carry(run: Invocation, registry: Registry) -> Carried:
    """Raises KernwardError where the entry would not load, or would fail for want of a solver."""
    if not run.args:
        raise KernwardError(f"{file_name(run.program)} is given no arguments; --as-command keeps it")
    try:
        cases = cases_for_line(line_of(run.args), registry, _operation(run, registry))
    except KernwardError as error:
        as_type = f"as {run.built_for}: " * (run.built_for not in ("", "float"))
        raise KernwardError(as_type + str(error).partition("; the choices are")[0]) from None
    if finding := next((case.finding for case in cases if case.finding), None):
        raise KernwardError(finding.message)
    op = cases[0].entry.op
    assert op
    problems = tuple(dict.fromkeys(case.problem for case in cases if case.problem))
    dtype = problems[0].dtype if run.built_for else ""
    words = [word for word in run.args if not (dtype and word in TYPE_FLAGS.values())]
    line = registry.operation(op).format(problems[0]) if run.derived else line_of(words or run.args)
    env, dropped = _sorted_env(run, op, registry)
    return Carried(op=op, line=line, dtype=dtype, problems=problems, env=env, dropped=dropped)


def _operation(run: Invocation, registry: Registry) -> str | None:
    """None where the program's name says nothing, so that each operation is asked."""
    is_driver = run.stem == DRIVER.lower()
    subject = run.args[0] if is_driver else run.stem.removeprefix("test_").removeprefix("immed_")
    if named := [name for name in registry.operations if subject.lower().startswith(name.lower())]:
        return max(named, key=len)
    if (is_driver and not subject.startswith("-")) or (run.stem.startswith("test_") and not _has_shape(run)):
        what = f"{DRIVER} {subject}" if is_driver else file_name(run.program)
        raise KernwardError(f"no installed operation does what {what} does; --as-command keeps it")
    return None


def _has_shape(run: Invocation) -> bool:
    return {"--input", "--weights", "--pads_strides_dilations"} <= set(run.args)


def _sorted_env(run: Invocation, op: str, registry: Registry) -> tuple[Env, tuple[str, ...]]:
    kept: dict[str, str] = {}
    dropped, pins, switches = [], [], []
    installed = {solver.name.lower(): solver.name for solver in registry.solvers_for(op)}
    for name, value in run.env:
        try:
            if not is_setting(name):
                raise KernwardError("means nothing to the installed solvers")
            settings = parse_settings({name: value}, registry)
        except KernwardError as error:
            dropped.append(f"{name}={value}: {str(error).removeprefix(f'{name}: ')}")
            continue
        if own_name(name) == PIN:
            known = [installed[pin.lower()] for pin in settings.only_solvers if pin.lower() in installed]
            if len(known) < len(settings.only_solvers):
                dropped.append(f"{name}={value}: pins a solver that is not installed")
            if known:
                kept[name] = ";".join(known)
                pins.append(name)
            continue
        kept[name] = value
        switches += [name] * bool(settings.disabled_families)
    for blamed in ([], switches, pins, switches + pins):
        env = {name: value for name, value in kept.items() if name not in blamed}
        if blamed == switches + pins or _is_served(cases_for_line(line_of(run.args), registry, op, env)):
            break
    dropped += (f"{name}={kept[name]}: would leave a case without a solver" for name in blamed)
    return tuple(env.items()), tuple(dropped)


def _is_served(cases: list[Case]) -> bool:
    return not any(case.finding for case in cases)


_Pair = tuple[Invocation, Carried]
_Shared = tuple[Block, str, Env, tuple[str, ...]]


def op_entries(runs: Sequence[Invocation], registry: Registry) -> Conversion:
    pairs, left_out = _carried(runs, registry)
    needed = _needed(pairs)
    kept = [pair for position, pair in enumerate(pairs) if position in needed]
    folded = [pair for position, pair in enumerate(pairs) if position not in needed]
    entries = [_op_entry(group, dtypes) for (_, dtypes), group in _grouped(kept).items()]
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


def _op_entry(group: Sequence[_Pair], dtypes: tuple[str, ...]) -> Imported:
    run, case = group[0]
    return Imported(
        block=run.block,
        table={"op": case.op, "dtypes": dtypes or None, "env": _env_table(case.env)},
        cases=[case.line for _, case in group],
        comments=[
            *_comments_for([run for run, _ in group]),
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


# MIOpen's programs exit 0 after a wrong result. Older drivers do not write the word in capitals.
_FAILED = "FAILED"
_DRIVER_FAILED = "Convolution.* Failed"
_IN_THE_BUILD = "ctest finds its program in the build folder; name that with --programs"
_ELSEWHERE = "ctest starts a test in its build folder; an entry starts in the folder of this file"


def command_entries(runs: Sequence[Invocation], registry: Registry, folder: str | None) -> Conversion:
    """`folder`, where given, is the one that holds all the project's programs."""
    usable, left_out = [], []
    subfolders = _subfolders(runs)
    for run in runs:
        if run.properties.obstacles and not run.properties.disabled:
            reason = f"{run.block.name}: {'; '.join(run.properties.obstacles)}"
            left_out.append(LeftOut(run.place, reason, commented=True))
            continue
        try:
            parse_settings(heeded(dict(run.env), is_command=True), registry)
            usable.append(_with_program(run, folder, subfolders))
        except KernwardError as error:
            left_out.append(LeftOut(run.place, f"an entry cannot hold its env: {error}"))
    firsts: dict[object, Invocation] = {}
    for run in sorted(usable, key=lambda run: run.block.rank):
        judged = run.block.fail_on, run.properties, run.is_miopen
        firsts.setdefault((run.program, run.args, frozenset(run.env), run.block.arch, judged), run)
    kept = set(firsts.values())
    groups: dict[object, list[Invocation]] = {}
    for run in dict.fromkeys(run for run in usable if run in kept):
        groups.setdefault((run.block, run.program, run.env, run.properties, bool(run.args)), []).append(run)
    left_out += (
        LeftOut(run.place, f"{run.block.name}: {gap}", partly=True)
        for run, *_ in groups.values()
        for gap in run.properties.gaps
        if not run.block.switched_off
    )
    left_out += (
        LeftOut(run.place, f"{run.block.name}: {_IN_THE_BUILD}", partly=True)
        for run, *_ in groups.values()
        if run.found_by_ctest and "/" not in run.program and not run.is_miopen
    )
    return Conversion(
        entries=[_command_entry(group) for group in groups.values()],
        left_out=list(dict.fromkeys(left_out)),
        folded=len({run.place for run in usable} - {run.place for run in kept}),
        comments=[_ELSEWHERE] * any(not (run.is_miopen or run.properties.folder) for run in kept),
    )


def _subfolders(runs: Sequence[Invocation]) -> dict[str, str]:
    """Each folder in which programs are built, as seen from the deepest one that holds them all."""
    folders = {run.built_in for run in runs if run.built_in}
    top = os.path.commonpath(folders) if folders else ""
    return {folder: os.path.relpath(folder, top) + "/" for folder in folders - {top}}


def _with_program(run: Invocation, folder: str | None, subfolders: Mapping[str, str]) -> Invocation:
    """A line that starts with a flag gets the program whose flags it has."""
    if not run.program and "--input" in run.args:
        sizes = " ".join(run.args).partition("--input")[2].partition("-")[0].replace(",", " ").split()
        run = replace(run, program="test_conv3d" if len(sizes) > 4 else "test_conv2d")
    elif not run.program:
        run = replace(run, program=DRIVER, args=("conv", *run.args))
    if not folder or run.built_in is None:
        return run
    subfolder = subfolders.get(run.built_in, "")
    return replace(run, program=f"{folder.rstrip('/')}/{subfolder}{file_name(run.program)}")


def _command_entry(runs: Sequence[Invocation]) -> Imported:
    run, block, properties = runs[0], runs[0].block, runs[0].properties
    # Under WILL_FAIL, one more way to fail would be one more way to pass.
    usual = [_FAILED] * (run.is_miopen and not properties.will_fail)
    usual += [_DRIVER_FAILED] * (bool(usual) and run.stem == DRIVER.lower())
    missing = (*properties.obstacles, *properties.gaps, *properties.ignored)
    return Imported(
        block=block,
        table={
            "command": _command_of(run),
            "fail_on": list(dict.fromkeys((*usual, *block.fail_on, *properties.fail_on))) or None,
            "pass_on": properties.pass_on or None,
            "expect": {"finding": "command-failed", "reason": "WILL_FAIL"} if properties.will_fail else None,
            "timeout": properties.timeout,
            "requires": {"arch": block.arch} if block.arch else None,
            "env": _env_table(run.env),
        },
        cases=[line_of(run.args) for run in runs if run.args],
        comments=[
            *_comments_for(runs),
            *_command_notes(run),
            *(f"not carried over: {one}" for one in missing),
        ],
    )


# `expect` takes any [command-failed]. To ctest, a program that cannot start or is killed has not failed in
# the way that WILL_FAIL wants, so the shell's statuses for those become a [crash].
_MUST_HAVE_RUN = '(exec "{program}"); s=$?; [ $s -lt 126 -o $s -gt 192 ] || kill $$; exit $s'


def _command_of(run: Invocation) -> str | list[str]:
    """No key of an entry gives a working folder, or says that it must fail, so a shell sees to those."""
    folder, will_fail = run.properties.folder, run.properties.will_fail
    if not folder and not will_fail:
        return line_of([run.program])
    # A relative program starts at the entry's folder, which the shell has just left.
    program = "$OLDPWD/$@" if folder and "/" in run.program and not run.program.startswith("/") else "$@"
    if will_fail:
        script = 'cd "$0" || kill $$; ' * bool(folder) + _MUST_HAVE_RUN.format(program=program)
    else:
        script = f'cd "$0" && exec "{program}"'
    return ["sh", "-c", script, folder or "sh", run.program]


def _command_notes(run: Invocation) -> list[str]:
    notes = ["sh starts it in its CTest working folder"] * bool(run.properties.folder)
    return notes + ["sh turns a missing or killed program into a [crash]"] * run.properties.will_fail
