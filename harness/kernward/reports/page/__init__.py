"""Internal: a run as one self-contained HTML page.

Templates make all the markup, so there is one place that escapes text. What a reader needs first is
plain HTML. The rest is packed into compressed parts, which the script unpacks when they are shown.
"""

import base64
import hashlib
import itertools
import json
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kernward.messages import counted
from kernward.model.results import RESOLUTION_MS, RunRecord
from kernward.reports.comparing import duration
from kernward.reports.destinations import replace_file
from kernward.reports.page import drawings
from kernward.reports.page.overview import Catalogue, Overview
from kernward.reports.text import device_of, near, telling_rows, visible

_LONGEST_OUTPUT = 20_000

_SCRIPTS = ("parts.js", "copy.js", "cases.js")
_STYLES = ("base.css", "sections.css", "details.css")


def write_page(path: Path, record: RunRecord, problems: Sequence[str]) -> None:
    """`problems` are the reasons why the run is not green."""
    overview = Overview(record)
    style, script = _joined(_STYLES), _joined(_SCRIPTS)
    template = _environment().get_template("page.html")
    page = template.render(
        record=record,
        problems=problems,
        overview=overview,
        catalogue=Catalogue(overview),
        parts=Parts(),
        style=Markup(style),
        script=Markup(script),
        style_hash=_digest(style),
        script_hash=_digest(script),
    )
    replace_file(path, page.encode())


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(drawings=drawings, resolution_ms=RESOLUTION_MS)
    environment.filters.update(
        counted=counted,
        device=device_of,
        near=near,
        visible=visible,
        telling_rows=telling_rows,
        grouped="{:,}".format,
        duration=duration,
        change=_change,
        moment=_moment,
        clipped=_clipped,
    )
    environment.tests["web_address"] = lambda text: bool(re.fullmatch(r"(?i)https?://[!-~]+", text))
    return environment


def _shown(value: object) -> object:
    return visible(value) if type(value) is str else value


def _joined(names: Sequence[str]) -> str:
    return "\n".join((files(__package__) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _digest(text: str) -> Markup:
    """The Content-Security-Policy admits the page's own style and script by these, and nothing else."""
    return Markup(base64.b64encode(hashlib.sha256(text.encode()).digest()).decode())


def _change(ratio: float) -> str:
    return f"{ratio - 1:+.1%}"


def _moment(text: str) -> str:
    try:
        return f"{datetime.fromisoformat(text).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    except (ValueError, OverflowError):
        return text


def _clipped(output: str) -> str:
    """Both ends: a compiler's first error is at the start, and a program's last words at the end."""
    if len(output) <= _LONGEST_OUTPUT:
        return output
    half = _LONGEST_OUTPUT // 2
    return f"{output[:half]}\n[{len(output) - 2 * half:,} characters left out]\n{output[-half:]}"


class Parts:
    """What the page holds but does not show at first, compressed so that the browser need not parse it.

    `packed` holds each part as base64 of deflated JSON, in which no text can end its element.
    """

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
