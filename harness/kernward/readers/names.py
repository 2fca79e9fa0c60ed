"""What an argument's name gives away."""

import re

_PADDING = re.compile(r"_*(?:pad|padding|pack|dummy|unused|reserved)(?:_?\d+)?_*", re.IGNORECASE)


def is_padding(name: str) -> bool:
    """`__pack_0` and `reserved1` fill gaps; `pad_h` is a convolution's."""
    return _PADDING.fullmatch(name) is not None
