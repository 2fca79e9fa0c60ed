"""One small `kernel` case, warm, from the shell, beside a hand-written test on pytest and pyopencl."""

import argparse
import shutil
import statistics
from pathlib import Path

from measuring import project, pytest

PEER = Path(__file__).absolute().parent / "peer"
ENTRY = """\
[[entry]]
name = "saxpy"
[entry.kernel]
source = "saxpy.cl"
name = "saxpy"
global = [1024]
reference = "refs.py:saxpy"
args = [
  { name = "out", type = "float*", access = "out", size = 1000 },
  { name = "x", type = "float*", access = "in", size = 1000 },
  { name = "y", type = "float*", access = "in", size = 1000 },
  { name = "a", type = "float", value = 2.5 },
  { name = "n", type = "int", value = 1000 },
]
"""
REFERENCE = 'def saxpy(x, y, a):\n    return {"out": a * x + y}\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15, help="of each side (default: 15)")
    runs = parser.parse_args().runs
    with project() as ours, project() as peer:
        (ours / "regressions").mkdir()
        (ours / "regressions/saxpy.toml").write_text(ENTRY)
        (ours / "regressions/refs.py").write_text(REFERENCE)
        shutil.copy(PEER / "saxpy.cl", ours / "regressions")
        shutil.copy(PEER / "saxpy.cl", peer)
        shutil.copy(PEER / "saxpy_test.py", peer)

        def turn() -> list[float]:
            both = pytest(ours), pytest(peer, "-p", "no:kernward")
            assert all(run.count("passed") == 1 for run in both)
            return [run.seconds for run in both]

        turn()  # It warms the caches.
        kernward, by_hand = map(statistics.median, zip(*(turn() for _ in range(runs)), strict=True))
    print(f"Kernward: {kernward:.2f} s; by hand: {by_hand:.2f} s; {kernward / by_hand:.2f} times as long")


if __name__ == "__main__":
    main()
