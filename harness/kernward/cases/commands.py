"""The cases of a command entry: one for each distinct line."""

import hashlib
import re
from collections import Counter

from kernward.entries.loading import Draft
from kernward.model.cases import Case

_MAX_LABEL = 100


def command_cases(draft: Draft) -> list[Case]:
    entry = draft.entry
    shared = tuple(draft.table["args"].words()) if "args" in draft.table else ()
    labels = {words: _label(words) for words in (tuple(line.words()) for line in draft.lines())}
    counts = Counter(labels.values())
    return [
        Case(
            name=f"{entry.name}[{_unique(label, words, counts[label])}]" if words else entry.name,
            entry=entry,
            words=shared + words,
            requires=(entry.requires,),
        )
        for words, label in labels.items()
    ]


def _label(words: tuple[str, ...]) -> str:
    return re.sub(r"[^A-Za-z0-9_.+]+", "_", " ".join(words)).strip("_")


def _unique(label: str, words: tuple[str, ...], sharers: int) -> str:
    """Every line that shares a label gets a digest, so that no id depends on the order of the lines."""
    if sharers == 1 and 0 < len(label) <= _MAX_LABEL:
        return label
    digest = hashlib.sha256("\0".join(words).encode()).hexdigest()[:12]
    return f"{label[: _MAX_LABEL - len(digest) - 1]}-{digest}".lstrip("-")
