"""An input, however it was saved and whatever mix of CMake, command lines, logs and keys it holds."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from kernward.formats.text import decode_exactly, read_input
from kernward.importing import cmake_syntax, cmake_tests
from kernward.importing.cmake_project import LISTS, TESTFILE, TESTFILE_HEAD, Tree
from kernward.importing.found import Block, Found, Place
from kernward.importing.logs import read_calls, read_keys
from kernward.importing.pasted import LineReader
from kernward.model.errors import KernwardError

MAX_BYTES = 256 * 2**20
STDIN = "<stdin>"

_PLAIN = str.maketrans(
    {
        **dict.fromkeys("\t\f\v\xa0\u2002\u2003\u2007\u2009\u200a\u202f\u3000", " "),
        **dict.fromkeys("\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff", ""),
        **dict.fromkeys("\u2018\u2019\u201a", "'"),
        **dict.fromkeys("\u201c\u201d\u201e", '"'),
        **dict.fromkeys("\u2010\u2011\u2212", "-"),
    }
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Word processors make a long dash of one hyphen or of two. What follows it tells which.
_LONG_DASH = re.compile("(?<!\\S)(?P<long>-?[\u2013\u2014]-?(?=[A-Za-z][\\w-]))|[\u2013\u2014]")


def read_text(path: str) -> str:
    """`-` is the standard input."""
    name = STDIN if path == "-" else path
    data = read_input(name, MAX_BYTES, sys.stdin.buffer if path == "-" else None)
    if data.startswith(b"SQLite format"):
        raise KernwardError(
            f"{name}: is an SQLite database; only the text form of a database can be imported"
        )
    if data.startswith(b"\x7fELF"):
        raise KernwardError(f"{name}: is a program, not a text file")
    return decode_exactly(data, name)


def find_cases(text: str, file: str, operations: Iterable[str], *, on_disk: bool = False) -> list[Found]:
    """Everything in a text that looks like a case, in the order of its lines.

    With `on_disk`, `file` is the text's path, and the files that CMake would bring in are read too.
    """
    is_generated = Path(file).name == TESTFILE or text.startswith(TESTFILE_HEAD)
    # No word processor has touched these, and a pattern may mean its tab or its dash.
    if not is_generated and Path(file).name != LISTS:
        text = _COLOUR.sub("", text).translate(_PLAIN)
        text = _LONG_DASH.sub(lambda dash: "--" if dash["long"] else "-", text)
    found: list[Found] = []
    if cmake_tests.MARK.search(text):
        script = cmake_syntax.parse(text, file)
        tree = Tree(file=file, read=read_text if on_disk else None, is_generated=is_generated)
        found += cmake_tests.read_tests(script, tree)
        lines = script.other_lines
    else:
        lines = list(enumerate(text.split("\n"), 1))
    if text.startswith("#!"):  # Anywhere but in a script, a # may be root's prompt.
        lines = [(number, line) for number, line in lines if not line.lstrip().startswith("#")]
    block = Block(name="imported" if file == STDIN else Path(file).name.partition(".")[0])
    found += LineReader(file, block, operations).read(lines)
    logged = {number for number, line in lines if "Command [" in line}
    found += read_calls(lines, file, block, logged & {one.place.line for one in found})
    for number, line in lines:
        found += read_keys(line, Place(file, number), block)
    return sorted(dict.fromkeys(found), key=lambda one: (one.place.file != file, one.place))
