"""Command lines as people paste them: behind prompts and log prefixes, in quotes, over several lines."""

import ast
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from kernward.entries.words import split_words
from kernward.importing.convolutions import DIRECTIONS
from kernward.importing.found import ASSIGNMENT, DRIVER, Block, Found, Invocation, LeftOut, Place, stem_of
from kernward.model.errors import KernwardError

MAX_LINE = 10_000

SHAPE = re.compile(
    r"(?<![\w-])(?:--(?:input|weights|pads_strides_dilations|batchsize|in_channels|out_channels)[ =]+[0-9]"
    r"|(?:-[nckHWyx] +[0-9]+(?: +|$)){3})"
)
"""What marks a line as a case, whatever its program is called."""

_FLAG = re.compile(r"(?<![^\s\"'`])--?[A-Za-z_!@#$^%][^\s=]*")
_ITEM = r"""(?:'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+"|[0-9]++)"""
_LIST = re.compile(rf"[\[(]\s*+({_ITEM}(?:\s*+,\s*+{_ITEM})++)\s*+,?\s*+[\])]")
_OPEN_LIST = re.compile(rf"\[\s*+(?:{_ITEM}\s*+,\s*+)*+(?:{_ITEM}\s*+)?$")
_CONTINUED = re.compile(r"(?:\\|\s[\^`])\s*$")
_QUOTED = r"""'[^']*+'|"(?:[^"\\]|\\.)*+\""""
_ARGUMENTS = re.compile(rf"""(?:{_QUOTED}|\\.|-\#|(?!\s\#|\s[0-9]>|\*\*|\s\()[^|;&<>`'"])*+""")
_SETTING = re.compile(rf"""(?<![^\s"'`(;])[A-Z_][A-Za-z0-9_]*+=(?:{_QUOTED}|[^\s"'`]|\\\s)*+""")
_EXPORT = re.compile(r"(?:^|[\s$#>;])(export|unset)\s+(?=[A-Z_])")
_DIRECTION = re.compile(rf"Convolution({'|'.join(DIRECTIONS)})")
_CMAKE = re.compile(r"\$<TARGET_FILE:(\w+)>|\$\{MIOPEN_TEST_(?:FLOAT_ARG|FLAGS_ARGS)\}")
_VARIABLE = re.compile(r"\$\{?\w+\}?")


