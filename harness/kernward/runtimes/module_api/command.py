"""Compilers that are programs of their own: nvcc and hipcc."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kernward.formats.sources import Source
from kernward.model.findings import Code
from kernward.runtimes.base import DriverError


def identity_of(program: str, *variables: str) -> str:
    """Asking for its version takes as long as a small build, so its file stands for it."""
    file = Path(program).resolve()
    settings = sorted(item for item in os.environ.items() if item[0].startswith(variables))
    return f"{file} {file.stat().st_size} {file.stat().st_mtime_ns} {settings}"


def compile_with(command: Sequence[str], suffix: str, text: str, source: Source) -> bytes:
    """Both programs hand their words on through a shell, so folders are reached through links."""
    with tempfile.TemporaryDirectory(prefix="kernward-") as scratch:
        file, output = Path(scratch, f"kernward_unit{suffix}"), Path(scratch, "kernward_unit.out")
        file.write_text(text, encoding="utf-8", errors="replace")
        links = {Path(scratch, f"folder{number}_"): folder for number, folder in enumerate(source.folders)}
        for link, folder in links.items():
            link.symlink_to(folder.absolute())
        words = [*command, *(f"-I{link}" for link in links), str(file), "-o", str(output)]
        try:
            done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        except OSError as error:
            raise DriverError(f"{command[0]}: {error.strerror}", Code.BUILD_FAILED) from None
        if done.returncode or not output.exists():
            log = done.stdout.decode(errors="replace").replace(str(file), str(source.file))
            for link, folder in links.items():
                log = log.replace(str(link), str(folder))
            raise DriverError(log.strip(), Code.BUILD_FAILED)
        return output.read_bytes()
