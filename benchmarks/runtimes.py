"""A small case under CUDA beside the same under OpenCL, on one card and in one process.

The convolutions are verified on the device, and the kernel entries on the host.
"""

import json
import statistics
import tempfile
from pathlib import Path

from measuring import small_lines

from kernward.runner.discovery import discover, select
from kernward.runner.runner import Runner
from kernward.suite.cases import collect
from kernward.suite.plugins import load_registry

CASES, ROUNDS = 30, 5
FAULTS = Path(__file__).absolute().parent.parent / "regressions"
SIDES = {
    "opencl": ("Direct", FAULTS / "faults/bodies.toml"),
    "cuda": ("ImplicitGemmCxx", FAULTS / "cuda/bodies.toml"),
}


def main() -> None:
    registry, device = load_registry(), select(discover(), ["gpu"])[0]
    cases = {}
    with tempfile.TemporaryDirectory() as folder:
        for runtime, (solver, bodies) in SIDES.items():
            file = Path(folder, f"{runtime}.toml")
            lines = json.dumps(small_lines(CASES))
            file.write_text(
                f'[[entry]]\nname = "conv"\nop = "conv"\nsolvers = ["{solver}"]\ncases = {lines}\n'
            )
            cases["convolution", runtime] = collect(file, registry)
            cases["kernel entry", runtime] = [
                one for one in collect(bodies, registry) if one.name == "square"
            ] * CASES
    times: dict[tuple[str, str], list[float]] = {key: [] for key in cases}
    with Runner([device], registry) as runner:
        for _ in range(1 + ROUNDS):  # In turns, so that a busy moment costs both sides.
            for key, listed in cases.items():
                results = [runner.run(case) for case in listed]
                assert all(one.verified and one.runtime == key[1] for one in results), results[0]
                times[key].append(1000 * statistics.mean(one.seconds for one in results))
    print(device.model)
    for kind in ("convolution", "kernel entry"):
        opencl, cuda = (statistics.median(times[kind, runtime][1:]) for runtime in SIDES)
        print(f"{kind}: OpenCL {opencl:.2f} ms, CUDA {cuda:.2f} ms: {cuda / opencl:.2f} times (target: 1)")


if __name__ == "__main__":
    main()
