"""Joins the lines of a command that was written, or wrapped, over several."""

import re
from collections.abc import Callable, Iterable, Iterator

MAX_LINE = 10_000

FLAG = re.compile(r"(?<![^\s\"'`])--?[A-Za-z_!@#$^%][^\s=]*")
LIST_ITEM = r"""(?:'[^'\\]*+(?:\\.[^'\\]*+)*+'|"[^"\\]*+(?:\\.[^"\\]*+)*+"|[0-9]++)"""

# A shell's mark, cmd's and PowerShell's.
_CONTINUED = re.compile(r"(?:\\|\s[\^`])$")
_OPEN_LIST = re.compile(rf"\[\s*+(?:{LIST_ITEM}\s*+,\s*+)*+(?:{LIST_ITEM}\s*+)?$")
_VALUES = re.compile(r"[0-9][0-9, ]*+(?:--?[A-Za-z].*)?")


def joined(
    lines: Iterable[tuple[int, str]], is_case: Callable[[str], bool], has_program: Callable[[str], object]
) -> Iterator[tuple[int, str]]:
    """Each whole line, with the number of its first part."""
    first, text, previous = 0, "", 0
    for number, line in lines:
        more = re.sub(r"^>+ ", "", line.strip())
        adjoins, previous = number == previous + 1 and len(text) < MAX_LINE, number
        if adjoins and _CONTINUED.search(text[-2:]):
            text = f"{text[:-1]} {more}".rstrip()
        elif adjoins and (
            (more.startswith(("'", '"', "]")) and _OPEN_LIST.search(text))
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
    if flag := FLAG.match(more):
        return flag[0] not in text.split() and not ("--input" in text and "--input" in more)
    ends_in_flag = bool(FLAG.fullmatch(text.rpartition(" ")[2]))
    return bool(_VALUES.fullmatch(more)) and (ends_in_flag or "--" in more or "--" in text)


def _completes(
    text: str, more: str, is_case: Callable[[str], bool], has_program: Callable[[str], object]
) -> bool:
    whole = f"{text} {more}"
    return bool(has_program(whole) or (FLAG.search(text) and is_case(whole)))
