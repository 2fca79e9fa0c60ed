"""`kernward doctor`: try each device for real, and say what to do about any that fails."""

import argparse
import json
import os
import textwrap
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass

from kernward.cli.main import Exit
from kernward.disk import home_folder
from kernward.model.devices import Device
from kernward.model.errors import KernwardError
from kernward.runner.discovery import discover, select
from kernward.runner.health import SPARE_POCL, missing_gpu_remedies, remedy_for, self_test
from kernward.runner.supervisor import Pool
from kernward.suite.plugins import load_registry
from kernward.suite.settings import parse_settings


@dataclass(frozen=True)
class Check:
    name: str
    status: str
    """`ok`, `warning` or `failed`."""
    detail: str
    remedy: str = ""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        action="append",
        metavar="SPEC",
        help="as --kw-device, or `default` (default: every device)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> Exit:
    checks = []
    for check in (*_set_up(), *_devices(args.device or ["all"])):
        checks.append(check)
        if not args.json:
            summary, _, more = check.detail.partition("\n")
            print(f"{check.status:<8}{check.name}: {summary}")
            for text in filter(None, (more, check.remedy and f"-> {check.remedy}")):
                print(textwrap.indent(text, " " * 8))
    if args.json:
        print(json.dumps({"version": 1, "checks": [asdict(check) for check in checks]}, indent=2))
    return Exit.FOUND if any(check.status == "failed" for check in checks) else Exit.OK


def _set_up() -> Iterator[Check]:
    try:
        registry = load_registry()
        parse_settings(os.environ, registry)
        yield Check("plugins", "ok", f"{len(registry.solvers)} solvers for {', '.join(registry.operations)}")
        yield Check("state", "ok", str(home_folder()))
    except KernwardError as error:
        yield Check("set-up", "failed", str(error))


def _devices(specs: list[str]) -> Iterator[Check]:
    present: list[Device] = []
    try:
        present = discover()
        chosen = select(present, [] if specs == ["default"] else specs)
    except KernwardError as error:
        chosen = []
        yield Check("devices", "failed", str(error))
    for detail, remedy in missing_gpu_remedies(present):
        yield Check("GPU", "warning", detail, remedy)
    sound: list[Device] = []
    for device in chosen:
        with closing(Pool()) as pool:
            fault = self_test(pool, device)
        name = f"device {device.index}, {device}"
        if not fault:
            sound.append(device)
            yield Check(name, "ok", "ran a kernel, and showed each planted fault")
        elif specs == ["all"] and device.vendor == "pocl" and any(one.vendor == "pocl" for one in sound):
            yield Check(name, "warning", fault, SPARE_POCL)
        else:
            yield Check(name, "failed", fault, remedy_for(device, fault))
