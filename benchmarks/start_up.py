"""What Kernward adds to a start: of its command beside bare Python, and of pytest in an unrelated project."""

import statistics
import sys
from pathlib import Path

from measuring import measure, project

RUNS = 40


def main() -> None:
    pytest = [sys.executable, "-m", "pytest", "-q"]
    rows = {
        "kernward --help": (
            [Path(sys.executable).with_name("kernward"), "--help"],
            [sys.executable, "-c", ""],
            150,
        ),
        "pytest in an unrelated project": (pytest, [*pytest, "-p", "no:kernward"], 30),
    }
    with project() as folder:
        (folder / "test_plain.py").write_text("def test_plain(): pass\n")
        for name, (ours, bare, target) in rows.items():
            pairs = [[1000 * measure(one, folder).seconds for one in (ours, bare)] for _ in range(RUNS)]
            base = statistics.median(second for _, second in pairs)
            added = statistics.median(first - second for first, second in pairs)
            print(f"{name}: adds {added:.0f} ms to {base:.0f} ms (target: under {target})")


if __name__ == "__main__":
    main()
