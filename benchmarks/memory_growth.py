"""20,000 cases through one child: its memory after the first 2,000, and after each further 2,000.

The cases come in a seeded random order, so that the first 2,000 are as large as the rest.
"""

import argparse
import ctypes
import gc
import random
import subprocess

import psutil
from measuring import project, small_lines

from kernward.child.service import Call
from kernward.model.devices import Device
from kernward.runner.discovery import discover, select
from kernward.runner.runner import Runner
from kernward.suite.cases import collect
from kernward.suite.plugins import load_registry

CASES, STEP = 20_000, 2_000
MALLINFO = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"


class HeapState(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in MALLINFO.split())


def host_memory(session: object) -> str:
    """Runs in the child. Resident memory includes what glibc keeps after a free; the heap in use does not."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = HeapState
    heap, process = mallinfo(), psutil.Process()
    resident, used = process.memory_info().rss / 2**20, (heap.uordblks + heap.hblkhd) / 2**20
    return f"process {process.pid}: resident {resident:.1f} MiB, heap in use {used:.2f} MiB"


def device_memory(device: Device) -> str:
    if device.vendor != "nvidia":
        return ""  # A CPU device's memory is the child's own.
    # Every card's, as the driver's PCI address does not name one to nvidia-smi inside a virtual machine.
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader"]
    return f", device {' / '.join(subprocess.check_output(query, text=True).splitlines())}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", action="append", default=[])
    device, registry = select(discover(), parser.parse_args().device)[0], load_registry()
    with project(small_lines(CASES)) as folder, Runner([device], registry) as runner:
        cases = [
            case for case in collect(folder / "regressions/conv.toml", registry) if case.solver == "Direct"
        ]
        random.Random(0).shuffle(cases)
        for number, case in enumerate(cases, 1):
            assert runner.run(case).verified, case.name
            if number % STEP == 0:
                host = runner.pool.child(device).call(Call(host_memory))
                print(f"{number} cases, {host}{device_memory(device)}", flush=True)


if __name__ == "__main__":
    import memory_growth  # A child finds `host_memory` by its module's name.

    memory_growth.main()
