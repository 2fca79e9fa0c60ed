"""A result as plain dictionaries and lists, the form in which it travels between processes."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

from kernward.model.findings import Code, Finding, HeatMap, Table
from kernward.model.results import Outcome, Result


def to_record(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        # A file name that is not UTF-8 holds lone surrogates, which no transport accepts.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, tuple | list):
        return [to_record(item) for item in value]
    if isinstance(value, Mapping):
        return {key: to_record(item) for key, item in value.items()}
    if is_dataclass(value):
        return {field.name: to_record(getattr(value, field.name)) for field in fields(value)}
    return value


def result_from(record: Mapping[str, Any]) -> Result:
    typed = {
        "outcome": Outcome(record["outcome"]),
        "findings": tuple(map(_finding_from, record.get("findings", ()))),
        "notes": tuple(record.get("notes", ())),
    }
    return Result(**{**record, **typed})


def _finding_from(record: Mapping[str, Any]) -> Finding:
    typed: dict[str, Any] = {"code": Code(record["code"])}
    if table := record.get("table"):
        typed["table"] = Table(columns=tuple(table["columns"]), rows=tuple(map(tuple, table["rows"])))
    if heat_map := record.get("heat_map"):
        typed["heat_map"] = HeatMap(**{**heat_map, "cells": tuple(map(tuple, heat_map["cells"]))})
    return Finding(**{**record, **typed})
