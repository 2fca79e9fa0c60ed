"""Where Kernward keeps its state."""

import os
from pathlib import Path

import platformdirs

from kernward.model.errors import KernwardError


def home_folder(*parts: str) -> Path:
    """A folder in `KERNWARD_HOME`, or else in the user's cache. It is made if it is missing."""
    home = os.environ.get("KERNWARD_HOME") or platformdirs.user_cache_path("kernward")
    folder = Path(home, *parts).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KernwardError(
            f"cannot make {folder}: {error.strerror}; set KERNWARD_HOME to a writable folder"
        ) from None
    return folder
