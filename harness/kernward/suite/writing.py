"""An entry as TOML text, laid out as a person would write it."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

_WIDTH = 110
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def entry_text(table: Mapping[str, Any], comments: Sequence[str] = ()) -> str:
    """One `[[entry]]` under its comments, ending in a newline. Keys whose value is None are left out.

    Values are strings, paths, numbers, booleans, and lists and tables of those. A table too wide for a
    line becomes `[entry.KEY]`, after the other keys, and a list of launches `[[entry.kernel]]`.
    """
    lines = ["[[entry]]"]
    sections: list[str] = []
    for key, value in _present(table):
        if isinstance(value, Mapping) and len(_pair(key, value)) > _WIDTH:
            sections += [f"[entry.{_key(key)}]", *(_statement(*pair) for pair in _present(value))]
        elif key == "kernel" and isinstance(value, list):
            for launch in value:
                sections += ["[[entry.kernel]]", *(_statement(*pair) for pair in _present(launch))]
        else:
            lines.append(_statement(key, value))
    return comment_text(comments) + "".join(f"{line}\n" for line in (*lines, *sections))


def comment_text(comments: Sequence[str]) -> str:
    lines = (line for comment in comments for line in comment.split("\n"))
    return "".join(f"# {_escaped(line, '')}".rstrip() + "\n" for line in lines)


def _present(table: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(key, value) for key, value in table.items() if value is not None]


def _statement(key: str, value: Any) -> str:
    """A key and its value. A long list, and any list of several cases, has an item a line."""
    line = _pair(key, value)
    if isinstance(value, list | tuple) and (len(line) > _WIDTH or (key == "cases" and len(value) > 1)):
        return "\n".join((f"{_key(key)} = [", *(f"  {_value(item)}," for item in value), "]"))
    return line


def _pair(key: str, value: Any) -> str:
    return f"{_key(key)} = {_value(value)}"


def _key(key: str) -> str:
    return key if _BARE_KEY.fullmatch(key) else _string(key)


def _value(value: Any) -> str:
    match value:
        case bool():
            return str(value).lower()
        case int() | float():
            return str(value)
        case str() | os.PathLike():
            return _string(os.fspath(value))
        case Mapping():
            pairs = ", ".join(_pair(*pair) for pair in _present(value))
            return f"{{ {pairs} }}" if pairs else "{}"
        case list() | tuple():
            return f"[{', '.join(map(_value, value))}]"
    raise TypeError(f"TOML has no form for {value!r}")


def _string(text: str) -> str:
    if "'" not in text and text.isprintable() and ('"' in text or "\\" in text):
        return f"'{text}'"
    return '"' + _escaped(text, '"\\') + '"'


def _escaped(text: str, also: str) -> str:
    """With whatever could end a line or steer a terminal spelt out, and the characters in `also` too."""
    return "".join(_escape(char) if char in also or not char.isprintable() else char for char in text)


def _escape(char: str) -> str:
    # A lone surrogate stands for a byte that was not UTF-8, and TOML cannot hold one.
    code = 0xFFFD if 0xD800 <= ord(char) <= 0xDFFF else ord(char)
    return _ESCAPES.get(char) or (f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}")
