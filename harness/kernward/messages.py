"""The phrases that messages share: counts, sizes, and suggestions for a misspelt name."""

import difflib
from collections.abc import Iterable


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def in_units(size: float) -> str:
    """A number of bytes as people read it."""
    for unit in ("B", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} TiB"


def nearest(name: str, known: Iterable[str], count: int = 1) -> list[str]:
    """The known names most like `name`, ignoring letter case."""
    spelled = {candidate.lower(): candidate for candidate in known}
    return [spelled[match] for match in difflib.get_close_matches(name[:200].lower(), spelled, count)]


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not one of `known`: a suggestion, or else the choices."""
    choices = sorted(known)
    if close := nearest(name, choices):
        return f"unknown {what} {name!r}; did you mean {close[0]!r}?"
    return f"unknown {what} {name!r}; the choices are {', '.join(choices) or 'none'}"
