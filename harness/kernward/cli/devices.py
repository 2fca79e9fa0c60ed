"""`kernward devices`."""

import argparse
import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kernward.cli.main import Exit
from kernward.cli.tables import print_table
from kernward.distributed.hosts import Fleet
from kernward.distributed.nodes import read_roster
from kernward.distributed.seats import seats_of
from kernward.messages import in_units
from kernward.model.devices import Device
from kernward.runner.discovery import discover, select

_COLUMNS = ("#", "type", "name", "vendor", "arch", "driver", "units", "memory")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nodes", metavar="FILE", type=Path, help="list the fleet that this file describes")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> Exit:
    if args.nodes:
        return _list_fleet(args.nodes, args.json)
    devices = discover()
    default = select(devices)
    if args.json:
        _print_json(devices, default)
    else:
        print_table((*_COLUMNS, ""), [(*_cells(one), "default" * (one in default)) for one in devices])
    return Exit.OK


def _list_fleet(file: Path, as_json: bool) -> Exit:
    with closing(Fleet(read_roster(file))) as fleet:
        fleet.survey()
    devices = [device for host in fleet.ready for device in host.present]
    default = [device for host in fleet.ready for device in host.devices]
    seats = seats_of(fleet.ready)
    if as_json:
        nodes = [
            {
                "name": host.node.name,
                "state": host.state,
                "cause": host.cause,
                "workers": sum(seat.node == host.node.name for seat in seats),
            }
            for host in fleet.hosts
        ]
        _print_json(devices, default, nodes=nodes)
    else:
        workers = {device: sum(device in seat.devices for seat in seats) or "" for device in devices}
        rows = [(one.node, *_cells(one), workers[one], ", ".join(sorted(one.labels))) for one in devices]
        print_table(("node", *_COLUMNS, "workers", "labels"), rows)
        for host in fleet.hosts:
            if host.absent:
                print(host.trouble)
    return Exit.OK if fleet.ready == fleet.hosts else Exit.FOUND


def _cells(one: Device) -> tuple[object, ...]:
    return (
        one.index,
        one.type,
        one.name,
        one.vendor,
        one.arch,
        one.driver,
        one.compute_units,
        in_units(one.memory),
    )


def _print_json(devices: Sequence[Device], default: Sequence[Device], **more: Any) -> None:
    listed = [asdict(device) | {"default": device in default} for device in devices]
    print(json.dumps({"version": 1, "devices": listed, **more}, indent=2, default=sorted))
