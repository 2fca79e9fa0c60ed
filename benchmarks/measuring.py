"""What the whole-run benchmarks share: a scratch project, and runs of pytest and other programs."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int
    """Of the largest process."""
    output: str

    def count(self, word: str) -> int:
        """A number from pytest's last line, such as the one before `passed`."""
        found = re.search(rf"(\d+) {word}", self.output.splitlines()[-1])
        return int(found[1]) if found else 0


@contextmanager
def project(lines: Sequence[str] = ()) -> Iterator[Path]:
    """A folder with one `conv` entry of these lines, or with no entries."""
    with tempfile.TemporaryDirectory(prefix="kernward-benchmark-") as name:
        folder = Path(name)
        (folder / "pytest.ini").write_text("[pytest]\n")
        if lines:
            (folder / "regressions").mkdir()
            listed = "".join(f"{json.dumps(line)},\n" for line in lines)
            (folder / "regressions/conv.toml").write_text(
                f'[[entry]]\nname = "conv"\nop = "conv"\ncases = [\n{listed}]\n'
            )
        yield folder


def run(*words: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def measure(command: Sequence[str | Path], folder: Path, env: Mapping[str, str] | None = None) -> Measured:
    """A command that fails ends the benchmark: its time would mean nothing."""
    env = {**os.environ, **(env or {})}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # Or a checkout is compiled in every process, and is never warm.
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read().rstrip()
    if process.returncode:
        sys.exit(f"{output[-6000:]}\n{' '.join(map(str, command))} exited with {process.returncode}")
    return Measured(seconds, usage.ru_maxrss * 1024, output)


def pytest(folder: Path, *words: str, env: Mapping[str, str] | None = None) -> Measured:
    return measure([sys.executable, "-m", "pytest", "-q", *words], folder, env)


def small_lines(count: int) -> list[str]:
    """Distinct small convolutions, each in one direction, taking the directions in turn."""
    lines = []
    for number in range(count):
        rest, direction = divmod(number, 3)
        rest, c = divmod(rest, 8)
        rest, k = divmod(rest, 8)
        rest, w = divmod(rest, 12)
        n, h = divmod(rest, 12)
        size = 1 + 2 * (number % 2)
        shape = f"-n {n + 2} -c {c + 1} -H {h + 8} -W {w + 8} -k {k + 1} -y {size} -x {size}"
        lines.append(f"conv {shape} -F {1 << direction}")
    return lines
