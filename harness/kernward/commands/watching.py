"""Running a command under a watcher: the tracing library, Oclgrind or compute-sanitizer."""

import functools
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from kernward.child.protocol import Job
from kernward.model.devices import SIMULATOR, Device, Requires
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, errors, in_order
from kernward.model.results import Observation, Reach
from kernward.runner.compute_sanitizer import under_each_tool
from kernward.runner.discovery import discover, sanitized_gpus
from kernward.runner.runner import Runner
from kernward.runner.sanitizer import oclgrind_only, with_reports
from kernward.tracing.judge import NOTHING_LAUNCHED, TraceReport, judge, with_ending
from kernward.tracing.library import PLAIN, Tracing, recording
from kernward.tracing.signatures import Signatures

Ended = tuple[Observation, int | None]
"""With the program's status, or None if it did not end by itself."""
Run = Callable[[Mapping[str, str], Sequence[str]], Ended]
"""Runs the program in an environment, behind the words of a wrapper, if any."""

_all_devices = functools.cache(discover)
_GROUNDS_TO_SKIP = (Code.COMMAND_FAILED, Code.BUILD_FAILED, Code.GEOMETRY, Code.LOCAL_MEMORY)
"""How a program may find that a device does not suit it."""


def watched_env(env: Mapping[str, str], device: Device | None) -> dict[str, str]:
    return {**env, **(oclgrind_only() if device and device.type == SIMULATOR else {})}


def observe_watched(
    runner: Runner, job: Job, device: Device | None, run: Run, env: Mapping[str, str]
) -> Observation:
    """Under a sanitizer a program is never guarded, and always traced: nothing else shows where it ran."""
    command = job.case.entry.command
    assert command is not None
    traced = functools.partial(_traced, runner, job, device, run)
    try:
        if command.dry_run:
            seen, _ = traced(env, Tracing(dry_run=command.dry_run))
            reach = Reach.CHECKED if seen.reach is Reach.RAN else seen.reach
            return replace(seen, reach=reach, verified=False, printed_ms=None, ran_on=("", ""))
        if device and device.type == SIMULATOR:
            with _collected() as (log, printed):
                seen, report = traced({**env, "OCLGRIND_LOG": log}, PLAIN)
            seen = with_reports(replace(seen, sources=report.sources if report else {}), printed[0])
            return _if_sanitized(seen, report, device, command.trace or command.guard)
        if device and device.sanitizer:
            asked = command.trace or command.guard
            return under_each_tool(
                device, lambda words: _if_sanitized(*traced(env, PLAIN, words), device, asked)
            )
        if device and (command.trace or command.guard):
            return _credited(*traced(env, Tracing(guard=command.guard)), job, device)
    except KernwardError as error:
        message, _, output = str(error).partition("\n")
        failure = Finding(code=Code.BUILD_FAILED, message=message, output=output)
        return Observation(reach=Reach.NOTHING, findings=(failure,))
    return run(env, ())[0]


def _traced(
    runner: Runner,
    job: Job,
    device: Device | None,
    run: Run,
    env: Mapping[str, str],
    tracing: Tracing,
    wrapper: Sequence[str] = (),
) -> tuple[Observation, TraceReport | None]:
    signatures = Signatures(
        lambda: [*filter(None, [device]), *runner.devices],
        lambda one: runner.child(job.case.entry, one),
        job.settings.build_timeout,
        tracing.dry_run,
    )
    with recording(env, tracing) as record:
        seen, status = run(record.env, wrapper)
        if seen.reach is not Reach.RAN and status is None:
            return seen, None
        report = judge(record.folder, signatures, job.limits, status, tracing=tracing)
    if seen.reach is not Reach.RAN:  # It skipped itself, which does not excuse a wrong launch.
        if all(one.code in _GROUNDS_TO_SKIP for one in errors(report.findings)):
            return seen, None
        seen = replace(seen, reach=Reach.RAN, reason="")
    report = with_ending(report, seen.findings, tracing)
    notes, launches = (*seen.notes, *report.notes), sum(report.launches.values())
    return replace(seen, findings=report.findings, notes=notes, launches=launches), report


def _credited(seen: Observation, report: TraceReport | None, job: Job, device: Device) -> Observation:
    """The result goes to the device that the program used, which must meet the entry's `requires` too."""
    if report is None:
        return seen
    if job.case.test and NOTHING_LAUNCHED in seen.findings:  # A suite has tests of the host's code too.
        findings = tuple(one for one in seen.findings if one != NOTHING_LAUNCHED)
        return replace(seen, findings=findings, notes=(*seen.notes, NOTHING_LAUNCHED.message))
    others = [one for one in report.devices if one.name and not one.is_of(device)]
    notes = (f"the program chose {one.name}, not its worker's {device.name}" for one in others)
    seen = replace(seen, notes=(*seen.notes, *dict.fromkeys(notes)))
    if any(one.is_of(device) for one in report.devices) or not (others or not report.launches):
        return seen
    if not others:
        return replace(seen, ran_on=("", ""))
    demanding = any(one != Requires() for one in job.case.requires)
    used = next((one for one in _all_devices() if others[0].is_of(one)), None) if demanding else None
    if used and (unfit := job.case.unfit(replace(used, labels=device.labels))):
        message = f"the program ran on {used.name}, and the entry {unfit}"
        failure = Finding(
            code=Code.COMMAND_FAILED, message=message, hint="pass it its device with `device_args`"
        )
        seen = replace(seen, findings=in_order([*seen.findings, failure]))
    return replace(seen, ran_on=others[0])


def _if_sanitized(seen: Observation, report: TraceReport | None, device: Device, traced: bool) -> Observation:
    """A program that got past the sanitizer has not passed. `traced`: the entry itself demands launches."""
    if report is None:
        return seen
    tool = "compute-sanitizer" if device.sanitizer else "Oclgrind"
    # Only OpenCL's devices have a driver in the record, and compute-sanitizer does not see OpenCL.
    escaped = [one for one in report.devices if not one.is_of(device) or (device.sanitizer and one.driver)]
    failures = [one for one in errors(seen.findings) if traced or one != NOTHING_LAUNCHED]
    # Where Oclgrind saw nothing and there is a GPU to try next, this may be a CUDA program.
    premature = not report.launches and not device.sanitizer and bool(sanitized_gpus())
    if failures and not premature:
        elsewhere = escaped and len(escaped) == len(report.devices)
        return replace(seen, ran_on=escaped[0]) if elsewhere else seen
    if report.launches and not escaped:
        return seen
    reason = (
        f"it launched on {escaped[0].name}, outside {tool}"
        if escaped
        else f"it launched nothing under {tool}"
    )
    return Observation(reach=Reach.NOTHING, reason=reason, output=seen.output)


@contextmanager
def _collected() -> Iterator[tuple[str, list[str]]]:
    """A pipe's path, and after the block what was written to it. Each process would truncate a file."""
    printed: list[str] = []
    with tempfile.TemporaryDirectory(prefix="kernward-") as folder, ThreadPoolExecutor(1) as pool:
        os.mkfifo(pipe := Path(folder, "log"))
        with os.fdopen(os.open(pipe, os.O_RDWR), "rb") as stream:
            lines = pool.submit(lambda: b"".join(iter(stream.readline, b"\0\n")))
            try:
                yield str(pipe), printed
            finally:
                pipe.write_bytes(b"\n\0\n")
                printed.append(lines.result().decode(errors="replace"))
