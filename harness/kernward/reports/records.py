"""The model's dataclasses as plain dictionaries and lists, the form in which they travel and are stored."""

import functools
import reprlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from enum import Enum
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from kernward.model.results import Result

T = TypeVar("T")
_Reader = Callable[[Any], Any]
_WORDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class RecordError(ValueError):
    """A record does not have the shape of its dataclass. `place` leads from the top to the bad value."""

    def __init__(self, wanted: str, value: Any) -> None:
        super().__init__(f"expected {wanted}, not {'nothing' if value is MISSING else reprlib.repr(value)}")
        self.place = ""

    def within(self, step: str) -> "RecordError":
        self.place = step + self.place
        return self


def to_record(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        # A file name that is not UTF-8 holds lone surrogates, which no transport accepts.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, tuple | list):
        return [to_record(item) for item in value]
    if is_dataclass(value):
        return {field.name: to_record(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: to_record(item) for key, item in value.items()}
    return value


def from_record(kind: type[T], record: Any) -> T:
    """Raises RecordError. A missing key takes its default and an unknown one is ignored."""
    value: T = _reader(kind)(record)  # type: ignore[arg-type]
    return value


def result_from(record: Mapping[str, Any]) -> Result:
    return from_record(Result, record)


@functools.cache
def _reader(hint: Any) -> _Reader:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is UnionType:
        present = _reader(parts[0])
        return lambda value: None if value is None else present(value)
    if origin is tuple:
        return functools.partial(_read_tuple, _reader(parts[0]))
    if origin is Mapping:
        return functools.partial(_read_mapping, _reader(parts[1]))
    if is_dataclass(hint):
        return _dataclass_reader(hint)
    return functools.partial(_read_enum if issubclass(hint, Enum) else _read_plain, hint)


def _dataclass_reader(kind: Any) -> _Reader:
    readers = {name: _reader(hint) for name, hint in get_type_hints(kind).items()}
    required = {one.name for one in fields(kind) if one.default is one.default_factory is MISSING}

    def read(record: Any) -> Any:
        if not isinstance(record, dict):
            raise RecordError("an object", record)
        values = {}
        for name, reader in readers.items():
            if name in record or name in required:
                try:
                    values[name] = reader(record.get(name, MISSING))
                except RecordError as error:
                    raise error.within(f".{name}") from None
        return kind(**values)

    return read


def _read_tuple(reader: _Reader, value: Any) -> tuple[Any, ...]:
    if not isinstance(value, list | tuple):
        raise RecordError("a list", value)
    items: list[Any] = []
    try:
        for item in value:
            items.append(reader(item))
    except RecordError as error:
        raise error.within(f"[{len(items)}]") from None
    return tuple(items)


def _read_mapping(reader: _Reader, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise RecordError("an object", value)
    return {key: reader(item) for key, item in value.items()}


def _read_enum(kind: type[Enum], value: Any) -> Enum:
    try:
        return kind(value)
    except ValueError:
        raise RecordError(f"one of {', '.join(member.value for member in kind)}", value) from None


def _read_plain(kind: type, value: Any) -> Any:
    if type(value) is kind is str:
        return to_record(value) if not value.isascii() else value
    if kind is float and type(value) in (int, float):
        if abs(value) <= sys.float_info.max:  # False for NaN too.
            return value
    elif type(value) is kind:
        return value
    raise RecordError(_WORDS[kind], value)
