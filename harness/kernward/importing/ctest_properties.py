"""A test's CTest properties, sorted into what an entry can state and what it cannot."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from kernward.importing.cmake_values import ASK_THE_BUILD, as_written, exact, split_list
from kernward.importing.found import Env, Properties
from kernward.model.errors import KernwardError
from kernward.suite.keys import read_tags
from kernward.suite.nodes import Node

_PASS, _FAIL, _SKIP = (f"{verdict}_REGULAR_EXPRESSION" for verdict in ("PASS", "FAIL", "SKIP"))
_ORDERED = "entries run in any order; join the steps in one script"
_SIDE_BY_SIDE = "under pytest -n, other cases run beside it"
_OBSTACLES = {
    "DEPENDS": _ORDERED,
    "FIXTURES_REQUIRED": _ORDERED,
    "FIXTURES_CLEANUP": _ORDERED,
    "REQUIRED_FILES": "an entry does not look for files",
    "TIMEOUT_AFTER_MATCH": "an entry has one timeout, from its start",
}
_GAPS = {
    _PASS: "ctest then ignores the exit status, which here must also be 0",
    _SKIP: "a program cannot skip its case, so a match fails it",
    "SKIP_RETURN_CODE": "a program cannot skip its case, so that status fails it",
    "RESOURCE_LOCK": _SIDE_BY_SIDE,
    "RESOURCE_GROUPS": "the program gets no CTEST_RESOURCE_GROUP variables",
    "RUN_SERIAL": _SIDE_BY_SIDE,
}
_SWITCHES = ("DISABLED", "WILL_FAIL", "RUN_SERIAL")
_CARRIED = (_FAIL, "TIMEOUT", "WORKING_DIRECTORY", "ENVIRONMENT", "ENVIRONMENT_MODIFICATION")
_DECISIVE = frozenset((*_OBSTACLES, *_GAPS, *_SWITCHES, *_CARRIED))
_BOOKKEEPING = ("_BACKTRACE_TRIPLES", "DEF_SOURCE_LINE")
_ON = ("1", "ON", "YES", "TRUE", "Y")
"""Fewer than `if` takes: to ctest, 2 is off."""
_JOINTS = {"string": "", "path_list": os.pathsep, "cmake_list": ";"}


def read_properties(written: Mapping[str, str], doubts: Mapping[str, str], *, is_final: bool) -> Properties:
    """`is_final` where CMake has already worked out every value."""
    read = Properties(labels=_tags(written.get("LABELS", "")))
    obstacles = []
    for name in sorted(written.keys() & _DECISIVE):
        try:
            if name in doubts:
                raise KernwardError(f"CMake sets it only if {doubts[name]}")
            value = written[name] if is_final else exact(written[name])
        except KernwardError as error:
            obstacles.append(f"{name}: {error}; {ASK_THE_BUILD}")
            continue
        if value.upper() in _ON if name in _SWITCHES else value:
            try:
                read = _with(read, name, value)
            except KernwardError as error:
                obstacles.append(f"{name} {value}: {error}")
    # `expect` would take an exit status that ctest ignores, or a skip, for the failure that is wanted.
    clashes = [name for name in (_PASS, _SKIP, "SKIP_RETURN_CODE") if read.will_fail and written.get(name)]
    obstacles += (f"WILL_FAIL with {name}: an entry cannot tell which failure it is" for name in clashes)
    others = [name for name in written if name not in (*_DECISIVE, *_BOOKKEEPING, "LABELS")]
    obstacles += (f"the value of {as_written(name)} is not known" for name in others if "\0" in name)
    return replace(read, obstacles=tuple(obstacles), ignored=tuple(map(as_written, others)))


def _with(read: Properties, name: str, value: str) -> Properties:
    if name in _OBSTACLES:
        raise KernwardError(_OBSTACLES[name])
    if name == "SKIP_RETURN_CODE" and re.fullmatch(r"0+|\D.*", value):
        raise KernwardError("a skip would pass")
    if name in _GAPS:
        read = replace(read, gaps=(*read.gaps, f"{name} {value}: {_GAPS[name]}"))
    if name in (_PASS, _FAIL, _SKIP):
        patterns = tuple(map(python_pattern, split_list(value)))
        if name == _PASS:
            return replace(read, pass_on=patterns)
        return replace(read, fail_on=read.fail_on + patterns)
    match name:
        case "DISABLED":
            return replace(read, disabled=True)
        case "WILL_FAIL":
            return replace(read, will_fail=True)
        case "WORKING_DIRECTORY":
            return replace(read, folder=value)
        case "TIMEOUT":
            return _with_timeout(read, value)
        case "ENVIRONMENT":
            return replace(read, env=_env(value))
        case "ENVIRONMENT_MODIFICATION":
            return replace(read, env=_modified(read.env, value))
    return read


def _with_timeout(read: Properties, value: str) -> Properties:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", value):
        raise KernwardError("expected a number of seconds")
    if seconds := float(value):
        return replace(read, timeout=int(seconds) if seconds.is_integer() else seconds)
    return replace(read, gaps=(*read.gaps, "TIMEOUT 0: every case has a limit; set `timeout`"))


def _env(value: str) -> Env:
    pairs = [item.partition("=") for item in split_list(value)]
    if not all(equals and re.fullmatch(r"\S+", name) for name, equals, _ in pairs):
        raise KernwardError("an entry's env takes only NAME=value")
    return tuple({name: text for name, _, text in pairs}.items())


def _modified(start: Env, value: str) -> Env:
    env = dict(start)
    for item in split_list(value):
        match = re.fullmatch(
            rf"([^=\s]+)=(?:set|({'|'.join(_JOINTS)})_(append|prepend)):(.*)", item, re.DOTALL
        )
        if not match or (match[2] and match[1] not in env):
            raise KernwardError("an entry's env sets whole values; it cannot unset one or add to the shell's")
        name, kind, end, text = match.groups()
        if kind and env[name]:
            text = _JOINTS[kind].join((env[name], text) if end == "append" else (text, env[name]))
        env[name] = text
    return tuple(env.items())


def _tags(labels: str) -> tuple[str, ...]:
    tags: list[str] = []
    for label in split_list(labels):
        tag = re.sub(r"[^\w.+-]+", "-", label).strip("-")
        try:
            tags += read_tags(Node(tag))
        except KernwardError:
            tags.append(f"label-{tag}")
    return tuple(tags)


# CTest searches the whole output as one string, to which it adds a last line end if there is none. So `^` and
# `$` mean the ends of the output, and `.` crosses lines. Its dialect has no `\d`, `{2}` or `(?`, and a
# backslash between brackets is an ordinary character.
_MAX_GROUPS = 9
_TOKEN = re.compile(r"(?P<atom>\[\^?+\]?+[^\]]*+\]|\\.|.)(?P<repeat>[*+?]?)", re.DOTALL)
_SPECIAL = frozenset("\\.^$*+?()[]{}|")
_ADDED_LINE_END = r"(?<=[^\n])\Z"

_Token = tuple[str, str]
"""An atom, and the `*`, `+` or `?` after it."""


def python_pattern(written: str) -> str:
    """As `fail_on` takes it. Raises KernwardError for what CTest would refuse, or match byte by byte."""
    tokens = [(match["atom"], match["repeat"]) for match in _TOKEN.finditer(written)]
    _check(tokens)
    try:
        pattern = "|".join(_translated(one) for one in _alternatives(tokens))
        pattern = "(?s)" * any(atom == "." for atom, _ in tokens) + pattern
        re.compile(pattern)
    except re.error as error:
        raise KernwardError(error.msg) from None
    return pattern if pattern.strip() else f"(?:{pattern})"


def _check(tokens: list[_Token]) -> None:
    for atom, repeat in tokens:
        if atom in ("*", "+", "?", "[", "\\") or (repeat and atom in ("(", "|", "^", "$")):
            raise KernwardError(f"{atom}{repeat} cannot stand there in a CMake expression")
        if not atom.isascii() and (repeat or atom.startswith("[")):
            raise KernwardError(f"ctest matches {atom}{repeat} byte by byte")
    if sum(atom == "(" for atom, _ in tokens) > _MAX_GROUPS:
        raise KernwardError(f"not every ctest takes more than {_MAX_GROUPS} groups")


def _alternatives(tokens: list[_Token]) -> list[list[_Token]]:
    """The outermost ones, less a `.*` at either end, which changes nothing but makes the search quadratic."""
    alternatives: list[list[_Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == "|" and not depth:
            alternatives.append([])
        elif alternatives[-1] or token != (".", "*"):
            alternatives[-1].append(token)
    return [one[:-1] if one[-1:] == [(".", "*")] else one for one in alternatives]


def _translated(tokens: list[_Token]) -> str:
    pieces = []
    follows_line_end = False
    for position, (atom, repeat) in enumerate(tokens):
        piece = _atom(atom)
        is_line_end = atom not in ("(", ")", "|", "^", "$") and bool(re.fullmatch(piece, "\n", re.DOTALL))
        # The output ends in a line end, so `OK$` never matches. What may be empty before `$` always does.
        if atom == "$" and not (
            (follows_line_end or all(one[1] in ("*", "?") for one in tokens[:position]))
            and _ends_the_match(tokens[position + 1 :])
        ):
            piece = r"(?<![^\n])\Z"
        elif is_line_end and repeat in ("", "+") and _ends_the_match(tokens[position + 1 :]):
            piece = f"(?:{piece}|{_ADDED_LINE_END})"
        pieces.append(piece + repeat)
        follows_line_end = is_line_end or (follows_line_end and atom in (")", "$"))
    return "".join(pieces)


def _ends_the_match(rest: list[_Token]) -> bool:
    """Whether, on the way that leads here, nothing more has to be read."""
    depth, skipping = 0, False
    for atom, repeat in rest:
        if atom == ")" and not depth:
            skipping = False
        elif atom == "|" and not depth:
            skipping = True
        elif skipping:
            depth += {"(": 1, ")": -1}.get(atom, 0)
        elif atom != "$" and repeat not in ("*", "?"):
            return False
    return True


def _atom(atom: str) -> str:
    if atom in ("(", ")", "|", "."):
        return atom
    if atom in ("^", "$"):
        return r"\A" if atom == "^" else r"\Z"
    if atom.startswith("["):
        return "[" + re.sub(r"[\\\[\]&|~]|(?<=-)-", r"\\\g<0>", atom[1:-1]) + "]"
    return "\\" * (atom[-1] in _SPECIAL) + atom[-1]
