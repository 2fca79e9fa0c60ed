"""What the source must avoid for the oldest Pythons that it supports."""

import re

_POSSESSIVE = r"(?:[*+?]|\{+[\d,]+\}+)\+"
_PIECE = re.compile(
    rf"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<open>\((?:\?[:>])?)|(?P<close>\)(?:{_POSSESSIVE})?)"
)


def unsafe_groups(line):
    """Where each possessive group starts that is not also atomic."""
    opened = []
    for piece in _PIECE.finditer(line):
        if piece["open"]:
            opened.append(piece)
        elif piece["close"] and opened:
            start = opened.pop()
            if piece["close"] != ")" and start["open"] != "(?>":
                yield start.start()


def test_every_possessive_group_is_atomic(checkout):
    """Before 3.11.5, as on Debian 12, `(?:ab|c)*+` goes on from where its last try failed. `(?>` is right."""
    assert list(unsafe_groups(r"(?:[)]|\))*+(?>a|b)++(c)*(d){2}+")) == [0, 25]
    unsafe = [
        f"{file}:{number}"
        for root in ("harness", "solvers")
        for file in (checkout / root).rglob("*.py")
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if list(unsafe_groups(line))
    ]
    assert unsafe == []
