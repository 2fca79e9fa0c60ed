"""The files that a TOML file names."""

import os
from pathlib import Path

from kernward.entries.nodes import Node
from kernward.model.errors import nearest


def beside(folder: Path, written: str) -> Path:
    """A path from a file in `folder`, made absolute. Backslashes separate folders too."""
    path = folder / os.path.expanduser(written.replace("\\", "/"))  # noqa: PTH111 (Path's raises for ~x)
    # The file keeps its name, since its suffix tells its format even where it is a link.
    return Path(os.path.realpath(path.parent), path.name)


def existing_file(node: Node, folder: Path, written: str | None = None) -> Path:
    """The file that a value names, or that `written`, a part of it, does."""
    path = beside(folder, written or node.text())
    if os.path.isfile(path):  # noqa: PTH113 (Path's raises for a name that is too long)
        return path
    try:
        others = (file for file in path.parent.iterdir() if file.suffix != ".toml" or path.suffix == ".toml")
        close = nearest(path.name, (file.name for file in others if file.is_file()))
    except OSError:
        close = []
    hint = f"did you mean {close[0]!r}?" if close else "paths are relative to the entry file"
    raise node.error(f"{node.key}: there is no file {path}; {hint}")
