"""What an argument's name gives away."""

import re

_PADDING = re.compile(r"_*(?:pad|padding|pack|dummy|unused|reserved)(?:_?\d+)?_*", re.IGNORECASE)
_AMBIGUOUS = re.compile(r"(?:pad|padding|pack)(?:_?\d+)?_*", re.IGNORECASE)


def is_padding(name: str) -> bool:
    """`__pack_0` and `reserved1` fill gaps; `pad_h` is a convolution's."""
    return _PADDING.fullmatch(name) is not None


def is_never_read(name: str) -> bool:
    """Padding beyond doubt: `pad` or `pad1` may as well be a convolution's."""
    return is_padding(name) and not _AMBIGUOUS.fullmatch(name)
