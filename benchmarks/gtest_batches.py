"""Small GoogleTest cases in a program that takes 0.3 s to start: Kernward beside `ctest -j`."""

import argparse
import os
import shutil
from pathlib import Path

from measuring import measure, project, pytest

CMAKE = """\
cmake_minimum_required(VERSION 3.16)
project(batches CXX)
enable_testing()
find_package(GTest REQUIRED)
include(GoogleTest)
add_executable(cases gtest_batches.cpp)
target_compile_definitions(cases PRIVATE CASES={cases} START_MS=300)
target_link_libraries(cases GTest::gtest)
gtest_discover_tests(cases DISCOVERY_TIMEOUT 60)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--jobs", default=str(len(os.sched_getaffinity(0))), help="for both sides")
    args = parser.parse_args()
    with project() as folder:
        shutil.copy(Path(__file__).with_suffix(".cpp"), folder)
        (folder / "CMakeLists.txt").write_text(CMAKE.format(cases=args.cases))
        (folder / "regressions").mkdir()
        (folder / "regressions/ctest.toml").write_text('[[entry]]\nname = "ctest"\nctest = "../build"\n')
        measure(["cmake", "-B", "build"], folder)
        measure(["cmake", "--build", "build"], folder)
        load = os.getloadavg()[0]
        ours = pytest(folder, "regressions", "-n", args.jobs, "--kw-device=cpu")
        assert ours.count("passed") == args.cases
        print(
            f"Kernward: {ours.seconds:.1f} s, at a load of {load:.1f} to {os.getloadavg()[0]:.1f}", flush=True
        )
        theirs = measure(["ctest", "-j", args.jobs], folder / "build")
        assert f"0 tests failed out of {args.cases}" in theirs.output
    ratio = theirs.seconds / ours.seconds
    print(f"CTest: {theirs.seconds:.1f} s; Kernward is {ratio:.1f} times faster (target: 5)")


if __name__ == "__main__":
    main()
