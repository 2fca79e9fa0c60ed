"""The keys of the entries that run a program: `command`, `ctest` and `gtest`."""

import re
from collections.abc import Callable
from typing import Any

from kernward.messages import unknown
from kernward.model.entries import CommandSpec
from kernward.suite.keys import read_patterns
from kernward.suite.limits import amd_architecture
from kernward.suite.nodes import Node, Table

PROGRAM_KEYS = ("trace", "guard", "dry_run", "fail_on", "pass_on", "skip_on", "time_from", "device_args")
_PLACEHOLDERS = ("{platform}", "{device}")


def read_command(kind: str, table: Table) -> CommandSpec:
    node = table[kind]
    words = [node.text()] if kind == "ctest" else node.words()
    if not words or not words[0]:
        raise node.error(f"{kind} is empty; name a program")
    fields = {key: read(table[key]) for key, read in _READERS.items() if key in table}
    if fields.get("guard") and "dry_run" in table:
        raise table["guard"].error("guard watches kernels as they run, and under dry_run none does")
    return CommandSpec(words=tuple(words), suite=kind * (kind != "command"), **fields)


def _architecture(node: Node) -> str:
    with node.blamed():
        return amd_architecture(node.text())


def _time_pattern(node: Node) -> str:
    node.string()
    (pattern,) = read_patterns(node)
    if not re.compile(pattern).groups:
        raise node.error("time_from needs a group round the number, as in 'Elapsed: ([0-9.]+) ms'")
    return pattern


def _device_args(node: Node) -> tuple[str, ...]:
    words = node.words()
    for placeholder in re.findall(r"\{\w*\}", " ".join(words)):
        if placeholder not in _PLACEHOLDERS:
            raise node.error(unknown("placeholder", placeholder, _PLACEHOLDERS))
    return tuple(words)


_READERS: dict[str, Callable[[Node], Any]] = {
    **dict.fromkeys(("trace", "guard", "split", "batch"), Node.flag),
    **dict.fromkeys(("fail_on", "pass_on", "skip_on"), read_patterns),
    "dry_run": _architecture,
    "time_from": _time_pattern,
    "device_args": _device_args,
    "config": Node.text,
}
