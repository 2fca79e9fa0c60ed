"""Judging a whole record, in one pass and in bounded memory."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from kernward.messages import nearest
from kernward.model.devices import Limits, limits_for
from kernward.model.findings import Code, Finding, errors, in_order
from kernward.model.signatures import Signature
from kernward.tracing import statuses
from kernward.tracing.launches import check_arguments, check_launched, check_sizes, compare
from kernward.tracing.objects import (
    NULL_KERNEL,
    Built,
    DeviceName,
    Event,
    Kernel,
    KernelAsked,
    Launched,
    NeverLaunched,
    Program,
    Unfinished,
)
from kernward.tracing.replay import PENDING, events
from kernward.tracing.signatures import OPTIONS, Signatures, describe, saved

_MOST_OPEN = 1000
_REMEMBERED = 10_000
_LOG_KEPT = 4000


class _FindingsByCause:
    """`_settled` has one finding a cause, an error if any. `open` holds errors by what would excuse them."""

    def __init__(self) -> None:
        self._settled: dict[Hashable, Finding] = {}
        self.open: dict[Hashable, dict[Hashable, Finding]] = {}

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            cause = _cause(finding)
            if cause not in self._settled or self._settled[cause].warning > finding.warning:
                self._settled[cause] = finding

    def add_until(self, excuse: Hashable, finding: Finding) -> None:
        self.open.setdefault(excuse, {}).setdefault(_cause(finding), finding)
        if len(self.open) > _MOST_OPEN:
            self._confirm(next(iter(self.open)))

    def excuse(self, excuse: Hashable, remark: str) -> None:
        self.add(
            replace(one, message=f"{one.message}; {remark}", hint="", output="", warning=True)
            for one in self.open.pop(excuse, {}).values()
        )

    def drop(self, excuse: Hashable) -> None:
        self.open.pop(excuse, None)

    def close(self) -> tuple[Finding, ...]:
        for excuse in list(self.open):
            self._confirm(excuse)
        return in_order(self._settled.values())

    def _confirm(self, excuse: Hashable) -> None:
        self.add(self.open.pop(excuse).values())


def _cause(finding: Finding) -> Hashable:
    return finding.code, finding.kernel, finding.subject, finding.place


Watcher = Callable[[Launched, Signature | None], None]
_WORTH_ANOTHER_TRY = (Code.GEOMETRY, Code.LOCAL_MEMORY, Code.COMMAND_FAILED)
_NOTHING_LAUNCHED = Finding(
    code=Code.COMMAND_FAILED,
    message="the traced program launched no OpenCL kernel, so nothing was checked",
    hint="tracing sees OpenCL only, not HIP or CUDA, and only through a shared library",
)
_NULL_KERNEL_USED = Finding(
    code=Code.COMMAND_FAILED,
    message=f"the host went on with {NULL_KERNEL}",
    hint="check the error code of clCreateKernel",
)


@dataclass(frozen=True, kw_only=True)
class TraceReport:
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    """What could not be checked, and why."""
    launches: Mapping[str, int]
    """Those that the driver accepted, by kernel."""
    devices: tuple[DeviceName, ...]
    """Those that kernels ran on."""


def judge(
    folder: Path, signatures: Signatures, limits: Limits, status: int | None, watcher: Watcher | None = None
) -> TraceReport:
    """`status` is the program's, or None if it was stopped. `watcher` is shown every launch."""
    checker = _EventChecker(signatures, limits, status, watcher)
    for event in events(folder):
        checker.take(event)
    return checker.report()


