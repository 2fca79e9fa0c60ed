"""What the page holds but does not show at first, compressed so that the browser need not parse it."""

import base64
import itertools
import json
import zlib
from collections.abc import Callable, Iterable
from typing import Any

from markupsafe import Markup


class Parts:
    """`packed` holds each part as base64 of deflated JSON, in which no text can end its element."""

    def __init__(self) -> None:
        self.packed: list[Markup] = []

    def add(self, value: object) -> int:
        """The new part's number."""
        data = json.dumps(value, separators=(",", ":")).encode()
        self.packed.append(Markup(base64.b64encode(zlib.compress(data)).decode()))
        return len(self.packed) - 1

    def add_rendered(self, items: Iterable[Any], render: Callable[[Any], str], each: int) -> int:
        """Pack the items' markup, `each` to a part. Gives the number of the first."""
        first, rendered = len(self.packed), map(render, items)
        while batch := list(itertools.islice(rendered, each)):
            self.add(batch)
        return first
