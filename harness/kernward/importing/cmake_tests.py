"""The runs that a CMake script's tests make."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kernward.importing.cmake_calls import CUSTOM_TEST, Call
from kernward.importing.cmake_expressions import generated
from kernward.importing.cmake_files import Tree
from kernward.importing.cmake_keywords import KEYWORD, block_of, defaults_in, dtypes_of
from kernward.importing.cmake_script import Interpreter
from kernward.importing.cmake_syntax import Command, Script
from kernward.importing.cmake_variables import UNSET, Word, as_written, split_list
from kernward.importing.ctest_properties import read_properties
from kernward.importing.ctest_tests import plain_test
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
    defaults, is_whole = defaults_in(definition), definition is not None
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
                if dtype in dtypes_of((), defaults):
                    runs = [plain_test(call, interpreter, tree, is_miopen=is_whole)]
            elif dtype in dtypes_of((test := _sorted(call)).keywords, defaults):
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
        elif KEYWORD.fullmatch(text) or (section is None and re.fullmatch(r"[A-Z][A-Z0-9_]*", text)):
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
    block = block_of(test.name, test.keywords, defaults if is_custom else {}, call.conditions)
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
