"""What the commands that set CMake's variables set them to."""

import re
from collections.abc import Sequence

from kernward.importing.cmake_variables import UNSET, Variables

ASSIGNS = re.compile(r"(un)?set|option|list|string|math|separate_arguments|file|cmake_path|get_\w+")


def assignments(
    command: str, texts: Sequence[str], fixed: bool, known: Variables
) -> list[tuple[str, str, bool]]:
    """Each name, its value, and whether that is the same in every configuration."""
    match command, texts:
        case "set", [name, *values, "CACHE", _, _] | [name, *values, "CACHE", _, _, "FORCE"]:
            value, fixed = known.values.get(name, ";".join(values)), False
        case "set" | "unset", [name, *values, "PARENT_SCOPE"]:
            name, value = known.in_parent(name), ";".join(values)
        case "set", [name, *values]:
            value = ";".join(values)
        case "unset", [name, *_]:
            value = ""
        case "option", [name, *values]:
            value, fixed = known.values.get(name, "".join(values[1:2])), False
        case "separate_arguments", [name, *values]:
            written = UNSET.sub("", " ".join(values[1:]) if values else known.values.get(name, ""))
            value = ";".join(written.split())
        case "list", [action, name, *values] if (
            items := _edited(action, known.items(name), values)
        ) is not None:
            value, fixed = ";".join(items), fixed and name in known.fixed
        case "string", ["APPEND", name, *values]:
            value, fixed = known.values.get(name, "") + "".join(values), fixed and name in known.fixed
        case ("string", ["REPLACE", old, new, name, *values]):
            value = "".join(values).replace(old, new) if len(new) < 100 else f"\0string({name})\0"
        case ("list", ["FIND" | "GET" | "JOIN" | "LENGTH" | "SUBLIST", *_, name]) | (
            "list" | "math",
            [
                "TRANSFORM" | "FILTER" | "INSERT" | "REMOVE_AT" | "POP_BACK" | "POP_FRONT" | "SORT" | "EXPR",
                name,
                *_,
            ],
        ):
            # Better a command that is reported for its unknown value than one with a stale value.
            value, fixed = f"\0{command}({name})\0", False
        case "list", _:
            return []
        case _:
            # Which argument takes the result differs from form to form, so any that names a variable may.
            named = (text for text in texts if text in known.values and not text.startswith("CMAKE_"))
            return [(name, f"\0{command}({name})\0", False) for name in named]
    return [(name, value, fixed)]


def _edited(action: str, items: list[str], values: Sequence[str]) -> list[str] | None:
    return {
        "APPEND": [*items, *values],
        "PREPEND": [*values, *items],
        "REMOVE_ITEM": [item for item in items if item not in values],
        "REMOVE_DUPLICATES": list(dict.fromkeys(items)),
        "REVERSE": items[::-1],
    }.get(action)