class _EventChecker:
    """`_checked` maps the shape of a launch to its findings, each with what would excuse it, if anything.

    `_unread` maps a reason to the kernels that have no signature because of it, and `_unbuilt` a source or
    binary to its last failed build.
    """

    def __init__(
        self, signatures: Signatures, limits: Limits, status: int | None, watcher: Watcher | None
    ) -> None:
        self._signatures, self._limits, self._status, self._watcher = signatures, limits, status, watcher
        self._causes = _FindingsByCause()
        self._checked: dict[Hashable, list[tuple[Finding, Hashable]]] = {}
        self._launches: Counter[str] = Counter()
        self._devices: dict[DeviceName, None] = {}
        self._unread: dict[str, dict[str, None]] = {}
        self._notes: dict[str, None] = {}
        self._unbuilt: dict[bytes, Finding] = {}
        self._made: set[str] = set()
        self._last = ""

    def take(self, event: Event) -> None:
        if isinstance(event, (Launched, NeverLaunched)) and event.kernel.name == NULL_KERNEL:
            self._causes.add([_NULL_KERNEL_USED])
        elif isinstance(event, Launched):
            self._launched(event)
        elif isinstance(event, NeverLaunched):
            self._never_launched(event.kernel)
        elif isinstance(event, Built):
            self._built(event)
        elif isinstance(event, KernelAsked):
            self._asked(event)
        elif isinstance(event, Unfinished):
            self._causes.add([_unfinished(event, self._status)])
        elif event.lost:
            hint = "a record takes up to 4 GiB of TMPDIR; make room, or trace a shorter run"
            self._causes.add([Finding(code=Code.COMMAND_FAILED, message=event.why, hint=hint)])
        else:
            self._notes[event.why] = None

    def report(self) -> TraceReport:
        findings = self._causes.close()
        notes = [
            f"argument types of {', '.join(names)} were left to the driver: {reason}"
            for reason, names in self._unread.items()
        ]
        if not self._launches and not errors(findings):
            if self._status == 0:
                findings = (_NOTHING_LAUNCHED, *findings)
            else:  # How it ended says more.
                notes.append(_NOTHING_LAUNCHED.message)
        if self._last and (self._status is None or self._status < 0):
            notes.append(f"the last kernel launched was {self._last}")
        return TraceReport(
            findings=findings,
            notes=(*notes, *self._notes),
            launches=self._launches,
            devices=tuple(self._devices),
        )

    def _launched(self, event: Launched) -> None:
        kernel, causes = event.kernel, self._causes
        if self._watcher:
            self._watcher(event, self._signature(kernel))
        if not event.status:
            self._launches[kernel.name] += 1
            self._last, self._devices[event.device] = kernel.name, None
            for whole in (event.sizes.whole, None) if causes.open else ():
                excused = (kernel.name, whole), kernel.work
                causes.excuse(excused, "the host then tried again, with success")
        shape = (kernel.name, kernel.program.digest, kernel.shape, event[1:])
        if (found := self._checked.get(shape)) is None:
            if len(self._checked) >= _REMEMBERED:
                self._checked.clear()
            found = self._checked[shape] = self._check(event)
        for finding, excuse in found:
            if excuse is None:
                causes.add([finding])
            else:
                causes.add_until((excuse, kernel.work), finding)

    def _check(self, event: Launched) -> list[tuple[Finding, Hashable]]:
        kernel = event.kernel
        signature = self._signature(kernel)
        limits = limits_for(self._signatures.device(event.device), self._limits)
        if event.by_extension and len(kernel.arguments) < (kernel.count or 0):
            self._notes[f"arguments that {kernel.name} got through an extension were not seen"] = None
        found = check_launched(event, signature, limits)
        if event.status >= 0:
            return [(finding, None) for finding in found]
        # A tuner may ask too much of a device and go on with other sizes. A launch that no device
        # would take is made good only by the same global size. Either needs the same arguments.
        lenient = replace(signature, max_work_group=None) if signature else None
        malformed = errors(check_sizes(event, compare(kernel, lenient), Limits()))
        excuse = kernel.name, event.sizes.whole if malformed else None
        return [(one, excuse if one.code in _WORTH_ANOTHER_TRY else None) for one in found]

    def _never_launched(self, kernel: Kernel) -> None:
        statuses_seen = {argument.status for argument in kernel.arguments.values()}
        # A program that is stopped may be in the middle of a call that is quite right.
        if any(statuses_seen) and not (self._status is None and PENDING in statuses_seen):
            comparison = compare(kernel, self._signature(kernel))
            self._causes.add(check_arguments(kernel, comparison, complete=False))

    def _built(self, event: Built) -> None:
        if not event.status:
            self._causes.excuse(Code.BUILD_FAILED, "the host went on to another build")
            return
        message = f"{describe(event.program)} does not build: {statuses.name_of(event.status)}"
        finding = replace(_about(event.program, Code.BUILD_FAILED, message), output=event.log[:_LOG_KEPT])
        self._unbuilt[event.program.content] = finding
        self._causes.add_until(Code.BUILD_FAILED, finding)

    def _asked(self, event: KernelAsked) -> None:
        name, program, status = event
        if not status:
            self._made.add(name)
            self._causes.drop(name)  # The host was searching its programs.
        elif status == statuses.INVALID_PROGRAM_EXECUTABLE:  # The host did not notice.
            message = f"the host asked for {name} in {describe(program)}, which it had not built"
            never_built = Finding(code=Code.BUILD_FAILED, message=message, kernel=name)
            self._causes.add([self._unbuilt.get(program.content, never_built)])
        elif status == statuses.INVALID_KERNEL_NAME and name not in self._made:
            held = self._signatures.names(program)
            close = nearest(name, held, 3)
            hint = f"nearest: {', '.join(close)}" if close else f"it holds {', '.join(held[:8])}" * bool(held)
            message = f"{name} is not in the program that the host asked for it"
            missing = Finding(
                code=Code.KERNEL_MISSING, message=message, kernel=name, place=str(saved(program)), hint=hint
            )
            self._causes.add_until(name, missing)

    def _signature(self, kernel: Kernel) -> Signature | None:
        found = self._signatures.of(kernel)
        if isinstance(found, str):
            self._unread.setdefault(found, {})[kernel.name] = None
            return None
        return found


def _unfinished(event: Unfinished, status: int | None) -> Finding:
    code, ending = (Code.TIMEOUT, "was stopped") if status is None else (Code.CRASH, "died")
    if event.program:
        return _about(event.program, code, f"a process {ending} in the build of {describe(event.program)}")
    return Finding(code=code, message=f"a process {ending} in the {event.what}", kernel=event.kernel)


def _about(program: Program, code: Code, message: str) -> Finding:
    options = f"the options {program.options}" if program.options else "no options"
    where = f", in {program.folder}" * bool(program.folder)
    where += f", for {program.device.name}" * bool(program.device.name)
    hint = f"it was built with {options} (saved beside it in {OPTIONS}){where}"
    return Finding(code=code, message=message, subject=program.digest, hint=hint)
