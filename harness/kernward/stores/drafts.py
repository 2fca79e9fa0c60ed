"""Writing a file whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafted(file: Path) -> Iterator[Path]:
    """A path to write to, which replaces `file` if the block ends well. Other writers get other paths."""
    draft = file.parent / f".{file.name[-100:]}.{secrets.token_hex(6)}"
    try:
        yield draft
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
