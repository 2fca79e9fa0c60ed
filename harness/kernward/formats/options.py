"""Command lines, and the build options among them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from kernward.model.errors import KernwardError

CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"

_NEEDS_CARE = re.compile(f"[\"'\\\\{CURLY_QUOTES}]")
# A backslash before a letter or digit stays, unlike in a shell: it is part of a Windows path or a pattern.
_PIECE = re.compile(
    r"""
    (?P<space>(?>\s|\\\n)++)
    | (?P<plain>(?>[^\s'"\\]|\\\w)++)
    | '(?P<single>[^']*+)'
    | "(?P<double>(?>[^"\\]|\\.)*+)"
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


_FLAG = re.compile(r"(-D)(.*)|-?(-mcpu|-defsym|-offload-arch|-mcode-object-version)(?:=(.*))?", re.DOTALL)
_FEATURE = re.compile(r"-m(no-)?(wavefrontsize64|cumode|tgsplit|xnack|sram-ecc)")
_ATTRIBUTES = re.compile(r"--?mattr=(.*)")
_TAKE_A_WORD = ("-mllvm", "-Xassembler")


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
    features: tuple[str, ...] = ()
    """Of the processor, as LLVM names them: `+wavefrontsize64`."""
    for_clang: tuple[str, ...] = ()
    """Other options that bear on assembling. Only clang can take them, or refuse them."""


def parse(words: Sequence[str], file: Path) -> Options:
    """A relative `-I` is tried from the file's folder, then from the working one."""
    included, others = split_includes(unwrapped(words))
    given = list(_flags(others))

    def values(*flags: str) -> list[str]:
        return [value for flag, value in given if flag in flags]

    folders = [base / folder for folder in included for base in (file.parent, Path())]
    return Options(
        folders=tuple(dict.fromkeys(folder.absolute() for folder in (file.parent, *folders))),
        defines=tuple(map(_assignment, values("-D"))),
        symbols=tuple(map(_assignment, values("-defsym"))),
        target=["", *values("-mcpu", "-offload-arch")][-1],
        version=["", *values("-mcode-object-version")][-1],
        features=tuple(_features(others)),
        for_clang=tuple(_for_clang(words)),
    )


def _features(words: Sequence[str]) -> list[str]:
    signs = {}
    for word in words:
        if match := _FEATURE.fullmatch(word):
            signs[match[2].replace("-", "")] = "-" if match[1] else "+"
        elif match := _ATTRIBUTES.fullmatch(word):
            signs |= {name: sign for sign, name in re.findall(r"([+-])([\w-]+)", match[1])}
    return [sign + name for name, sign in signs.items()]


def _for_clang(words: Sequence[str]) -> Iterator[str]:
    """Options for a compiler alone, such as `-O3`, are left out: an entry's sources may share them."""
    for previous, word in pairwise(["", *words]):
        if word.startswith("-Wa,"):
            unknown = (part for part in word[4:].split(",") if part.startswith("-") and not _is_read(part))
            yield from (f"-Wa,{part}" for part in unknown)
        elif previous in _TAKE_A_WORD or word in _TAKE_A_WORD or (word[:2] == "-m" and not _is_read(word)):
            yield word


def _is_read(word: str) -> bool:
    return word.startswith("-I") or any(form.fullmatch(word) for form in (_FLAG, _FEATURE, _ATTRIBUTES))


def unwrapped(words: Sequence[str]) -> list[str]:
    """With the options inside each `-Wa,` as words of their own."""
    return [part for word in words for part in (word[4:].split(",") if word.startswith("-Wa,") else [word])]


def split_includes(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The folder of each `-I` as it is written, and the other options."""
    pairs = list(_with_folders(words))
    others = [rest for rest, _ in pairs if rest is not None and rest != "-I"]
    return [folder for _, folder in pairs if folder], others


def anchor_includes(words: Sequence[str], locate: Callable[[str], Path]) -> list[str]:
    """The same words, with the folder of each `-I` replaced by what `locate` makes of it."""
    return [f"{rest or ''}{locate(folder) if folder else ''}" for rest, folder in _with_folders(words)]


def _with_folders(words: Sequence[str]) -> Iterator[tuple[str | None, str]]:
    """Each word, parted into what precedes the include folder that it names and that folder."""
    for previous, word in pairwise(["", *words]):
        if previous == "-I":
            yield None, word
        else:
            yield ("-I", word[2:]) if word.startswith("-I") else (word, "")


def _flags(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    parts = iter(words)
    for part in parts:
        if match := _FLAG.fullmatch(part):
            yield match[1] or match[3], match[2] or match[4] or next(parts, "")


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return name, value if equals else "1"
