"""A traced program's source or binary and its options, kept as files that a report can name."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from kernward.model.errors import KernwardError
from kernward.model.home import home_folder
from kernward.stores.drafts import drafted
from kernward.tracing.objects import Form, Program

OPTIONS = "options.txt"
_NAMES = {Form.SOURCE: "program.cl", Form.BINARY: "program.bin"}


def saved(program: Program) -> Path:
    """Its file. A linked or opaque program has none, so it is the file of its options."""
    folder = home_folder("trace", "programs", program.digest)
    file = folder / _NAMES.get(program.form, OPTIONS)
    if file.exists():
        return file
    for name, content in program.headers:
        if (header := Path(os.path.normpath(folder / name))).parent.is_relative_to(folder):
            _write(header, content)
    _write(folder / OPTIONS, os.fsencode(f"{program.options}\n"))
    if program.form in _NAMES:
        _write(file, program.content)
    return file


def describe(program: Program) -> str:
    if program.form is Form.LINKED:
        return f"a program linked from {', '.join(str(saved(unit)) for unit in program.units)}"
    return str(saved(program)) if program.form in _NAMES else "a program that is neither source nor a binary"


def build_options(program: Program) -> tuple[str, ...]:
    """The host's, with include folders made absolute. Drivers search the working folder too."""
    try:
        words = shlex.split(program.options)
    except ValueError:
        words = program.options.split()
    return (*_anchored(iter(words), program.folder), *([f"-I{program.folder}"] if program.folder else []))


def _anchored(words: Iterator[str], folder: str) -> Iterator[str]:
    for word in words:
        yield f"-I{Path(folder, word[2:] or next(words, '.'))}" if word.startswith("-I") else word


def _write(file: Path, content: bytes) -> None:
    """Whole or not at all, since other workers may be reading it."""
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with drafted(file) as draft:
            draft.write_bytes(content)
    except OSError as error:
        raise KernwardError(f"cannot save {file}: {error.strerror}") from None
