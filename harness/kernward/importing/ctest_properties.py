"""A test's CTest properties, sorted into what an entry can state and what it cannot."""

import re
from collections.abc import Mapping
from dataclasses import replace

from kernward.formats.cmake_patterns import python_pattern
from kernward.importing.cmake_values import ASK_THE_BUILD, as_written, exact, split_list
from kernward.importing.found import Env, Properties
from kernward.model.errors import KernwardError
from kernward.model.suites import JOINTS
from kernward.suite.keys import label_tags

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


def read_properties(written: Mapping[str, str], doubts: Mapping[str, str], *, is_final: bool) -> Properties:
    """`is_final` where CMake has already worked out every value."""
    read = Properties(labels=label_tags(split_list(written.get("LABELS", ""))))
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
            rf"([^=\s]+)=(?:set|({'|'.join(JOINTS)})_(append|prepend)):(.*)", item, re.DOTALL
        )
        if not match or (match[2] and match[1] not in env):
            raise KernwardError("an entry's env sets whole values; it cannot unset one or add to the shell's")
        name, kind, end, text = match.groups()
        if kind and env[name]:
            text = JOINTS[kind].join((env[name], text) if end == "append" else (text, env[name]))
        env[name] = text
    return tuple(env.items())