class LineReader:
    """`_exported` holds the variables of the `export` lines so far."""

    def __init__(self, file: str, block: Block, operations: Iterable[str]) -> None:
        self._file, self._block = file, block
        self._exported: dict[str, str] = {}
        ours = "(?:" + "|".join(map(re.escape, ("conv", *operations))) + r")\w*+"
        after = r"""(?:\.exe)?["']?"""
        # Prose mentions programs too, so one that no operation stands for needs two flags to be a case.
        flags = r"\s+--?[a-z]\S*\s+(?:[^\s-]\S*\s+){0,6}--?[a-z]"
        self._start = re.compile(
            rf"""(?<![\w.-])(?:
                (?P<program>{DRIVER}{after}(?=:?\s+(?:{ours}\s*(?:$|[-"'`|;])|\w+{flags}|--?\w+\s+[0-9]))
                    | test_(?:immed_)?{ours}{after}(?=\s+-)
                    | test_\w++{after}(?={flags}))
                | (?<![/\\])(?P<command>{ours})(?=\s+--?\w+[\s=]+[0-9])
            )""",
            re.VERBOSE | re.IGNORECASE,
        )

    def read(self, lines: Sequence[tuple[int, str]]) -> Iterator[Found]:
        for number, line in self._joined(lines):
            place = Place(self._file, number)
            try:
                yield from self._read_line(place, line)
            except KernwardError as error:
                yield LeftOut(place, str(error))

    def _is_case(self, line: str) -> bool:
        return bool(self._start.search(line) or SHAPE.search(line))

    def _joined(self, lines: Sequence[tuple[int, str]]) -> Iterator[tuple[int, str]]:
        first, text, previous = 0, "", 0
        for number, line in lines:
            adjoins, previous = number == previous + 1 and len(text) < MAX_LINE, number
            more = re.sub(r"^\s*>+\s", " ", line)
            if adjoins and (mark := _CONTINUED.search(text[-200:])):
                text = text.removesuffix(mark[0]) + " " + more
            elif adjoins and line.strip() and (self._continues_list(text, line) or self._wraps(text, more)):
                text += " " + more
            else:
                yield first, text
                first, text = number, line
        yield first, text

    def _continues_list(self, text: str, line: str) -> bool:
        return line.lstrip()[0] in "'\"]" and bool(_OPEN_LIST.search(text))

    def _wraps(self, text: str, line: str) -> bool:
        """Whether a line is the rest of the one before. Without it, a case would quietly get defaults."""
        start = line.split()[:1]
        if not start or not (_FLAG.fullmatch(start[0].partition("=")[0]) or re.match(r"[0-9]+,?$", start[0])):
            return False
        words = text.split()
        if start[0][0].isdigit():
            is_rest = re.fullmatch(r"[0-9,\s]+(?:-.*)?", line.strip()) and not self._start.search(line)
            return bool(
                is_rest and (_FLAG.search(line) or words[-1:] != [] and _FLAG.fullmatch(words[-1]))
            ) and (self._is_case(text))
        shapes = {match.split()[0] for match in SHAPE.findall(line)}
        is_new = start[0] in words or not shapes.isdisjoint(words) or self._start.search(line)
        return (
            not is_new
            and self._is_case(f"{text} {line}")
            and bool(self._start.search(f"{text} {line}") or _FLAG.search(text))
        )

    def _read_line(self, place: Place, line: str) -> Iterator[Found]:
        if len(line) > MAX_LINE:
            if self._is_case(line):
                raise KernwardError(f"the line is longer than {MAX_LINE:,} characters")
            return
        line = _LIST.sub(_list_as_line, _CMAKE.sub(lambda match: match[1] or "", _CONTINUED.sub("", line)))
        while self._is_case(line):
            prefix, program, rest = self._cut(line)
            self._export(prefix)
            arguments, line = _arguments(prefix, rest)
            yield self._invocation(place, prefix, program, arguments)
        self._export(line)

    def _cut(self, line: str) -> tuple[str, str, str]:
        """What stands before the program, the program, and what follows it."""
        start = self._start.search(line)
        if start and start["command"]:
            return line[: start.start()], DRIVER, line[start.start() :]
        if start:
            name, before, rest = (
                start["program"],
                line[: start.start()],
                line[start.end() :].removeprefix(":"),
            )
            if name[-1] in "\"'" and name[-1] in before:
                prefix, _, folder = before.rpartition(name[-1])
                return prefix, folder + name[:-1], rest
            folder = re.split(r"""[\s"'`*|(\[=>]|[$#](?=[./])""", before)[-1]
            folder = folder if folder.endswith(("/", "\\")) else ""
            return before.removesuffix(folder), folder + name.rstrip("\"'"), rest
        flag = _FLAG.search(line) or SHAPE.search(line)
        assert flag
        before = line[: flag.start()].rstrip()
        named = re.search(r"(?<![^\s\"'`])[\w./\\~-]*\w$", before)
        return (
            (before[: named.start()], named[0], line[flag.start() :])
            if named
            else (before, "", line[flag.start() :])
        )

    def _export(self, text: str) -> None:
        for statement in text.split(";" if '"' not in text and "'" not in text else "\n"):
            if export := _EXPORT.search(statement):
                rest = statement[export.end() :]
                if export[1] == "export":
                    self._exported |= _settings(rest)
                else:
                    self._exported = {
                        name: v for name, v in self._exported.items() if name not in rest.split()
                    }

    def _invocation(self, place: Place, prefix: str, program: str, arguments: str) -> Invocation:
        args = _split(arguments)
        if variable := next((word for word in args if _VARIABLE.search(word)), None) or next(
            (
                word
                for word in prefix.split()[-3:]
                if re.fullmatch(r"\$\{\w+\}", word) and "COMMAND" in prefix
            ),
            None,
        ):
            raise KernwardError(f"the value of {variable} is not known")
        # Old logs have no -F.
        named = _DIRECTION.search(prefix)
        if named and stem_of(program) == DRIVER.lower() and {"-F", "--forw"}.isdisjoint(args):
            args += ["-F", str(DIRECTIONS[named[1]])]
        env = self._exported | _settings(prefix)
        return Invocation(
            place=place, block=self._block, program=program, args=tuple(args), env=tuple(env.items())
        )


def _list_as_line(match: re.Match[str]) -> str:
    try:
        items = ast.literal_eval(f"[{match[1].replace(chr(92) * 2, '/').replace(chr(92), '/')}]")
    except (ValueError, SyntaxError):
        return match[0]
    words = (
        word if re.fullmatch(r"[^\s'\"|;&<>`]+", word) else shlex.quote(word) for word in map(str, items)
    )
    return f" {' '.join(words)} ;"


def _arguments(prefix: str, rest: str) -> tuple[str, str]:
    """A command's arguments, and what follows them on the line."""
    for quote in "\"'":
        if prefix.count(quote) % 2 and quote in rest:
            inside, _, outside = rest.partition(quote)
            arguments, more = _arguments("", inside)
            return arguments, f"{more} ; {outside}"
    match = _ARGUMENTS.match(rest)
    assert match
    if rest[match.end() : match.end() + 1] in ("'", '"') and rest[match.end() + 1 :].strip(" ,.)"):
        raise KernwardError("a quote is not closed")
    return re.sub(r"(?<=\w)[.,)\]]+\s*$", "", match[0]), rest[max(match.end(), 1) :]


def _split(text: str) -> list[str]:
    try:
        return split_words(text)
    except KernwardError as error:
        raise KernwardError(f"the line has {error}") from None


def _settings(text: str) -> dict[str, str]:
    words = (_split(written.removesuffix(";"))[0] for written in _SETTING.findall(text))
    return {match[1]: match[2] for word in words if (match := ASSIGNMENT.fullmatch(word))}
