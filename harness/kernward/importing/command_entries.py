"""Runs of a program as `command` entries, which keep the program and its whole env."""

from collections.abc import Sequence
from dataclasses import replace

from kernward.entries.settings import heeded, parse_settings
from kernward.importing.found import DRIVER, Invocation, LeftOut, file_name, line_of
from kernward.importing.listing import Conversion, Imported, comments_for, env_table
from kernward.model.errors import KernwardError
from kernward.plugins.registry import Registry

# MIOpen's programs exit 0 after a wrong result. Older drivers do not write the word in capitals.
_FAILED = "FAILED"
_DRIVER_FAILED = "Convolution.* Failed"


def command_entries(runs: Sequence[Invocation], registry: Registry, folder: str | None) -> Conversion:
    """`folder`, where given, is where every program is."""
    usable, left_out = [], []
    for run in runs:
        try:
            parse_settings(heeded(dict(run.env), is_command=True), registry)
            usable.append(_with_program(run, folder))
        except KernwardError as error:
            left_out.append(LeftOut(run.place, f"an entry cannot hold its env: {error}"))
    firsts: dict[object, Invocation] = {}
    for run in sorted(usable, key=lambda run: run.block.rank):
        firsts.setdefault((run.program, run.args, frozenset(run.env), run.block.arch, run.block.fail_on), run)
    kept = set(firsts.values())
    groups: dict[object, list[Invocation]] = {}
    for run in dict.fromkeys(run for run in usable if run in kept):
        groups.setdefault((run.block, run.program, run.env, bool(run.args)), []).append(run)
    return Conversion(
        entries=[_entry(group) for group in groups.values()],
        left_out=list(dict.fromkeys(left_out)),
        folded=len({run.place for run in usable} - {run.place for run in kept}),
    )


def _with_program(run: Invocation, folder: str | None) -> Invocation:
    """A line that starts with a flag gets the program whose flags it has."""
    if not run.program and "--input" in run.args:
        sizes = " ".join(run.args).partition("--input")[2].partition("-")[0].replace(",", " ").split()
        run = replace(run, program="test_conv3d" if len(sizes) > 4 else "test_conv2d")
    elif not run.program:
        run = replace(run, program=DRIVER, args=("conv", *run.args))
    return replace(run, program=f"{folder.rstrip('/')}/{file_name(run.program)}") if folder else run


def _entry(runs: Sequence[Invocation]) -> Imported:
    run, block = runs[0], runs[0].block
    return Imported(
        block=block,
        table={
            "command": line_of([run.program]),
            "fail_on": [_FAILED, *[_DRIVER_FAILED] * (run.stem == DRIVER.lower()), *block.fail_on],
            "requires": {"arch": block.arch} if block.arch else None,
            "env": env_table(run.env),
        },
        cases=[line_of(run.args) for run in runs if run.args],
        comments=comments_for(runs),
    )
