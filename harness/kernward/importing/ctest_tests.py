"""The run that a plain `add_test` makes. No shell is involved, so its arguments stay as they are."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernward.importing.cmake_calls import Call
from kernward.importing.cmake_expressions import ASK_THE_BUILD, exact, generated
from kernward.importing.cmake_files import Tree, absolute
from kernward.importing.cmake_keywords import block_of
from kernward.importing.cmake_script import Interpreter
from kernward.importing.cmake_variables import UNSET, split_list
from kernward.importing.ctest_properties import read_properties
from kernward.importing.found import ASSIGNMENT, Found, Invocation, LeftOut, Place, file_name
from kernward.model.errors import KernwardError

_KEYWORDS = ("COMMAND", "CONFIGURATIONS", "WORKING_DIRECTORY", "COMMAND_EXPAND_LISTS")
_MIOPEN_PROGRAM = re.compile(r"miopendriver|test_(immed_)?conv[23]d\w*")


def plain_test(call: Call, interpreter: Interpreter, tree: Tree, *, is_miopen: bool) -> Found:
    name, sections = UNSET.sub(r"\1", call.name), _sections(call)
    place = Place(call.command.file, next((word.line for word in call.words[2:3]), call.command.line))
    try:
        if is_miopen:
            exact(call.name)  # Its functions add a test for each file of a glob.
        env, (program, *args) = _without_env(sections.get("COMMAND", ()))
        program, built_in = _program(program, interpreter, tree)
        if not program:
            raise KernwardError("the COMMAND names no program")
        if not tree.is_generated:
            args, env = list(map(exact, args)), {name: exact(value) for name, value in env.items()}
    except KernwardError as error:
        remedy = f"; {ASK_THE_BUILD}" * (not tree.is_generated)
        return LeftOut(place, f"{name}: {error}{remedy}", commented=True)
    if "COMMAND_EXPAND_LISTS" in sections:
        args = [item for word in args for item in split_list(word)]
    stated = {"WORKING_DIRECTORY": "".join(sections.get("WORKING_DIRECTORY", ()))}
    properties = read_properties(stated | call.properties, call.doubts, is_final=tree.is_generated)
    if tree.is_generated and tree.read:
        properties = replace(properties, folder=str(absolute(call.folder / properties.folder)))
    elif properties.folder and not Path(properties.folder).is_absolute():
        obstacle = f"WORKING_DIRECTORY {properties.folder}: it starts in the build folder; {ASK_THE_BUILD}"
        properties = replace(properties, obstacles=(*properties.obstacles, obstacle))
    if built_in is None and "/" in program and properties.folder:
        program = str(Path(properties.folder, program))
    only = [f"ctest gets -C {' or '.join(names)}" for names in [sections.get("CONFIGURATIONS")] if names]
    run = Invocation(
        place=place,
        block=block_of(name, (), {}, (*call.conditions, *only)),
        program=program,
        args=tuple(args),
        env=tuple(env.items()),
        built_in=built_in,
    )
    # MIOpen's programs exit 0 after a wrong result, also behind a wrapper such as `timeout`.
    stems = (replace(run, program=word).stem for word in (program, *args))
    is_miopen = is_miopen or interpreter.is_miopen or any(map(_MIOPEN_PROGRAM.fullmatch, stems))
    return replace(run, is_miopen=is_miopen).having(properties)


def _sections(call: Call) -> dict[str, list[str]]:
    texts = [word.text for word in call.words]
    if texts[:1] != ["NAME"]:
        return {"COMMAND": texts[1:]}
    sections: dict[str, list[str]] = {}
    section: list[str] = []
    for text in texts[2:]:
        if text in _KEYWORDS:
            section = sections.setdefault(text, [])
        else:
            section.append(text)
    return sections


def _without_env(words: Sequence[str]) -> tuple[dict[str, str], Sequence[str]]:
    """Parts a leading `env A=1` or `cmake -E env A=1` from the command, unless it has options."""
    if not words or not words[0]:
        raise KernwardError("the COMMAND names no program")
    head = [file_name(words[0]), *words[1:3]]
    start = 1 if head[0] == "env" else 3 if head == ["cmake", "-E", "env"] else len(words)
    env: dict[str, str] = {}
    for position in range(start, len(words)):
        if not (assignment := ASSIGNMENT.fullmatch(words[position])):
            return ({}, words) if words[position].startswith("-") else (env, words[position:])
        env[assignment[1]] = assignment[2]
    return {}, words


def _program(written: str, interpreter: Interpreter, tree: Tree) -> tuple[str, str | None]:
    """The program, and the folder in which it is built; None if the project does not build it."""
    if tree.is_generated:
        return written, str(Path(written).parent) if Path(written).is_relative_to(tree.folder) else None
    program = generated(written)
    if (start := UNSET.match(program)) and not start[1].endswith("SOURCE_DIR"):
        program = exact(file_name(program))
    elif "/" in exact(program):
        return program, None if Path(program).is_absolute() else ""
    elif program == written and program not in interpreter.targets and shutil.which(program):
        return program, None
    return program, interpreter.targets.get(program, "")
