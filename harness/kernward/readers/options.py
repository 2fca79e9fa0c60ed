"""The build options that matter to assembly."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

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
