"""What a run was made from."""

import subprocess
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from kernward.model.results import RunRecord


def new_record(folder: Path) -> RunRecord:
    """Of a run that starts now, in the checkout that holds `folder`."""
    commit = _git(folder, "rev-parse", "--verify", "HEAD")
    return RunRecord(
        kernward=version("kernward"),
        commit=commit,
        dirty=bool(commit and _git(folder, "status", "--porcelain", "--untracked-files=no")),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        finished=False,
    )


def _git(folder: Path, *words: str) -> str:
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *words],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
