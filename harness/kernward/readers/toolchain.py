"""Find and run LLVM's programs."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from kernward.readers import limits
from kernward.readers.errors import PastLimit, ReadError


def find(name: str) -> list[Path]:
    """Each installed copy: on PATH, then ROCm's, then those with a version in their name, newest first."""
    folders = [Path(folder).absolute() for folder in os.get_exec_path()]
    rocm = Path(os.environ.get("ROCM_PATH") or "/opt/rocm")
    plain = [folder / name for folder in (*folders, rocm / "llvm/bin", rocm / "lib/llvm/bin")]
    versioned = [
        path
        for folder in folders
        for path in folder.glob(f"{name}-*")
        if path.name[len(name) + 1 :].isdecimal()
    ]
    versioned.sort(key=lambda path: -int(path.name[len(name) + 1 :]))
    copies: dict[Path, Path] = {}
    for path in (*plain, *versioned):
        if os.access(path, os.X_OK) and path.is_file():
            copies.setdefault(path.resolve(), path)
    return list(copies.values())


def run(tool: Path, arguments: Sequence[str], folder: Path, file: Path) -> str | None:
    """Run a tool in `folder`, on behalf of `file`. Gives what it printed if it failed, and else None."""
    log = folder / "log"
    try:
        # Into a file, because an error inside a repetition can fill more than memory holds.
        with log.open("wb") as stream:
            status = subprocess.run(
                [tool, *arguments],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                timeout=limits.TOOL_SECONDS,
            ).returncode
    except subprocess.TimeoutExpired:
        raise PastLimit(file, f"{tool.name} did not finish in {limits.TOOL_SECONDS} s") from None
    except (OSError, ValueError) as error:
        raise ReadError(file, f"{tool} cannot be run: {error}") from None
    if status == 0:
        return None
    with log.open("rb") as printed:
        return printed.read(limits.MIB).decode(errors="replace").strip() or f"exit status {status}"


def failure(tool: Path, output: str, file: Path, originals: dict[str, Path]) -> ReadError:
    """The first error that a tool printed. `originals` gives the real files for the copies that it read."""
    lines = output.splitlines()
    first = next((index for index, line in enumerate(lines) if "error:" in line.lower()), 0)
    cause = f"{tool.name}: {lines[first].partition('error: ')[2] or lines[first]}"
    # An error inside a macro is followed by the place where the macro was used.
    for line in lines[first:]:
        if (match := re.match(r"(?:\./)?(.+?):(\d+):\d+: ", line)) and match[1] in originals:
            return ReadError(originals[match[1]], cause, int(match[2]))
    return ReadError(file, cause)
