"""1,000 small verified convolutions on PoCL with 2 workers, beside CTest and beside empty xdist tests."""

import argparse
import statistics
import sys
from pathlib import Path

from measuring import measure, project, pytest, small_lines

CASES, RUNS = 1000, 5
PEER = Path(__file__).absolute().parent / "peer/conv_test.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solver", default="Direct", help="the one solver of each line (default: Direct)")
    parser.add_argument("--no-ctest", action="store_true", help="leave out the peer that takes minutes")
    args = parser.parse_args()
    lines = small_lines(CASES)
    words = ["-n", "2", "--kw-device=cpu", f"--kw-solver={args.solver}"]
    with project(lines) as ours, project() as empty, project() as peer:
        (empty / "test_empty.py").write_text(
            "".join(f"def test_{number}(): pass\n" for number in range(CASES))
        )
        tests = (
            f'add_test(case{number} "{sys.executable}" "{PEER}" {line})\n'
            for number, line in enumerate(lines)
        )
        (peer / "CTestTestfile.cmake").write_text("".join(tests))

        def turn(part: str) -> tuple[float, ...]:
            runs = pytest(ours, *words), pytest(empty, "-n", "2")
            assert all(run.count("passed") == CASES for run in runs)
            ctest = 0.0 if args.no_ctest else measure(["ctest", "-j", "2", "-I", part], peer).seconds
            return *(run.seconds for run in runs), ctest

        turn("1,3")  # It warms the caches.
        # In turns, with a share of CTest's cases in each, so that a busy minute costs every side.
        turns = [turn(f"{first},,{RUNS}") for first in range(1, RUNS + 1)]
    own, bare, shares = zip(*turns, strict=True)
    kernward, xdist, ctest = statistics.median(own), statistics.median(bare), sum(shares)
    print(f"Kernward: {kernward:.2f} s, from {min(own):.2f} to {max(own):.2f}")
    print(f"empty tests: {xdist:.2f} s; Kernward takes {kernward / xdist:.2f} times as long")
    if ctest:
        print(f"CTest: {ctest:.1f} s; Kernward is {ctest / kernward:.1f} times faster")


if __name__ == "__main__":
    main()
