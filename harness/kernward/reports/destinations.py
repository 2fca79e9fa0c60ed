"""Checking a report's path before the work is done, and replacing its file in one step."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernward.disk import drafted
from kernward.model.errors import KernwardError

_REPORT_SUFFIXES = (".json", ".html", ".htm")


def destination(name: str | Path, option: str, base: Path | None = None) -> Path:
    """The file that an option names, with links followed and its folder made."""
    if not str(name):
        raise KernwardError(f"{option} needs a file name")
    with writing(f"{option} {name}"):
        path = Path(os.path.realpath((base or Path.cwd()) / os.path.expanduser(name)))  # noqa: PTH111
        if path.is_dir() or str(name).endswith(os.sep):
            raise KernwardError(f"{option} {name}: it is a folder; name a file")
        if path.exists():
            _require_replaceable(path, f"{option} {name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    return path


def _require_replaceable(path: Path, place: str) -> None:
    if not path.is_file():
        raise KernwardError(f"{place}: it is not a regular file")
    with path.open("r+b") as stream:
        start = stream.read(1)
    # `pytest --kw-results entries.toml`, with the name forgotten, must not cost the entries.
    if path.suffix.lower() not in _REPORT_SUFFIXES and start not in b"{<":
        raise KernwardError(f"{place}: the file exists and is not a report, so it is not replaced")


@contextmanager
def writing(place: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = "a file is in place of its folder" if isinstance(error, FileExistsError) else error.strerror
        raise KernwardError(f"{place}: cannot write: {(cause or str(error)).lower()}") from None


def replace_file(path: Path, content: bytes) -> None:
    with writing(path), drafted(path) as draft:
        draft.write_bytes(content)
