"""The runs that a CMake script's tests make."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kernward.importing.cmake_conditions import is_true
from kernward.importing.cmake_keywords import KEYWORD, block_of, defaults_in, dtypes_of
from kernward.importing.cmake_script import CUSTOM_TEST, Call, Interpreter
from kernward.importing.cmake_syntax import MAX_DEPTH, Command, Script
from kernward.importing.cmake_variables import UNSET, Word, split_list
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

MARK = re.compile(r"^[ \t]*(?:add_custom_test|add_test|add_custom_target|set)[ \t]*\(", re.I | re.M)
"""Only a text with one of these is read as CMake."""

_IGNORED_SECTIONS = frozenset(
    ("DEPENDS", "BYPRODUCTS", "WORKING_DIRECTORY", "COMMENT", "SOURCES", "JOB_POOL", "CONFIGURATIONS")
) | {"VERBATIM", "USES_TERMINAL", "COMMAND_EXPAND_LISTS"}
_INNERMOST_EXPRESSION = re.compile(r"\$<([\w\0]*):([^<>]*)>")
_PLUMBING = re.compile(r"\||[0-9&]?>|<")


@dataclass
class _Test:
    """A call's arguments, sorted."""

    name: str
    keywords: list[str] = field(default_factory=list)
    env: list[str] = field(default_factory=list)
    commands: list[tuple[int, list[str]]] = field(default_factory=list)


def read_tests(script: Script, file: str) -> Iterator[Found]:
    definition = next((one for one in script.commands if _defines_custom_test(one)), None)
    defaults, is_whole = defaults_in(definition), definition is not None
    for command in script.unclosed:
        yield LeftOut(
            Place(file, command.line), f"{command.name}( lacks its ), or a quote in it is not closed"
        )
    off = {one.line: one for one in _outside_definitions(script.commands) if one.name == CUSTOM_TEST}
    for line, found in _configured(script, file, defaults, is_whole, every_branch=False):
        off.pop(line, None)
        yield found
    for line, found in _configured(script, file, defaults, is_whole, every_branch=True) if off else ():
        if line in off and isinstance(found, Invocation):
            yield replace(found, block=replace(found.block, switched_off=True))
        elif line in off:
            yield found
    for line, command in off.items():
        name = command.arguments[0].text if command.arguments else CUSTOM_TEST
        yield LeftOut(Place(file, line), f"no configuration runs {name}, so it is not run here", lost=False)


def _configured(
    script: Script, file: str, defaults: Mapping[str, bool], is_whole: bool, *, every_branch: bool
) -> Iterator[tuple[int, Found]]:
    """What the script gives under each data type, with the line of the command that gave it."""
    for dtype in TYPE_FLAGS:
        interpreter = Interpreter(file, dtype, every_branch=every_branch)
        interpreter.run(script.commands)
        for command in interpreter.unread:
            reason = f"{command.name}() states a shape, but has no COMMAND"
            yield command.line, LeftOut(Place(file, command.line), reason)
        for call in interpreter.calls:
            test = _sorted(call)
            if dtype in dtypes_of(test.keywords, defaults):
                test.env += interpreter.environments.get(test.name, ())
                for found in _runs(call, test, defaults, file, is_whole):
                    typed = replace(found, built_for=dtype) if isinstance(found, Invocation) else found
                    yield call.command.line, typed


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
    if call.command.name == "add_test" and words and words[0].text == "NAME":
        del words[0]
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


def _runs(
    call: Call, test: _Test, defaults: Mapping[str, bool], file: str, is_whole: bool
) -> Iterator[Found]:
    is_custom = call.command.name == CUSTOM_TEST
    block = block_of(test.name, test.keywords, defaults if is_custom else {}, call.conditions)
    for line, words in test.commands:
        # Any other command may only build or clean up.
        if is_custom or call.command.name == "add_test" or SHAPE.search(" ".join(words)):
            try:
                yield _invocation(Place(file, line), block, [*test.env, *words], is_whole)
            except KernwardError as error:
                yield LeftOut(Place(file, line), str(error))


def _invocation(place: Place, block: Block, written: Sequence[str], is_whole: bool) -> Invocation:
    """In a whole file a variable that nothing sets is empty, as in CMake. In an excerpt it is missing."""
    end = next((at for at, word in enumerate(written) if _PLUMBING.match(word)), len(written))
    notes = [f"left out, since no shell runs: {' '.join(written[end:])}"] * (end < len(written))
    env: dict[str, str] = {}
    words: list[str] = []
    for word in filter(None, map(_generated, written[:end])):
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
        notes=tuple(map(_as_written, notes)),
    )


def _as_written(text: str) -> str:
    return UNSET.sub(r"${\1}", text)


def _generated(word: str) -> str:
    """A word with its generator expressions worked out."""
    for _ in range(min(word.count("$<"), MAX_DEPTH)):
        word = _INNERMOST_EXPRESSION.sub(_expression, word)
    if "$<" in word:
        raise KernwardError(f"only a build can work out {_as_written(word)}")
    return word


def _expression(match: re.Match[str]) -> str:
    values = match[2].split(",")
    match match[1], values:
        case (("TARGET_FILE" | "TARGET_FILE_NAME" | "1"), _):
            return match[2]
        case "TARGET_FILE_DIR", _:
            return "\0CMAKE_BINARY_DIR\0"
        case "0", _:
            return ""
        case "BOOL", _:
            return str(int(is_true(match[2])))
        case "NOT", ["0" | "1" as value]:
            return str(1 - int(value))
        case "IF", ["0" | "1" as condition, yes, no]:
            return yes if condition == "1" else no
    return match[0]
