"""CMake's regular expressions, in Python's dialect."""

import re

from kernward.model.errors import KernwardError

# CTest searches the whole output as one string, to which it adds a last line end if there is none. So `^` and
# `$` mean the ends of the output, and `.` crosses lines. Its dialect has no `\d`, `{2}` or `(?`, and a
# backslash between brackets is an ordinary character.
_MAX_GROUPS = 9
_TOKEN = re.compile(r"(?P<atom>\[\^?+\]?+[^\]]*+\]|\\.|.)(?P<repeat>[*+?]?)", re.DOTALL)
_SPECIAL = frozenset("\\.^$*+?()[]{}|")
_ADDED_LINE_END = r"(?<=[^\n])\Z"

_Token = tuple[str, str]
"""An atom, and the `*`, `+` or `?` after it."""


def python_pattern(written: str, most_groups: int = _MAX_GROUPS) -> str:
    """As `fail_on` takes it. Raises KernwardError for what CTest would refuse, or match byte by byte."""
    tokens = [(match["atom"], match["repeat"]) for match in _TOKEN.finditer(written)]
    _check(tokens, most_groups)
    try:
        pattern = "|".join(_translated(one) for one in _alternatives(tokens))
        pattern = "(?s)" * any(atom == "." for atom, _ in tokens) + pattern
        re.compile(pattern)
    except re.error as error:
        raise KernwardError(error.msg) from None
    return pattern if pattern.strip() else f"(?:{pattern})"


def _check(tokens: list[_Token], most_groups: int) -> None:
    for atom, repeat in tokens:
        if atom in ("*", "+", "?", "[", "\\") or (repeat and atom in ("(", "|", "^", "$")):
            raise KernwardError(f"{atom}{repeat} cannot stand there in a CMake expression")
        if not atom.isascii() and (repeat or atom.startswith("[")):
            raise KernwardError(f"ctest matches {atom}{repeat} byte by byte")
    if sum(atom == "(" for atom, _ in tokens) > most_groups:
        raise KernwardError(f"not every ctest takes more than {most_groups} groups")


def _alternatives(tokens: list[_Token]) -> list[list[_Token]]:
    """The outermost ones, less a `.*` at either end, which changes nothing but makes the search quadratic."""
    alternatives: list[list[_Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == "|" and not depth:
            alternatives.append([])
        elif alternatives[-1] or token != (".", "*"):
            alternatives[-1].append(token)
    return [one[:-1] if one[-1:] == [(".", "*")] else one for one in alternatives]


def _translated(tokens: list[_Token]) -> str:
    pieces = []
    follows_line_end = False
    for position, (atom, repeat) in enumerate(tokens):
        piece = _atom(atom)
        is_line_end = atom not in ("(", ")", "|", "^", "$") and bool(re.fullmatch(piece, "\n", re.DOTALL))
        # The output ends in a line end, so `OK$` never matches. What may be empty before `$` always does.
        if atom == "$" and not (
            (follows_line_end or all(one[1] in ("*", "?") for one in tokens[:position]))
            and _ends_the_match(tokens[position + 1 :])
        ):
            piece = r"(?<![^\n])\Z"
        elif is_line_end and repeat in ("", "+") and _ends_the_match(tokens[position + 1 :]):
            piece = f"(?:{piece}|{_ADDED_LINE_END})"
        pieces.append(piece + repeat)
        follows_line_end = is_line_end or (follows_line_end and atom in (")", "$"))
    return "".join(pieces)


def _ends_the_match(rest: list[_Token]) -> bool:
    """Whether, on the way that leads here, nothing more has to be read."""
    depth, skipping = 0, False
    for atom, repeat in rest:
        if atom == ")" and not depth:
            skipping = False
        elif atom == "|" and not depth:
            skipping = True
        elif skipping:
            depth += {"(": 1, ")": -1}.get(atom, 0)
        elif atom != "$" and repeat not in ("*", "?"):
            return False
    return True


def _atom(atom: str) -> str:
    if atom in ("(", ")", "|", "."):
        return atom
    if atom in ("^", "$"):
        return r"\A" if atom == "^" else r"\Z"
    if atom.startswith("["):
        return "[" + re.sub(r"[\\\[\]&|~]|(?<=-)-", r"\\\g<0>", atom[1:-1]) + "]"
    return "\\" * (atom[-1] in _SPECIAL) + atom[-1]
