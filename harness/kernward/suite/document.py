"""A TOML file, however it was saved, and errors that point at its lines."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import tomli

from kernward.formats import text as content
from kernward.formats.errors import printable
from kernward.formats.options import CURLY_QUOTES
from kernward.model.errors import KernwardError
from kernward.suite.nodes import KeyPath, Node, NodeError

FORMAT_VERSION = 1
MAX_BYTES = 16 * 2**20
MAX_DEPTH = 32
MAX_REPORTED = 50

_TOKEN = re.compile(
    r"""
    \#[^\n]*
    | "{3}(?>[^"\\]++|\\.|"(?!""))*+"{3,5} | '{3}.*?'{3,5}
    | "(?>[^"\\]++|\\.)*+" | '[^']*'
    | [\[\]{},=]
    | [^\s\[\]{},=\#"']+(?:[ ][0-9]{2}:[0-9:.Zz+-]+)?
    """,
    re.VERBOSE | re.DOTALL,
)


def offsets(text: str, paths: Collection[KeyPath]) -> dict[KeyPath, int]:
    """The offset of each path. For one that the text lacks, that of the nearest table round it."""
    wanted = {path[:length] for path in paths for length in range(1, len(path) + 1)}
    found: dict[KeyPath, int] = {(): 0}
    for path, offset in _Scanner(text).document():
        if path in wanted:
            found.setdefault(path, offset)
            if len(found) > len(wanted):
                break
    return {
        path: next(found[path[:end]] for end in range(len(path), -1, -1) if path[:end] in found)
        for path in paths
    }


class _Scanner:
    """`token` is the current token, empty at the end, and `start` its offset."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = (match for match in _TOKEN.finditer(text) if match[0][0] != "#")
        self.advance()

    def advance(self) -> None:
        match = next(self.tokens, None)
        self.token: str = match[0] if match else ""
        self.start: int = match.start() if match else len(self.text)

    def document(self) -> Iterator[tuple[KeyPath, int]]:
        table: KeyPath = ()
        last_of_array: dict[KeyPath, int] = {}
        while self.token:
            if self.token != "[":
                yield from self.pair(table)
                continue
            start, is_array = self.start, self.text.startswith("[[", self.start)
            self.skip("[")
            keys, table = self.keys("]"), ()
            self.skip("]")
            for depth, key in enumerate(keys, 1):
                table += (key,)
                yield table, start
                if is_array and depth == len(keys):
                    last_of_array[table] = last_of_array.get(table, -1) + 1
                if table in last_of_array:
                    table += (last_of_array[table],)
                    yield table, start

    def skip(self, token: str) -> None:
        while self.token == token:
            self.advance()

    def keys(self, end: str) -> list[str]:
        """The parts of a dotted key."""
        start = self.start
        while self.token not in (end, ""):
            self.advance()
        written = self.text[start : self.start].strip()
        if re.fullmatch(r"[\w.-]+", written):
            return written.split(".")
        keys, nested = [], tomli.loads(f"{written} = 0")
        while nested:
            ((key, nested),) = nested.items()
            keys.append(key)
        return keys

    def pair(self, path: KeyPath) -> Iterator[tuple[KeyPath, int]]:
        start = self.start
        for key in self.keys("="):
            path += (key,)
            yield path, start
        self.advance()
        yield from self.value(path)

    def value(self, path: KeyPath) -> Iterator[tuple[KeyPath, int]]:
        opening, position = self.token, 0
        self.advance()
        if opening not in ("[", "{"):
            return
        while self.token not in ("]", "}", ""):
            if opening == "{":
                yield from self.pair(path)
            else:
                yield (*path, position), self.start
                yield from self.value((*path, position))
                position += 1
            self.skip(",")
        self.advance()


_TOO_DEEP = f"lists and tables nest more than {MAX_DEPTH} deep"
_TOO_LONG = "a number has hundreds of digits"
_ENTRY_HEADER = re.compile(r"^[ \t]*\[\[[ \t]*entry[ \t]*\]\]", re.MULTILINE)
_ENTRY_NAME = re.compile(r"""\n[ \t]*(?:\[|name[ \t]*=[ \t]*["']([^"'\n]+)["'])""")
_SYNTAX_HINTS = (
    (f'^[^"\'#]*[{CURLY_QUOTES}]|^[^"]*"[^"]*[{CURLY_QUOTES}][^"]*$', 'retype the curly quotes as "'),
    (r"^\s*\[\s*entry\s*\]", "write [[entry]], with two brackets"),
    ("^```", "remove the Markdown fence"),
    (r"^(<{7}|={7}|>{7})", "this is a merge conflict"),
    (r'^[^"\'#]*+"[^"]*+(?>"[^"]*+"[^"]*+)*+$', "a quote is not closed"),
    (r'"[^"]*\\[^"\\]', "in double quotes a backslash is written twice; or use single quotes"),
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true and false in lower case"),
    (r"=\s*(?!true|false|inf|nan)[A-Za-z./-][^\"'\d]", "put text in quotes"),
    ("\xa0", "the line has a no-break space; retype it"),
)


@dataclass(frozen=True)
class Document:
    path: Path
    text: str
    root: Node

    def entry_lines(self, count: int) -> list[int]:
        """The line of each `[[entry]]`, without scanning the whole text where the headers are plain."""
        starts = [match.start() for match in _ENTRY_HEADER.finditer(self.text)]
        if len(starts) != count:
            starts = list(offsets(self.text, [("entry", position) for position in range(count)]).values())
        return list(map(content.Lines(self.text).at, starts))

    def failure(self, errors: Sequence[NodeError]) -> KernwardError:
        """One error that lists them all, a line each, in the order of the file."""
        shown = errors[:MAX_REPORTED]
        starts = offsets(self.text, [error.path for error in shown])
        lines = [
            f"{self.path}:{self._line(starts[error.path], error.word)}: {self._owner(error.path)}{error}"
            for error in sorted(shown, key=lambda error: starts[error.path])
        ]
        if len(errors) > len(shown):
            lines.append(f"{self.path}: stopped after {MAX_REPORTED} errors")
        return KernwardError("\n".join(map(printable, lines)))

    def _line(self, start: int, word: str | None) -> int:
        long_string = re.compile(r"[^\n\"']*(\"{3}|'{3})(.*?)\1", re.DOTALL).match(self.text, start)
        if word and long_string and word in long_string[2]:
            start = self.text.index(word, long_string.start(2))
        return self.text.count("\n", 0, start) + 1

    def _owner(self, path: KeyPath) -> str:
        match path:
            case ("defaults", _, *_):
                return "[defaults]: "
            case ("entry", int(position), *_):
                table = self.root.value["entry"][position]
                name = table.get("name") if isinstance(table, dict) else None
                return f"entry {name[:200]!r}: " if isinstance(name, str) else f"entry {position + 1}: "
        return ""


def read_document(path: Path) -> Document:
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110 (Path's raises for a name that is too long)
        raise KernwardError(f"{path}: is not a file")
    text = content.decode_exactly(content.read_input(str(path), MAX_BYTES), str(path))
    try:
        values = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        raise KernwardError(f"{path}:{_syntax_message(text, error)}") from None
    except RecursionError:
        raise KernwardError(f"{path}: {_TOO_DEEP}") from None
    except ValueError:
        raise KernwardError(f"{path}: {_TOO_LONG}") from None
    if excess := _excess(values):
        raise KernwardError(f"{path}: {excess}")
    if (version := values.pop("version", FORMAT_VERSION)) not in (FORMAT_VERSION, str(FORMAT_VERSION)):
        raise KernwardError(f"{path}: it is of version {version!r}; this Kernward reads {FORMAT_VERSION}")
    return Document(path, text, Node(values))


def _excess(values: object) -> str | None:
    level = [values]
    for _ in range(MAX_DEPTH + 1):
        if any(type(value) is int and value.bit_length() > 1000 for value in level):
            return _TOO_LONG
        level = [
            item
            for value in level
            if isinstance(value, dict | list)
            for item in (value.values() if isinstance(value, dict) else value)
        ]
    return _TOO_DEEP if level else None


def _syntax_message(text: str, error: tomli.TOMLDecodeError) -> str:
    if error.msg == 'Expected "\'"':
        # tomli looked for the closing quote as far as the end of the file.
        error = tomli.TOMLDecodeError("a quote is not closed", text, text.rindex("'"))
    line = text[error.pos - error.colno + 1 :][:1000].partition("\n")[0]
    hint = next((hint for pattern, hint in _SYNTAX_HINTS if re.search(pattern, line)), "")
    if "overwrite" in error.msg and not hint:
        hint = "this key or table is already set"
    elif error.msg == "Unclosed array" and not hint:
        hint = "a comma or a ] is missing before this"
    headers = list(_ENTRY_HEADER.finditer(text, 0, error.pos))
    name = _ENTRY_NAME.search(text, headers[-1].end()) if headers else None
    owner = f"entry {name[1]!r}: " if name and name[1] else ""
    quoted = f"\n    {printable(line.strip()[:200])}" if line.strip() else ""
    cause = f"{error.msg} (column {error.colno}){hint and '; '}{hint}"
    return f"{error.lineno}: {owner}not valid TOML: {cause}{quoted}"
