"""The runs that a CMake script's tests make: those of MIOpen's `add_custom_test`, and of `add_test`."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernward.importing.cmake_project import CUSTOM_TEST, Call, Tree, absolute
from kernward.importing.cmake_script import Interpreter
from kernward.importing.cmake_syntax import Command, Script
from kernward.importing.cmake_values import (
    ASK_THE_BUILD,
    UNSET,
    Word,
    as_written,
    exact,
    generated,
    is_true,
    split_list,
)
from kernward.importing.ctest_properties import read_properties
from kernward.importing.found import (
    ASSIGNMENT,
    TYPE_FLAGS,
    Block,
    Found,
    Invocation,
    LeftOut,
    Place,
    file_name,
)
from kernward.importing.pasted import SHAPE
from kernward.model.entries import Stage
from kernward.model.errors import KernwardError

MARK = re.compile(
    r"^[ \t]*(?:add_(?:custom_test|test|custom_target|subdirectory)|set|subdirs|include"
    r"|\w+_(?:discover|add)_tests)[ \t]*\(",
    re.IGNORECASE | re.MULTILINE,
)
"""Only a text with one of these is read as CMake."""

_IGNORED_SECTIONS = frozenset(
    ("DEPENDS", "BYPRODUCTS", "WORKING_DIRECTORY", "COMMENT", "SOURCES", "JOB_POOL", "CONFIGURATIONS")
) | {"VERBATIM", "USES_TERMINAL", "COMMAND_EXPAND_LISTS"}
_PLUMBING = re.compile(r"\||[0-9&]?>|<")


@dataclass
class _Test:
    """A call's arguments, sorted."""

    name: str
    keywords: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    commands: list[tuple[int, list[str]]] = field(default_factory=list)


def read_tests(script: Script, tree: Tree) -> Iterator[Found]:
    definition = next((one for one in script.commands if _defines_custom_test(one)), None)
    defaults, is_whole = _defaults_in(definition), definition is not None
    configured = list(_configured(script, tree, defaults, is_whole, every_branch=False))
    scripts = [script, *tree.scripts.values()]
    for command in (command for one in scripts for command in one.unclosed):
        yield LeftOut(command.place, f"{command.name}( lacks its ), or a quote in it is not closed")
    commands = _outside_definitions([command for one in scripts for command in one.commands])
    off = {one.place: one for one in commands if one.name == CUSTOM_TEST}
    for place, found in configured:
        off.pop(place, None)
        yield found
    for place, found in _configured(script, tree, defaults, is_whole, every_branch=True) if off else ():
        if place in off and isinstance(found, Invocation):
            yield replace(found, block=replace(found.block, switched_off=True))
        elif place in off:
            yield found
    for place, command in off.items():
        name = command.arguments[0].text if command.arguments else CUSTOM_TEST
        yield LeftOut(place, f"no configuration runs {name}, so it is not run here", lost=False)


def _configured(
    script: Script, tree: Tree, defaults: Mapping[str, bool], is_whole: bool, *, every_branch: bool
) -> Iterator[tuple[Place, Found]]:
    """What the script gives under each data type, with the place of the command that gave it."""
    for dtype in ("float",) if tree.is_generated else TYPE_FLAGS:
        interpreter = Interpreter(tree, dtype, every_branch=every_branch)
        interpreter.run(script.commands)
        yield from ((one.place, one) for one in interpreter.unread)
        for call in interpreter.calls.all:
            runs: Iterable[Found] = ()
            if call.command.name == "add_test":
                if dtype in _dtypes_of((), defaults):
                    runs = [_plain_test(call, interpreter, tree, is_miopen=is_whole)]
            elif dtype in _dtypes_of((test := _sorted(call)).keywords, defaults):
                runs = _runs(call, test, defaults, is_whole)
            for found in runs:
                typed = replace(found, built_for=dtype) if isinstance(found, Invocation) else found
                yield call.command.place, typed


def _defines_custom_test(command: Command) -> bool:
    names = [argument.text.lower() for argument in command.arguments[:1]]
    return command.name in ("function", "macro") and names == [CUSTOM_TEST]


def _outside_definitions(commands: Sequence[Command]) -> Iterator[Command]:
    for command in commands:
        if command.name not in ("function", "macro"):
            yield command
            yield from _outside_definitions([*command.body, *command.branches])


