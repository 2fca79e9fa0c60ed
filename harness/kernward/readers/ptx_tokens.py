"""PTX as a stream of tokens."""

import re
from pathlib import Path

from kernward.readers import content, limits
from kernward.readers.errors import PastLimit, ReadError

NAME = re.compile(r"[A-Za-z_$%][\w$]*", re.ASCII)

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*+"?|/\*(?s:.*?)(?:\*/|\Z)|//[^\n]*')
# A dot starts a new token, so `.param.u64` is two.
_TOKEN = re.compile(r"\s*+(\.?[\w$%]+|\S|\Z)", re.ASCII)
_BRACE = re.compile(r"[{}]")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|(0[0-7]{0,22})|[1-9][0-9]{0,19})U?")


def without_comments(text: str) -> str:
    """With comments and the content of strings gone, and every line still at its number."""
    return _STRING_OR_COMMENT.sub(lambda found: " " + "\n" * found[0].count("\n"), text)


class Tokens:
    """`next` is the token to come, and empty at the end of the text."""

    def __init__(self, text: str, file: Path) -> None:
        self.file = file
        self.code = without_comments(text)
        self._lines = content.Lines(self.code)
        self.seek(0)

    def seek(self, position: int) -> None:
        match = _TOKEN.match(self.code, position)
        assert match, "the pattern matches anywhere"
        self.next: str = match[1]
        self.position, self._end = match.span(1)

    @property
    def line(self) -> int:
        return self._lines.at(self.position if self.next else len(self.code.rstrip()))

    def take(self) -> str:
        token = self.next
        self.seek(self._end)
        return token

    def skip(self, token: str) -> bool:
        return self.next == token and bool(self.take())

    def unexpected(self, wanted: str) -> ReadError:
        found = repr(self.next[:40]) if self.next else "the end of the file; is it cut short?"
        return ReadError(self.file, f"expected {wanted}, found {found}", self.line)

    def expect(self, token: str) -> None:
        if not self.skip(token):
            raise self.unexpected(repr(token))

    def name(self, what: str) -> str:
        if not NAME.fullmatch(self.next):
            raise self.unexpected(what)
        return self.take()

    def integer(self) -> int:
        match = _INTEGER.fullmatch(self.next)
        if not match:
            raise self.unexpected("a whole number")
        self.take()
        return int(match[1], 8 if match[2] else 0)

    def block(self) -> tuple[int, int]:
        """Pass over the braces that open here, and give the extent of the text that they hold."""
        start = self.position
        depth = 0
        for brace in _BRACE.finditer(self.code, start):
            depth += 1 if brace[0] == "{" else -1
            if depth > limits.NESTING:
                raise PastLimit(self.file, f"braces nest deeper than {limits.NESTING}", self.line)
            if depth == 0:
                self.seek(brace.end())
                return start, brace.start()
        raise ReadError(self.file, "this '{' is never closed; is the file cut short?", self.line)
