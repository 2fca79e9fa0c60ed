"""Command lines, and the build options among them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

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


_FLAG = re.compile(r"(-I|-D)(.*)|-?(-mcpu|-defsym|-offload-arch|-mcode-object-version)(?:=(.*))?", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Options:
    folders: tuple[Path, ...]
    """Where includes are looked for, in order."""
    defines: tuple[tuple[str, str], ...]
    symbols: tuple[tuple[str, str], ...]
    target: str
    """A processor with its features, as in `gfx90a:xnack-`."""
    version: str
    """Of the code object."""


def parse(words: Sequence[str], file: Path) -> Options:
    """A relative `-I` is tried from the file's folder, then from the working one."""
    given = list(_flags(words))

    def values(*flags: str) -> list[str]:
        return [value for flag, value in given if flag in flags]

    folders = [base / folder for folder in values("-I") for base in (file.parent, Path())]
    return Options(
        folders=tuple(dict.fromkeys(folder.absolute() for folder in (file.parent, *folders))),
        defines=tuple(map(_assignment, values("-D"))),
        symbols=tuple(map(_assignment, values("-defsym"))),
        target=["", *values("-mcpu", "-offload-arch")][-1],
        version=["", *values("-mcode-object-version")][-1],
    )


def _flags(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    parts = (part for word in words for part in (word[4:].split(",") if word.startswith("-Wa,") else [word]))
    for part in parts:
        if match := _FLAG.fullmatch(part):
            yield match[1] or match[3], match[2] or match[4] or next(parts, "")


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return name, value if equals else "1"
