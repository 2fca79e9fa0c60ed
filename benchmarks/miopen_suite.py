"""MIOpen's convolution regressions: every direction and solver, verified, cold and warm.

The file has one test_conv2d or test_conv3d line for each test. Env prefixes are dropped, as they pin
MIOpen's own solvers, and so is --disable-validation.
"""

import argparse
import json
import re
from pathlib import Path

from measuring import project, pytest


def case_seconds(folder: Path, words: list[str], env: dict[str, str], where: str) -> tuple[int, float]:
    pytest(folder, *words, "--kw-results=results.json", env=env | {"KERNWARD_VERIFY_ON": where})
    results = json.loads((folder / "results.json").read_text())["results"]
    ran = [result["seconds"] for result in results if result["verified"]]
    return len(ran), sum(ran)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--solver", help="this solver's cases alone")
    parser.add_argument("--check-only", action="store_true", help="time the contract checks alone, warm")
    parser.add_argument("--hard", action="store_true", help="one run, in every family and under stress")
    args = parser.parse_args()
    written = filter(None, args.file.read_text().splitlines())
    lines = [re.sub(r"^(\w+=\S* )*| --disable-validation", "", line) for line in written]
    words = ["-n", "auto", f"--kw-device={args.device}", *["--kw-check-only"] * args.check_only]
    words += [f"--kw-solver={args.solver}"] * bool(args.solver)
    with project(lines) as whole, project(lines[::10]) as tenth:
        env = {name: str(whole / name) for name in ("KERNWARD_HOME", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")}
        if args.hard:
            run = pytest(whole, *words, "--kw-inputs=all", "--kw-stress", env=env)
            print(f"{len(lines)} lines: {run.count('passed')} cases passed in {run.seconds:.1f} s")
            return
        for state in ("cold", "warm"):
            run = pytest(whole, *words, env=env)
            print(
                f"{len(lines)} lines, {state}: {run.count('passed')} cases passed in {run.seconds:.1f} s",
                flush=True,
            )
        if not args.check_only:
            # One process, so that a case's time is its own and not also that of others on the GPU.
            (cases, device), (_, host) = (
                case_seconds(tenth, words[2:], env, side) for side in ("device", "host")
            )
            print(f"every tenth line, {cases} cases: {device:.1f} s on the device, {host:.1f} s on the host")
            print(f"the device is {host / device:.1f} times faster (target: 20)")


if __name__ == "__main__":
    main()
