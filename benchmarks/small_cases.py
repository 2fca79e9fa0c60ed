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
    with project(lines) as ours, project() as empty:
        (empty / "test_empty.py").write_text(
            "".join(f"def test_{number}(): pass\n" for number in range(CASES))
        )
        # In turns, so that a busy moment costs both. The first pair warms the caches.
        pairs = [(pytest(ours, *words), pytest(empty, "-n", "2")) for _ in range(1 + RUNS)][1:]
    assert all(run.count("passed") == CASES for pair in pairs for run in pair)
    kernward, xdist = (statistics.median(run.seconds for run in side) for side in zip(*pairs, strict=True))
    print(f"Kernward: {kernward:.2f} s; empty tests: {xdist:.2f} s; ratio {kernward / xdist:.2f} (target: 4)")
    if args.no_ctest:
        return
    with project() as folder:
        tests = (
            f'add_test(case{number} "{sys.executable}" "{PEER}" {line})\n'
            for number, line in enumerate(lines)
        )
        (folder / "CTestTestfile.cmake").write_text("".join(tests))
        measure(["ctest", "-I", "1,3"], folder)
        ctest = measure(["ctest", "-j", "2"], folder).seconds
    print(f"CTest: {ctest:.1f} s; Kernward is {ctest / kernward:.1f} times faster (target: 40)")


if __name__ == "__main__":
    main()
