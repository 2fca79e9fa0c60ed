"""Command lines as people paste them: behind prompts and log prefixes, in quotes, wrapped, as lists."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from kernward.formats.options import split_words
from kernward.importing.found import DRIVER, Block, Found, Invocation, LeftOut, Place, line_of, stem_of
from kernward.importing.logs import DIRECTIONS
from kernward.model.errors import KernwardError

_MAX_LINE = 10_000

SHAPE = re.compile(
    r"(?<![\w-])(?:--(?:input|weights|pads_strides_dilations|batchsize|in_channels|out_channels)[ =]+[0-9]"
    r"|(?:-[nckHWyx] +[0-9]+(?: +|$)){3})"
)
"""What marks a line as a case, whatever its program is called."""

_FLAG = re.compile(r"(?<![^\s\"'`])--?[A-Za-z_!@#$^%~][^\s=]*")
_LIST_ITEM = r"""(?:'[^'\\]*+(?>\\.[^'\\]*+)*+'|"[^"\\]*+(?>\\.[^"\\]*+)*+"|[0-9]++)"""
# A shell's mark, cmd's and PowerShell's.
_CONTINUED = re.compile(r"(?:\\|\s[\^`])$")
_OPEN_LIST = re.compile(rf"\[\s*+(?>{_LIST_ITEM}\s*+,\s*+)*+(?:{_LIST_ITEM}\s*+)?$")
_VALUES = re.compile(r"[0-9][0-9, ]*+(?:--?[A-Za-z].*)?")
_LIST = re.compile(rf"[\[(]\s*+({_LIST_ITEM}(?>\s*+,\s*+{_LIST_ITEM})++)\s*+,?\s*+[\])]")
_QUOTED = r"""'[^']*+'|"(?>[^"\\]|\\.)*+\""""
# They end at a shell's operator, a comment, a remark in parentheses or Markdown's emphasis.
_ARGUMENTS = re.compile(rf"""(?>{_QUOTED}|\\.|(?!\s\#|\s[0-9]>|\*\*|\s\()[^|;&<>`'"])*+""")
_SETTING = re.compile(rf"""(?<![^\s"'`(;:])([A-Z_][A-Za-z0-9_]*+)=((?>{_QUOTED}|\\\s|[^\s"'`])*+)""")
_EXPORT = re.compile(rf"""(?<![^\s$#>;&])(export|unset|set) +("?[A-Z_](?>{_QUOTED}|[^;&#])*+)""")
_DIRECTION = re.compile(rf"Convolution({'|'.join(DIRECTIONS)})")
_CMAKE = re.compile(r"\$<TARGET_FILE:(\w+)>|\$\{MIOPEN_TEST_(?:FLOAT_ARG|FLAGS_ARGS)\}")
_ANOTHER = re.compile(
    r"MIOpen\((?:HIP|OpenCL)\)"
    rf"""|\s(?>[A-Z_]\w*=\S*+\s+)*+(?:[^\s'"]*[/\\])?(?:{DRIVER}|test_conv\dd)(?:\.exe)?:?\s"""
)
_VARIABLE = re.compile(r"\$(?:\{\w+\}|\w+)")
# How C++ joins strings: by an operator, or by setting two side by side.
_JOINS_NEXT = re.compile(r'(?:s|sv)?[\s)}]*+(?:\+|<<(?!\s*+std::endl)|\.append\()|\s*+"\s*+-')
_JOINS_LAST = re.compile(r'(?:[\w)\]"]\s*+\+=?\s*+(?:std::string[({])?|\.append\(|-[^"]*"\s*+)$')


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
                (?P<program>{DRIVER}{after}(?=:?\s+(?:{ours}\s*(?:$|[-$"'`|;])|\w+{flags}|--?\w+\s+[0-9]))
                    | test_(?:immed_)?{ours}{after}(?=\s+(?:--?[a-z]|\$))
                    | test_\w++{after}(?={flags}))
                | (?<![/\\])(?P<command>{ours})(?=\s+--?\w+[\s=]+[0-9$])
            )""",
            re.VERBOSE | re.IGNORECASE,
        )

    def read(self, lines: Sequence[tuple[int, str]]) -> Iterator[Found]:
        for number, line in _joined(lines, self._is_case, self._start.search):
            place = Place(self._file, number)
            try:
                yield from self._read_line(place, line)
            except KernwardError as error:
                yield LeftOut(place, str(error))

    def _is_case(self, line: str) -> bool:
        return bool(self._start.search(line) or SHAPE.search(line))

    def _read_line(self, place: Place, line: str) -> Iterator[Found]:
        if len(line) > _MAX_LINE:
            if self._is_case(line):
                raise KernwardError(f"the line is longer than {_MAX_LINE:,} characters")
            return
        line = _LIST.sub(_list_as_line, _CMAKE.sub(lambda match: match[1] or "", line))
        while self._is_case(line):
            prefix, program, rest = self._cut(line)
            self._export(prefix)
            arguments, line = _arguments(prefix, rest)
            # Processes that share a log run their lines together, and the later flags would win.
            if another := _ANOTHER.search(arguments):
                arguments, line = arguments[: another.start()], f"{arguments[another.start() :]} {line}"
            try:
                yield self._invocation(place, prefix, program, arguments)
            except KernwardError as error:
                yield LeftOut(place, str(error))
        self._export(line)

    def _cut(self, line: str) -> tuple[str, str, str]:
        """What stands before the program, the program, and what follows it."""
        start, shape = self._start.search(line), SHAPE.search(line)
        if not start or (shape and shape.start() < start.start()):
            assert shape
            return _cut_at_flags(line, shape.start())
        before = line[: start.start()]
        if start["command"]:
            return before, DRIVER, line[start.start() :]
        name, rest = start["program"], line[start.end() :].removeprefix(":")
        if name[-1] in "\"'" and name[-1] in before:
            prefix, _, folder = before.rpartition(name[-1])
            return prefix, folder + name[:-1], rest
        folder = re.split(r"""[\s"'`*|(\[=>;&]|[$#](?=[./])""", before)[-1]
        folder = folder if folder.endswith(("/", "\\")) else ""
        return before.removesuffix(folder), ("" if "$" in folder else folder) + name.rstrip("\"'"), rest

    def _export(self, text: str) -> None:
        for command, rest in _EXPORT.findall(text):
            if command == "unset":
                self._exported = {name: v for name, v in self._exported.items() if name not in rest.split()}
            else:
                self._exported |= _settings(rest)

    def _invocation(self, place: Place, prefix: str, program: str, arguments: str) -> Invocation:
        if variable := _VARIABLE.search(arguments) or _VARIABLE.search(prefix.partition("COMMAND ")[2]):
            raise KernwardError(f"the value of {variable[0]} is not known")
        args = _split(arguments)
        # Old logs have no -F.
        named = _DIRECTION.search(prefix)
        if named and stem_of(program) == DRIVER.lower() and {"-F", "--forw"}.isdisjoint(args):
            args += ["-F", str(DIRECTIONS[named[1]])]
        env = self._exported | _settings(_EXPORT.sub("", prefix))
        unknown = [f"{name}={value}" for name, value in env.items() if _VARIABLE.search(value)]
        return Invocation(
            place=place,
            block=self._block,
            program=program,
            args=tuple(args),
            env=tuple((name, value) for name, value in env.items() if not _VARIABLE.search(value)),
            notes=tuple(f"left out, since its value is not known: {setting}" for setting in unknown),
        )


def _cut_at_flags(line: str, shape_at: int) -> tuple[str, str, str]:
    """For a program of any name, or none: the word before the first flag, if it could be a path."""
    at = min(flag.start() if (flag := _FLAG.search(line)) else shape_at, shape_at)
    before = line[:at].rstrip()
    word = re.split(r"[\s\"'`]", before)[-1]
    program = word if re.fullmatch(r"[\w./\\~-]*[A-Za-z][\w.]*+", word[-300:]) else ""
    return before.removesuffix(program), program, line[at:]


def _list_as_line(match: re.Match[str]) -> str:
    items = (item if item.isdigit() else item[1:-1] for item in re.findall(_LIST_ITEM, match[1]))
    words = (item.replace("\\\\", "/").replace("\\", "/") for item in items)
    return f" {line_of(words)} ;"


def _arguments(prefix: str, rest: str) -> tuple[str, str]:
    """A command's arguments, and what follows them on the line."""
    for quote in "\"'":
        if prefix.count(quote) % 2 and quote in rest:
            inside, _, outside = rest.partition(quote)
            if quote == '"' and (
                _JOINS_NEXT.match(outside) or _JOINS_LAST.search(prefix.rpartition(quote)[0])
            ):
                raise KernwardError("the program joins this string to another, whose flags are not known")
            arguments, more = _arguments("", inside)
            return arguments, f"{more} ; {outside}"
    match = _ARGUMENTS.match(rest)
    assert match
    if rest.startswith(("'", '"'), match.end()) and rest[match.end() + 1 :].strip(" ,.)"):
        raise KernwardError("a quote is not closed")
    if match[0].rstrip(" )]").endswith(("...", "\u2026")):
        raise KernwardError("the line is cut short; without its end it would be another case")
    # A sentence's punctuation, or a block's parenthesis.
    return match[0].rstrip(" .,)]"), rest[max(match.end(), 1) :]


def _split(text: str) -> list[str]:
    try:
        return split_words(text)
    except KernwardError as error:
        raise KernwardError(f"the line has {error}") from None


def _settings(text: str) -> dict[str, str]:
    pairs = _SETTING.findall(text)
    return {name: "".join(split_words(value.rstrip(";\\"))) for name, value in pairs}


def _joined(
    lines: Iterable[tuple[int, str]], is_case: Callable[[str], bool], has_program: Callable[[str], object]
) -> Iterator[tuple[int, str]]:
    """Each whole line, with the number of its first part."""
    first, text, previous = 0, "", 0
    for number, line in lines:
        more = re.sub(r"^>+ ", "", line.strip())
        adjoins, previous = number == previous + 1 and len(text) < _MAX_LINE, number
        if adjoins and _CONTINUED.search(text[-2:]):
            text = f"{text[:-1]} {more}".rstrip()
        elif adjoins and (
            (more.startswith(("'", '"', "]")) and _OPEN_LIST.search(text))
            or (text.endswith('"') and _JOINS_NEXT.match(more) and not is_case(more))
            or (text.endswith("+") and more.startswith('"'))
            or (
                _could_follow(text, more)
                and not has_program(more)
                and _completes(text, more, is_case, has_program)
            )
        ):
            text = f"{text} {more}"
        else:
            yield first, _CONTINUED.sub("", text)
            first, text = number, line.rstrip()
    yield first, _CONTINUED.sub("", text)


def _could_follow(text: str, more: str) -> bool:
    """Unmarked wrapping matters: without the rest of its line, a case would quietly get defaults."""
    if flag := _FLAG.match(more):
        return flag[0] not in text.split() and not ("--input" in text and "--input" in more)
    ends_in_flag = bool(_FLAG.fullmatch(text.rpartition(" ")[2]))
    return bool(_VALUES.fullmatch(more)) and (ends_in_flag or "--" in more or "--" in text)


def _completes(
    text: str, more: str, is_case: Callable[[str], bool], has_program: Callable[[str], object]
) -> bool:
    whole = f"{text} {more}"
    return bool(has_program(whole) or (_FLAG.search(text) and is_case(whole)))
