"""Where each key and list item of a valid TOML text starts. tomli keeps no positions."""

import re
from collections.abc import Collection, Iterator

import tomli

from kernward.entries.nodes import KeyPath

_TOKEN = re.compile(
    r"""
    \#[^\n]*
    | "{3}(?:[^"\\]++|\\.|"(?!""))*+"{3,5} | '{3}.*?'{3,5}
    | "(?:[^"\\]++|\\.)*+" | '[^']*'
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