def _sorted(call: Call) -> _Test:
    # MIOpen's function passes its arguments on unquoted, which splits quoted lists too.
    words = [Word(item, word.line) for word in call.words for item in _items(word)]
    test = _Test(UNSET.sub(r"\1", words[0].text) if words else CUSTOM_TEST)
    section: list[str] | None = None
    for text, line, *_ in words[1:]:
        if text in ("COMMAND", "&&"):
            test.commands.append((line, section := []))
        elif text == "ENVIRONMENT":
            section = test.env
        elif text in _IGNORED_SECTIONS:
            section = []
        elif _KEYWORD.fullmatch(text) or (section is None and re.fullmatch(r"[A-Z][A-Z0-9_]*", text)):
            test.keywords.append(text)
        elif section is None:
            test.commands.append((line, section := [text]))
        else:
            section.append(text)
    return test


def _items(word: Word) -> list[str]:
    return split_list(word.text) if word.quoted and not ASSIGNMENT.match(word.text) else [word.text]


def _runs(call: Call, test: _Test, defaults: Mapping[str, bool], is_whole: bool) -> Iterator[Found]:
    is_custom = call.command.name == CUSTOM_TEST
    block = _block_of(test.name, test.keywords, defaults if is_custom else {}, call.conditions)
    written = dict(call.properties)
    env = [*test.env, *split_list(written.pop("ENVIRONMENT", ""))]
    properties = read_properties(written, call.doubts, is_final=False)
    if properties.will_fail and len(test.commands) > 1:
        obstacle = "WILL_FAIL: it does not say which COMMAND fails"
        properties = replace(properties, obstacles=(*properties.obstacles, obstacle))
    for line, words in test.commands:
        # Any other command may only build or clean up.
        if is_custom or SHAPE.search(" ".join(words)):
            place = Place(call.command.file, line)
            try:
                yield _invocation(place, block, [*env, *words], is_whole).having(properties)
            except KernwardError as error:
                yield LeftOut(place, str(error))


def _invocation(place: Place, block: Block, written: Sequence[str], is_whole: bool) -> Invocation:
    """In a whole file a variable that nothing sets is empty, as in CMake. In an excerpt it is missing."""
    end = next((at for at, word in enumerate(written) if _PLUMBING.match(word)), len(written))
    notes = [f"left out, since no shell runs: {' '.join(written[end:])}"] * (end < len(written))
    env: dict[str, str] = {}
    words: list[str] = []
    for word in filter(None, map(generated, written[:end])):
        assignment = None if words else ASSIGNMENT.fullmatch(word)
        if not words and not assignment and UNSET.match(word):
            word = file_name(word)
        if unset := UNSET.search(word):
            if not (is_whole or unset[1].startswith("CMAKE_")):
                raise KernwardError(
                    f"the value of ${{{unset[1]}}} is not known; put its set() above the block"
                )
            notes.append(f"left out, since its value is not known: {word}")
        elif assignment:
            env[assignment[1]] = re.sub(r"""^(["'])(.*)\1$""", r"\2", assignment[2])
        else:
            words.append(word)
        if words in (["env"], ["cmake", "-E", "env"]):
            words.clear()
    if not words or words[0].startswith("-"):
        raise KernwardError("the COMMAND names no program")
    return Invocation(
        place=place,
        block=block,
        program=words[0],
        args=tuple(words[1:]),
        env=tuple(env.items()),
        notes=tuple(map(as_written, notes)),
    )


# The keywords of `add_custom_test` give data types, a stage, tags and GPUs.
_KEYWORD = re.compile(r"[A-Z][A-Za-z0-9_]*_(?:EN|DIS)ABLED|(?:SKIP|ALLOW|TEST)_[A-Z0-9_]+")

_DEFAULTS = {"FLOAT": True, "VEGA": True, "OCL": True, "HIP": True}
_TYPES = {"FLOAT": "float", "HALF": "half", "BF16": "bfloat16", "BFLOAT16": "bfloat16", "INT8": "int8"}
_VEGA = ("GFX900", "GFX906")
_FAIL_ON = {
    "TEST_PERF_DB_RECORD_NOT_FOUND": ("Perf Db: record not found",),
    "TEST_TUNING": ("Error", "failed"),
}


def _defaults_in(definition: Command | None) -> dict[str, bool]:
    """Which axes are on unless a keyword says otherwise. Versions differ, so the file's own word counts."""
    stated = {}
    for command in definition.walk() if definition else ():
        texts = [argument.text for argument in command.arguments]
        if command.name == "set" and len(texts) == 2 and texts[0].endswith("_TEST_DEFAULT"):
            stated[texts[0].removesuffix("_TEST_DEFAULT")] = is_true(texts[1])
    return _without_vega((stated or _DEFAULTS).items())


