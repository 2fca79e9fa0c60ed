"""`kernward devices`."""

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict

from kernward.cli.main import Exit
from kernward.cli.tables import print_table
from kernward.execute.discovery import discover, select
from kernward.model.devices import Device, in_units


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> Exit:
    devices = discover()
    default = select(devices)
    if args.json:
        listed = [asdict(device) | {"default": device in default} for device in devices]
        print(json.dumps({"version": 1, "devices": listed}, indent=2, default=sorted))
    else:
        _print(devices, default)
    return Exit.OK


def _print(devices: Sequence[Device], default: Sequence[Device]) -> None:
    print_table(
        ("#", "type", "name", "vendor", "arch", "driver", "units", "memory", ""),
        [
            (
                *(one.index, one.type, one.name, one.vendor, one.arch, one.driver, one.compute_units),
                in_units(one.memory),
                "default" * (one in default),
            )
            for one in devices
        ],
    )
