"""Time `kernward inspect` on a large HIP library, and follow the heap of all its processes.

Run, with Debian's librocsparse0 installed: python benchmarks/inspect_library.py [LIBRARY [ARCH]]
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

TARGET_SECONDS, TARGET_MB = 30, 1000


def heap_mb(process: psutil.Process) -> float:
    """Anonymous memory, which leaves out the pages of the mapped library."""
    kilobytes = 0
    with suppress(psutil.Error, OSError):
        for one in (process, *process.children(recursive=True)):
            status = Path(f"/proc/{one.pid}/status").read_text()
            kilobytes += sum(map(int, re.findall(r"RssAnon:\s*(\d+)", status)))
    return kilobytes / 1000


def main(library: str = "/usr/lib/x86_64-linux-gnu/librocsparse.so.0", arch: str = "gfx90a") -> int:
    start, peak = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as listing:
        command = [sys.executable, "-m", "kernward", "inspect", "--arch", arch, library]
        with subprocess.Popen(command, stdout=listing) as running:
            process = psutil.Process(running.pid)
            while running.poll() is None:
                peak = max(peak, heap_mb(process))
                time.sleep(0.1)
        seconds = time.perf_counter() - start
        if running.returncode:
            return running.returncode
        listing.seek(0)
        print(listing.readlines()[-1], end="")
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{seconds:.1f} s ({used.ru_utime + used.ru_stime:.1f} s of CPU), {peak:.0f} MB of heap")
    print(f"target {TARGET_SECONDS} s, {TARGET_MB} MB")
    return int(seconds >= TARGET_SECONDS or peak >= TARGET_MB)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
