"""`kernward trace`: check the OpenCL, CUDA and HIP calls of an unmodified program."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from kernward.cli.main import Exit, print_json
from kernward.commands.step import cannot_start, judge_exit
from kernward.messages import counted
from kernward.model.devices import Limits
from kernward.model.errors import KernwardError
from kernward.model.findings import errors
from kernward.model.results import Outcome
from kernward.model.signatures import Signature
from kernward.reports.records import to_record
from kernward.reports.text import render_finding, visible
from kernward.runner.discovery import discover
from kernward.runner.supervisor import Pool
from kernward.suite.limits import amd_architecture, named_limits
from kernward.suite.nodes import Node, NodeError
from kernward.suite.plugins import load_registry
from kernward.suite.settings import parse_settings
from kernward.tracing import statuses
from kernward.tracing.capture import Capture
from kernward.tracing.judge import TraceReport, judge, with_ending
from kernward.tracing.launches import compare, describe_sizes
from kernward.tracing.library import Tracing, recording
from kernward.tracing.objects import Launched
from kernward.tracing.signatures import Signatures

_CAPTURE_LIMIT = "64 MiB"


def configure_trace(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- PROGRAM [ARGS...]"
    shown = parser.add_mutually_exclusive_group()
    shown.add_argument("-v", "--launches", action="store_true", help="print each launch with its arguments")
    shown.add_argument("--json", action="store_true", help="print JSON; the program's output goes to stderr")
    parser.add_argument("--limits", metavar="GPU", help="hold launches to a GPU's limits too, as --kw-limits")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--guard", action="store_true", help="guard and poison the program's own allocations")
    mode.add_argument("--dry-run", metavar="ARCH", help="stand in for HIP on an AMD GPU, such as gfx90a")
    parser.add_argument(
        "--capture", metavar="FOLDER", type=Path, help="write each distinct launch as an entry"
    )
    parser.add_argument("--capture-kernels", metavar="PATTERN", help="only kernels named so, as in 'Xgemm*'")
    parser.add_argument(
        "--capture-limit", metavar="SIZE", help=f"the most to write (default: {_CAPTURE_LIMIT})"
    )
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="PROGRAM", help="and its arguments")


def run_trace(args: argparse.Namespace) -> int:
    words = args.words[args.words[:1] == ["--"] :]
    if not words:
        raise KernwardError("name a program to trace, as in: kernward trace -- ./test_conv2d --verbose")
    limits = named_limits(args.limits, Path.cwd()) if args.limits else Limits()
    build_timeout = parse_settings(os.environ, load_registry()).build_timeout
    tracing = _tracing(args)
    capture = Capture(args.capture, tracing.capture) if args.capture else None
    with recording(os.environ, tracing) as record, closing(Pool()) as pool:
        status, interrupted = _run_in_front(words, record.env, args.json)
        signatures = Signatures(discover, pool.child, build_timeout, tracing.dry_run)
        watcher = _print_launch if args.launches else None
        ended, collector = None if interrupted else status, capture.take if capture else None
        report = judge(record.folder, signatures, limits, ended, watcher, tracing, collector)
    if capture:
        report = replace(report, notes=(*report.notes, *capture.notes()))
    if interrupted:
        report = replace(report, notes=(*report.notes, f"{words[0]} was interrupted before its end"))
    else:
        report = with_ending(report, list(judge_exit(words[0], status)), tracing)
    if args.json:
        _print_json(report, status, tracing)
    else:
        _print_text(report)
    if interrupted:
        return Exit.INTERRUPTED
    return Exit.FOUND if errors(report.findings) else Exit.OK


def _tracing(args: argparse.Namespace) -> Tracing:
    if args.capture and args.dry_run:
        raise KernwardError("--capture saves what kernels write, and under --dry-run none runs")
    if not args.capture and (args.capture_kernels or args.capture_limit):
        raise KernwardError("--capture-kernels and --capture-limit go with --capture FOLDER")
    limit = args.capture_limit or _CAPTURE_LIMIT
    try:
        size = Node(int(limit) if limit.isdecimal() else limit, ("--capture-limit",)).size()
    except NodeError as error:
        raise KernwardError(str(error)) from None
    return Tracing(
        guard=args.guard,
        dry_run="" if args.dry_run is None else amd_architecture(args.dry_run),
        capture=size if args.capture else 0,
        kernels=args.capture_kernels or "*",
    )


def _run_in_front(words: Sequence[str], env: Mapping[str, str], quiet: bool) -> tuple[int, bool]:
    """Its status, and whether it was interrupted. It shares this process's terminal and descriptors."""
    received = []
    process = None

    def receive(number: int, frame: object) -> None:
        received.append(number)
        # The terminal sends a Ctrl-C to the program itself, and its first may be the program's to handle.
        if process and (number != signal.SIGINT or len(received) > 1):
            process.send_signal(number if len(received) == 1 else signal.SIGKILL)

    former = {
        number: signal.signal(number, receive)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        process = subprocess.Popen(words, env=env, stdout=sys.stderr if quiet else None, close_fds=False)
        return process.wait(), bool(received)
    except OSError as error:
        raise KernwardError(cannot_start(words, Path.cwd(), env.get("PATH"), error).message) from None
    finally:
        for number, handler in former.items():
            signal.signal(number, handler)


def _print_launch(launched: Launched, signature: Signature | None) -> None:
    comparison = compare(launched.kernel, signature, launched.packed)
    names = [one.name for one in comparison.declared]
    shown = (
        f"{''.join(names[index : index + 1]) or f'#{index}'} = {value.type_name}"
        for index, value in enumerate(comparison.passed)
    )
    refusal = f": {statuses.name_of(launched.status)}" if launched.status < 0 else ""
    print(visible(f"{launched.kernel.name}({', '.join(shown)}) {describe_sizes(launched)}{refusal}"))


def _print_text(report: TraceReport) -> None:
    for finding in report.findings:
        print(visible(render_finding(finding)))
    for note in report.notes:
        print(visible(f"note: {note}"))
    total, failures = sum(report.launches.values()), len(errors(report.findings))
    devices = ", ".join(dict.fromkeys(device.name for device in report.devices if device.name))
    print(
        f"kernward trace: {total} {'launch' if total == 1 else 'launches'} of "
        f"{counted(len(report.launches), 'kernel')}{f' on {devices}' * bool(devices)}, "
        f"{counted(failures, 'finding') if failures else 'no findings'}"
    )


def _print_json(report: TraceReport, status: int, tracing: Tracing) -> None:
    clean = Outcome.CHECKED if tracing.dry_run else Outcome.PASSED
    print_json(
        outcome=Outcome.FAILED if errors(report.findings) else clean,
        status=status,
        launches=sum(report.launches.values()),
        kernels=dict(report.launches),
        devices=[device._asdict() for device in report.devices],
        findings=to_record(report.findings),
        notes=report.notes,
    )
