"""`kernward devices` lists the devices, and `kernward doctor` tries each and says how to mend it."""

import argparse
import os
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kernward.cli.main import Exit, add_json, print_json, print_table
from kernward.disk import home_folder
from kernward.messages import in_units
from kernward.model.devices import Device
from kernward.model.errors import KernwardError
from kernward.runner.discovery import select, survey
from kernward.runner.health import SPARE_POCL, missing_gpu_remedies, remedy_for, self_test
from kernward.runner.runner import Runner
from kernward.runner.stress import Stress, conditions_of
from kernward.runner.supervisor import Pool
from kernward.suite.plugins import load_registry
from kernward.suite.settings import parse_settings

_COLUMNS = ("#", "type", "name", "vendor", "arch", "driver", "runtimes", "units", "memory")


def configure_devices(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nodes", metavar="FILE", type=Path, help="list the fleet that this file describes")
    add_json(parser)


def run_devices(args: argparse.Namespace) -> Exit:
    if args.nodes:
        return _list_fleet(args.nodes, args.json)
    devices, troubles = survey(thorough=True)
    for runtime, cause in () if args.json else troubles.items():
        print(f"kernward: {runtime}: {cause}", file=sys.stderr)
    default = select(devices)
    if args.json:
        _print_devices(devices, default, troubles=troubles)
    else:
        print_table((*_COLUMNS, ""), [(*_cells(one), "default" * (one in default)) for one in devices])
    return Exit.OK


def _list_fleet(file: Path, as_json: bool) -> Exit:
    from kernward.distributed.hosts import Fleet
    from kernward.distributed.nodes import read_nodes
    from kernward.distributed.slots import worker_slots

    with closing(Fleet(read_nodes(file))) as fleet:
        fleet.survey()
        fleet.launch()
        deadline = time.monotonic() + fleet.node_list.timeout
        while fleet.queued and time.monotonic() < deadline:
            time.sleep(0.1)
            list(fleet.arrivals())
    devices = [device for host in fleet.ready for device in host.present]
    default = [device for host in fleet.ready for device in host.devices]
    slots = worker_slots(fleet.ready)
    if as_json:
        nodes = [
            {
                "name": host.node.name,
                "state": host.state,
                "cause": host.cause,
                "workers": sum(slot.node == host.node.name for slot in slots),
            }
            for host in fleet.hosts
        ]
        _print_devices(devices, default, nodes=nodes)
    else:
        workers = {device: sum(device in slot.devices for slot in slots) or "" for device in devices}
        rows = [(one.node, *_cells(one), workers[one], ", ".join(sorted(one.labels))) for one in devices]
        print_table(("node", *_COLUMNS, "workers", "labels"), rows)
        for host in fleet.hosts:
            if host not in fleet.ready:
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
        ", ".join(one.runtimes),
        one.compute_units,
        in_units(one.memory),
    )


def _print_devices(devices: Sequence[Device], default: Sequence[Device], **more: Any) -> None:
    listed = [
        asdict(device) | {"runtimes": device.runtimes, "default": device in default} for device in devices
    ]
    print_json(devices=listed, **more)


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    """`ok`, `warning` or `failed`."""
    detail: str
    remedy: str = ""


def configure_doctor(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        action="append",
        metavar="SPEC",
        help="as --kw-device, or `default` (default: every device)",
    )
    add_json(parser)


def run_doctor(args: argparse.Namespace) -> Exit:
    checks = []
    for check in (*_set_up_checks(), *_device_checks(args.device or ["all"])):
        checks.append(check)
        if not args.json:
            summary, _, more = check.detail.partition("\n")
            print(f"{check.status:<8}{check.name}: {summary}")
            for text in filter(None, (more, check.remedy and f"-> {check.remedy}")):
                print(textwrap.indent(text, " " * 8))
    if args.json:
        print_json(checks=list(map(asdict, checks)))
    return Exit.FOUND if any(check.status == "failed" for check in checks) else Exit.OK


def _set_up_checks() -> Iterator[Check]:
    try:
        registry = load_registry()
        parse_settings(os.environ, registry)
        yield Check("plugins", "ok", f"{len(registry.solvers)} solvers for {', '.join(registry.operations)}")
        yield Check("state", "ok", str(home_folder()))
    except KernwardError as error:
        yield Check("set-up", "failed", str(error))


def _stress(device: Device) -> Iterator[str]:
    # A plugin that does not load has a check of its own.
    with suppress(KernwardError), Runner([device], load_registry()) as runner:
        stress = Stress(runner)
        for condition in conditions_of(device):
            reason = stress.unproven(device, condition, device.runtime)
            yield f"stress, {condition}: {f'not to be had: {reason}' if reason else 'works'}"


def _device_checks(specs: list[str]) -> Iterator[Check]:
    present: list[Device] = []
    try:
        present, troubles = survey(thorough=True)
        for runtime, cause in troubles.items():
            yield Check(f"runtime {runtime}", "warning", cause)
        chosen = select(present, [] if specs == ["default"] else specs)
    except KernwardError as error:
        chosen = []
        yield Check("devices", "failed", str(error))
    for detail, remedy in missing_gpu_remedies(present):
        yield Check("GPU", "warning", detail, remedy)
    sound: list[Device] = []
    for device in (card.under(runtime) for card in chosen for runtime in card.runtimes):
        with closing(Pool()) as pool:
            fault = self_test(pool, device)
        name = f"device {device.index}, {device}" + f", under {device.runtime}" * (
            device.runtimes != ("opencl",)
        )
        if not fault:
            sound.append(device)
            yield Check(
                name, "ok", "\n".join(["ran a kernel, and showed each planted fault", *_stress(device)])
            )
        elif specs == ["all"] and any(map(device.defers_to, sound)):
            yield Check(name, "warning", fault, SPARE_POCL)
        else:
            yield Check(name, "failed", fault, remedy_for(device, fault))