def _dtypes_of(keywords: Sequence[str], defaults: Mapping[str, bool]) -> set[str]:
    axes = {"FLOAT": True, **defaults, **_axes(keywords)}
    return {_TYPES[axis] for axis, on in axes.items() if on and axis in _TYPES}


def _block_of(
    name: str, keywords: Sequence[str], defaults: Mapping[str, bool], conditions: Sequence[str]
) -> Block:
    named = _axes(keywords)
    enabled = [axis for axis, on in {**defaults, **named}.items() if on and axis not in _TYPES]
    needs = [word.removeprefix("SKIP_UNLESS_") for word in keywords if word.startswith("SKIP_UNLESS_")]
    is_long = "ALL" in needs or "ALL" in keywords or bool(conditions)
    gpus = [axis for axis in enabled if axis.startswith("GFX")] * any(
        axis.startswith("GFX") for axis in named
    )
    notes = [f"keywords: {' '.join(keywords)}"] * bool(keywords)
    tags = (axis.lower() for axis in (*enabled, *needs) if re.fullmatch(r"[A-Z]\w+", axis))
    return Block(
        name=name,
        stage=Stage.REGRESSION if is_long else Stage.SMOKE,
        tags=tuple(dict.fromkeys(tag for tag in tags if tag != "all")),
        arch=tuple("gfx" + axis[3:].lower().replace("x", "*") for axis in gpus),
        fail_on=tuple(pattern for word in keywords for pattern in _FAIL_ON.get(word, ())),
        notes=(*notes, *(f"CMake adds it only if {condition}" for condition in conditions)),
    )


def _axes(keywords: Sequence[str]) -> dict[str, bool]:
    axes = []
    for word in map(str.upper, keywords):
        axis, _, state = word.rpartition("_")
        if state in ("ENABLED", "DISABLED"):
            axes.append((axis, state == "ENABLED"))
        elif axis == "ALLOW" and state in _TYPES:
            axes.append((state, True))
    return _without_vega(axes)


def _without_vega(axes: Iterable[tuple[str, bool]]) -> dict[str, bool]:
    """Older files have one axis for the two GPUs that newer ones name."""
    return {name: on for axis, on in axes for name in (_VEGA if axis == "VEGA" else (axis,))}


_ADD_TEST_KEYWORDS = ("COMMAND", "CONFIGURATIONS", "WORKING_DIRECTORY", "COMMAND_EXPAND_LISTS")
_MIOPEN_PROGRAM = re.compile(r"miopendriver|test_(immed_)?conv[23]d\w*")


def _plain_test(call: Call, interpreter: Interpreter, tree: Tree, *, is_miopen: bool) -> Found:
    """An `add_test`. No shell is involved, so its arguments stay as they are."""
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
    elif (
        "/" not in program and program not in interpreter.targets and _is_in(properties.folder, program, tree)
    ):
        program, built_in = _program(str(Path(properties.folder, program)), interpreter, tree)
    only = [f"ctest gets -C {' or '.join(names)}" for names in [sections.get("CONFIGURATIONS")] if names]
    run = Invocation(
        place=place,
        block=_block_of(name, (), {}, (*call.conditions, *only)),
        program=program,
        args=tuple(args),
        env=tuple(env.items()),
        built_in=built_in,
        found_by_ctest=call.words[0].text != "NAME"
        and built_in is not None
        and program == call.words[1].text,
    )
    # MIOpen's programs exit 0 after a wrong result, also behind a wrapper such as `timeout`.
    stems = (replace(run, program=word).stem for word in (program, *args))
    is_miopen = is_miopen or interpreter.is_miopen or any(map(_MIOPEN_PROGRAM.fullmatch, stems))
    return replace(run, is_miopen=is_miopen).having(properties)


def _is_in(folder: str, program: str, tree: Tree) -> bool:
    """CTest looks for a bare name in the test's working folder, and only then on PATH."""
    if not Path(folder).is_absolute():
        return False
    yet_to_be_built = tree.is_generated and not shutil.which(program)
    return yet_to_be_built or shutil.which(program, path=folder) is not None


def _sections(call: Call) -> dict[str, list[str]]:
    texts = [word.text for word in call.words]
    if texts[:1] != ["NAME"]:
        return {"COMMAND": texts[1:]}
    sections: dict[str, list[str]] = {}
    section: list[str] = []
    for text in texts[2:]:
        if text in _ADD_TEST_KEYWORDS:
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
