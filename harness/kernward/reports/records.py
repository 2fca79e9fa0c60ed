"""The model's dataclasses as plain dictionaries and lists, the form in which they travel and are stored."""

import json
import re
import reprlib
from collections.abc import Mapping
from enum import Enum
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from kernward.model.results import Result

T = TypeVar("T")
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", tuple: "a list"}


class RecordError(ValueError):
    """A record does not have the shape of its dataclass. The message starts with the place."""


def to_record(value: Any) -> Any:
    return json.loads(_json(value))


def from_record(kind: type[T], record: Any) -> T:
    """Raises RecordError. A missing key takes its default and an unknown one is ignored."""
    plain = json.loads(_json(record), parse_constant=str)  # As text, NaN and Infinity are refused.
    try:
        return msgspec.convert(plain, kind)
    except msgspec.ValidationError as error:
        raise RecordError(_explained(str(error), kind, plain)) from None


def result_from(record: Mapping[str, Any]) -> Result:
    """Of a record that `to_record` has made in this run."""
    return msgspec.convert(record, Result)


def _json(value: Any) -> str:
    # A file name that is not UTF-8 holds lone surrogates, which no transport accepts.
    return json.dumps(value, ensure_ascii=False, default=_items).encode(errors="replace").decode()


def _items(value: Any) -> dict[str, Any]:
    """Of a mapping or a dataclass. msgspec's encoder would leave out a field that was read as its default."""
    if isinstance(value, Mapping):
        return dict(value)
    return {name: getattr(value, name) for name in value.__dataclass_fields__}


def _explained(complaint: str, hint: Any, value: Any) -> str:
    """msgspec names the place, but not the value that is there, nor those that may be."""
    place = "".join(re.findall(r" - at `\$([^`]*)`$", complaint))
    place += "".join(f".{name}" for name in re.findall(r"^Object missing required field `(\w+)`", complaint))
    for name, index in re.findall(r"\.(\w+)|\[(\d+|\.\.\.)\]", place):
        if index == "...":  # Some value of a mapping.
            return f"{place.lstrip('.')}: {complaint.partition(' - at ')[0].lower()}"
        hint = get_type_hints(hint)[name] if name else get_args(hint)[0]
        hint = get_args(hint)[0] if get_origin(hint) is UnionType else hint
        value = value.get(name, ...) if name else value[int(index)]
    kind = get_origin(hint) or hint
    wanted = f"one of {', '.join(one.value for one in kind)}" if issubclass(kind, Enum) else _WORDS.get(kind)
    found = "nothing" if value is ... else reprlib.repr(value)
    return f"{place.lstrip('.')}: expected {wanted or 'an object'}, not {found}"
