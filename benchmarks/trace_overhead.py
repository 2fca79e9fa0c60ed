"""What tracing adds to a launch of 19 arguments, and what judging the record costs afterwards.

DEVICE=gpu python benchmarks/trace_overhead.py [--launches N]

It exits 1 if a launch, with its clSetKernelArg calls, costs 10 microseconds more or over.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from kernward.model.devices import Limits
from kernward.runner.discovery import discover
from kernward.runner.supervisor import Pool
from kernward.tracing.judge import judge
from kernward.tracing.library import recording
from kernward.tracing.signatures import Signatures

BATCH = 500
ROUNDS = 5
TARGET = 10


def measure(words: list[str], signatures: Signatures) -> float:
    plain, traced = [], []
    for round in range(ROUNDS):
        plain.append(float(subprocess.check_output(words)))
        with recording(os.environ) as record:
            traced.append(float(subprocess.check_output(words, env=record.env)))
            if round in (0, ROUNDS - 1):  # The first one compiles.
                started = time.perf_counter()
                report = judge(record.folder, signatures, Limits(), 0)
                seconds = time.perf_counter() - started
    launches = sum(report.launches.values())
    assert launches == (int(words[1]) + 1) * BATCH
    assert not report.findings, report.findings
    before, after = statistics.median(plain), statistics.median(traced)
    print(
        f"{report.devices[0].name}, {words[2]} arguments changing: {before:.2f} us a launch, "
        f"{after:.2f} traced, {after - before:+.2f}; judged in {seconds / launches * 1e6:.1f} us a launch"
    )
    return after - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=20_000)
    batches = max(parser.parse_args().launches // BATCH, 1)
    with tempfile.TemporaryDirectory() as folder, closing(Pool()) as pool:
        host = f"{folder}/host"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O2", "-DBY_DLSYM", source, "-o", host, "-ldl"], check=True)
        signatures = Signatures(discover, pool.child, 300)
        added = [measure([host, str(batches), str(changing)], signatures) for changing in (0, 16)]
    print(f"peak memory of the judge: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")
    return int(max(added) >= TARGET)


if __name__ == "__main__":
    sys.exit(main())
