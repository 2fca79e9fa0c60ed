"""Splits a command line as a shell would. shlex takes far too long over a large suite's lines."""

import re

from kernward.model.errors import KernwardError

CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"

_NEEDS_CARE = re.compile(f"[\"'\\\\{CURLY_QUOTES}]")
# A backslash before a letter or digit stays, unlike in a shell: it is part of a Windows path or a pattern.
_PIECE = re.compile(
    r"""
    (?P<space>(?:\s|\\\n)++)
    | (?P<plain>(?:[^\s'"\\]|\\\w)++)
    | '(?P<single>[^']*+)'
    | "(?P<double>(?:[^"\\]|\\.)*+)"
    | \\(?P<escaped>.)
    | (?P<stray>.)
    """,
    re.VERBOSE | re.DOTALL,
)
_CURLY_START = re.compile(f"(?:^|=)[{CURLY_QUOTES}]")


def split_words(line: str) -> list[str]:
    if not _NEEDS_CARE.search(line):
        return line.split()
    words: list[list[str]] = [[]]
    for piece in _PIECE.finditer(line):
        kind = str(piece.lastgroup)
        text = piece[kind]
        if kind == "stray":
            raise KernwardError("a backslash at its end" if text == "\\" else "an unbalanced quote")
        if kind == "plain" and _CURLY_START.search(text):
            raise KernwardError("curly quotes; retype them as ' or \"")
        if kind == "space":
            words.append([])
        else:
            words[-1].append(re.sub(r'\\(["\\])', r"\1", text) if kind == "double" else text)
    return ["".join(pieces) for pieces in words if pieces]
