"""Imported entries as the text of one entry file."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernward.importing.found import Block, Env, Invocation, LeftOut
from kernward.model.entries import Stage
from kernward.model.errors import KernwardError
from kernward.suite.document import MAX_BYTES
from kernward.suite.entries import MAX_CASE_LINES
from kernward.suite.keys import MAX_NAME
from kernward.suite.writing import comment_text, entry_text


@dataclass(frozen=True, kw_only=True)
class Imported:
    """An entry, less what its block gives it."""

    block: Block
    table: Mapping[str, Any]
    cases: Sequence[str]
    comments: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Conversion:
    entries: Sequence[Imported]
    left_out: Sequence[LeftOut]
    folded: int
    """Lines that add nothing to the others."""
    comments: Sequence[str] = ()
    """About the whole file."""


def file_text(conversion: Conversion) -> str:
    entries = conversion.entries
    texts = [comment_text(conversion.comments)] if conversion.comments else []
    for entry, name in zip(entries, _unique(entry.block.name for entry in entries), strict=True):
        block = entry.block
        stage = None if block.stage is Stage.REGRESSION else block.stage.value
        head = {"name": name, "stage": stage, "tags": block.tags or None}
        tail = {"check_only": block.switched_off or None, "cases": entry.cases or None}
        texts.append(entry_text({**head, **entry.table, **tail}, entry.comments))
    text = "\n".join(texts)
    if len(text.encode()) > MAX_BYTES or sum(len(entry.cases) or 1 for entry in entries) > MAX_CASE_LINES:
        raise KernwardError("there are too many cases for one entry file; import the input in parts")
    return text


def comments_for(runs: Sequence[Invocation]) -> list[str]:
    """Where an entry comes from, and what its source had that it has not."""
    notes = (note for run in runs for note in (*run.block.notes, *run.notes))
    return [f"from {runs[0].place}", *dict.fromkeys(notes)]


def env_table(env: Env) -> dict[str, str | int] | None:
    return {
        name: int(text) if re.fullmatch("0|[1-9][0-9]{0,8}", text) else text for name, text in env
    } or None


def _unique(names: Iterable[str]) -> Iterator[str]:
    taken: set[str] = set()
    suffixes: dict[str, Iterator[str]] = {}
    for written in names:
        stem = re.sub(r"[^\w.+-]+", "-", written).strip("-")[: MAX_NAME - 10] or "imported"
        more = suffixes.setdefault(stem, itertools.chain([""], (f"-{n}" for n in itertools.count(2))))
        name = next(stem + suffix for suffix in more if stem + suffix not in taken)
        taken.add(name)
        yield name
