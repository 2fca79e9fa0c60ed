"""The keywords of MIOpen's `add_custom_test`, as data types, a stage, tags and GPUs."""

import re
from collections.abc import Iterable, Mapping, Sequence

from kernward.importing.cmake_conditions import is_true
from kernward.importing.cmake_syntax import Command
from kernward.importing.found import Block
from kernward.model.entries import Stage

KEYWORD = re.compile(r"[A-Z][A-Za-z0-9_]*_(?:EN|DIS)ABLED|(?:SKIP|ALLOW|TEST)_[A-Z0-9_]+")

_DEFAULTS = {"FLOAT": True, "VEGA": True, "OCL": True, "HIP": True}
_TYPES = {"FLOAT": "float", "HALF": "half", "BF16": "bfloat16", "BFLOAT16": "bfloat16", "INT8": "int8"}
_VEGA = ("GFX900", "GFX906")
_FAIL_ON = {
    "TEST_PERF_DB_RECORD_NOT_FOUND": ("Perf Db: record not found",),
    "TEST_TUNING": ("Error", "failed"),
}


def defaults_in(definition: Command | None) -> dict[str, bool]:
    """Which axes are on unless a keyword says otherwise. Versions differ, so the file's own word counts."""
    stated = {}
    for command in definition.walk() if definition else ():
        texts = [argument.text for argument in command.arguments]
        if command.name == "set" and len(texts) == 2 and texts[0].endswith("_TEST_DEFAULT"):
            stated[texts[0].removesuffix("_TEST_DEFAULT")] = is_true(texts[1])
    return _without_vega((stated or _DEFAULTS).items())


def dtypes_of(keywords: Sequence[str], defaults: Mapping[str, bool]) -> set[str]:
    axes = {"FLOAT": True, **defaults, **_axes(keywords)}
    return {_TYPES[axis] for axis, on in axes.items() if on and axis in _TYPES}


def block_of(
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
