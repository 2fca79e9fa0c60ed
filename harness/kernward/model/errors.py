"""Errors that are the user's to fix. They are shown as a message, never as a traceback."""

import difflib
from collections.abc import Iterable


class KernwardError(Exception):
    """Bad input or a broken set-up. The message names the place and the cause."""


class ProblemError(KernwardError):
    """An operation cannot make a problem of its arguments.

    `word` is the offending word, if there is one; it lets the report point at the right line.
    """

    def __init__(self, message: str, word: str | None = None) -> None:
        super().__init__(message)
        self.word = word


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
