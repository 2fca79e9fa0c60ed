"""Runs of a program as `command` entries, which keep the program and its whole env."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from kernward.importing.ctest_commands import command_notes, command_of
from kernward.importing.found import DRIVER, Invocation, LeftOut, file_name, line_of
from kernward.importing.listing import Conversion, Imported, comments_for, env_table
from kernward.model.errors import KernwardError
from kernward.suite.plugins import Registry
from kernward.suite.settings import heeded, parse_settings

# MIOpen's programs exit 0 after a wrong result. Older drivers do not write the word in capitals.
_FAILED = "FAILED"
_DRIVER_FAILED = "Convolution.* Failed"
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
    return Conversion(
        entries=[_entry(group) for group in groups.values()],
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


def _entry(runs: Sequence[Invocation]) -> Imported:
    run, block, properties = runs[0], runs[0].block, runs[0].properties
    # Under WILL_FAIL, one more way to fail would be one more way to pass.
    usual = [_FAILED] * (run.is_miopen and not properties.will_fail)
    usual += [_DRIVER_FAILED] * (bool(usual) and run.stem == DRIVER.lower())
    missing = (*properties.obstacles, *properties.gaps, *properties.ignored)
    return Imported(
        block=block,
        table={
            "command": command_of(run),
            "fail_on": list(dict.fromkeys((*usual, *block.fail_on, *properties.fail_on))) or None,
            "pass_on": properties.pass_on or None,
            "expect": {"finding": "command-failed", "reason": "WILL_FAIL"} if properties.will_fail else None,
            "timeout": properties.timeout,
            "requires": {"arch": block.arch} if block.arch else None,
            "env": env_table(run.env),
        },
        cases=[line_of(run.args) for run in runs if run.args],
        comments=[*comments_for(runs), *command_notes(run), *(f"not carried over: {one}" for one in missing)],
    )
