"""Internal: a run as one self-contained HTML page.

Templates make all the markup, so there is one place that escapes text. What a reader needs first is
plain HTML. The rest is packed into compressed parts, which the script unpacks when they are shown.
"""

from collections.abc import Sequence
from pathlib import Path

from kernward.model.errors import KernwardError
from kernward.model.runs import RunRecord
from kernward.reports.page.rendering import render_page


def write_page(path: Path, record: RunRecord, problems: Sequence[str]) -> None:
    """`problems` are the reasons why the run is not green."""
    text = render_page(record, problems)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise KernwardError(f"{path}: the report cannot be written: {error.strerror}") from None
