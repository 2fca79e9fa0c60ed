"""20,000 cases through one child: its memory after the first 2,000, and after each further 2,000."""

import argparse
import subprocess

import psutil
from measuring import project, small_lines

from kernward.cases.collect import collect
from kernward.execute.discovery import discover, select
from kernward.execute.runner import Runner
from kernward.model.devices import Device
from kernward.plugins.registry import load_registry

CASES, STEP = 20_000, 2_000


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
        for number, case in enumerate(cases, 1):
            assert runner.run(case).verified, case.name
            if number % STEP == 0:
                (child,) = psutil.Process().children()
                host = child.memory_info().rss / 2**20
                print(
                    f"{number} cases, process {child.pid}: host {host:.1f} MiB{device_memory(device)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
