"""Internal: a run as one self-contained HTML page.

Templates make all the markup, so there is one place that escapes text. What a reader needs first is
plain HTML. The rest is packed into compressed parts, which the script unpacks when they are shown.
"""

from collections.abc import Sequence
from pathlib import Path

from kernward.model.results import RunRecord
from kernward.reports.destinations import replace_file
from kernward.reports.page.rendering import render_page


def write_page(path: Path, record: RunRecord, problems: Sequence[str]) -> None:
    """`problems` are the reasons why the run is not green."""
    replace_file(path, render_page(record, problems).encode())
