"""Judging a whole record, in one pass and in bounded memory."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernward.messages import nearest
from kernward.model.devices import Limits, limits_for
from kernward.model.findings import Code, Finding, errors, in_order
from kernward.model.signatures import Signature
from kernward.suite.limits import limits_of_architecture
from kernward.tracing import statuses
from kernward.tracing.calls import PENDING
from kernward.tracing.causes import FindingsByCause
from kernward.tracing.damage import damage
from kernward.tracing.launches import check_arguments, check_launched, check_sizes, compare
from kernward.tracing.library import PLAIN, Tracing
from kernward.tracing.objects import (
    NULL_KERNEL,
    Api,
    Built,
    Captured,
    DeviceName,
    Event,
    Faulted,
    Form,
    Kernel,
    KernelAsked,
    Lacking,
    Launched,
    MemoryEvent,
    NeverLaunched,
    Poisoned,
    Program,
    Trace,
    Unfinished,
    Unseen,
)
from kernward.tracing.replay import events
from kernward.tracing.signatures import OPTIONS, Signatures, describe, saved

_REMEMBERED = 10_000
_LOG_KEPT = 4000


Watcher = Callable[[Launched, Signature | None], None]
Collector = Callable[[Captured, Signature | None], None]
_WORTH_ANOTHER_TRY = (Code.GEOMETRY, Code.LOCAL_MEMORY, Code.COMMAND_FAILED)
_EVERY_GPU = {
    Api.CUDA: Limits(work_group=1024, work_items=(1024, 1024, 64), groups=(2**31 - 1, 65535, 65535)),
    Api.HIP: Limits(work_group=1024),
}
NOTHING_LAUNCHED = Finding(
    code=Code.COMMAND_FAILED,
    message="the traced program launched no OpenCL kernel, so nothing was checked",
    hint="nor did it launch one through CUDA or HIP, in any process that kept LD_PRELOAD",
)
_NOTHING_IN_DRY_RUN = Finding(
    code=Code.COMMAND_FAILED,
    message="the dry run saw no launch, so nothing was checked",
    hint="the program may have stopped early, at a call that is not served or a result that it needed",
)
_NULL_KERNEL_USED = Finding(
    code=Code.COMMAND_FAILED,
    message=f"the host went on with {NULL_KERNEL}",
    hint="check the error code of the call that looks the kernel up",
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
    sources: Mapping[str, str]
    """The file of each kernel's source."""


def judge(
    folder: Path,
    signatures: Signatures,
    limits: Limits,
    status: int | None,
    watcher: Watcher | None = None,
    tracing: Tracing = PLAIN,
    collector: Collector | None = None,
) -> TraceReport:
    """`status` is the program's, or None if it was stopped.

    `watcher` is shown every launch, and `collector` those that were captured.
    """
    if tracing.dry_run:
        limits = limits.tightened(limits_of_architecture(tracing.dry_run.partition(":")[0]))
    checker = _EventChecker(signatures, limits, status, watcher, tracing.dry_run)
    for event in events(folder, tracing.guard):
        if not isinstance(event, Captured):
            checker.take(event)
        elif collector:
            collector(event, checker.signature(event.launched.kernel))
    return checker.report()


def with_ending(report: TraceReport, ending: Sequence[Finding], tracing: Tracing) -> TraceReport:
    """Adds what the program's own status and output say. In a dry run its results mean nothing."""
    notes = list(report.notes)
    if tracing.dry_run:
        notes += [f"{one.message}, with no kernel run" for one in ending if one.code is not Code.TIMEOUT]
        if report.launches:
            notes.append(f"a dry run for {tracing.dry_run}: launches were checked, and no kernel ran")
        ending = [one for one in ending if one.code is Code.TIMEOUT]
    elif any(one.code is Code.OUT_OF_BOUNDS for one in errors(report.findings)):
        # As a finding, the crash would come before its cause.
        notes += [one.message for one in ending if one.code is Code.CRASH]
        ending = [one for one in ending if one.code is not Code.CRASH]
    return replace(report, findings=in_order([*report.findings, *ending]), notes=tuple(notes))


class _EventChecker:
    """`_checked` maps the shape of a launch to its findings, each with what would excuse it, if anything.

    `_unread` maps a reason to the kernels that have no signature because of it, and `_unbuilt` a source or
    binary to its last failed build.
    """

    def __init__(
        self,
        signatures: Signatures,
        limits: Limits,
        status: int | None,
        watcher: Watcher | None,
        dry_run: str,
    ) -> None:
        self._dry_run, self._faulted = dry_run, False
        self._signatures, self._limits, self._status, self._watcher = signatures, limits, status, watcher
        self._causes = FindingsByCause()
        self._checked: dict[Hashable, list[tuple[Finding, Hashable]]] = {}
        self._launches: Counter[str] = Counter()
        self._devices: dict[DeviceName, None] = {}
        self._unread: dict[str, dict[str, None]] = {}
        self._notes: dict[str, None] = {}
        self._unbuilt: dict[bytes, Finding] = {}
        self._made: set[str] = set()
        self._sources: dict[str, str] = {}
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
        elif isinstance(event, MemoryEvent):
            self._damaged(event)
        elif isinstance(event, Lacking):
            self._causes.add([_lacking(event.name)])
        elif isinstance(event, Unseen) and event.lost:
            hint = "a record takes up to 4 GiB of TMPDIR; make room, or trace a shorter run"
            self._causes.add([Finding(code=Code.COMMAND_FAILED, message=event.why, hint=hint)])
        elif isinstance(event, Unseen):
            self._notes[event.why] = None

    def report(self) -> TraceReport:
        findings = self._causes.close()
        notes = [
            f"argument types of {', '.join(names)} were left to the driver: {reason}"
            for reason, names in self._unread.items()
        ]
        if not self._launches and not errors(findings):
            if self._dry_run:
                findings = (_NOTHING_IN_DRY_RUN, *findings)
            elif self._status == 0:
                findings = (NOTHING_LAUNCHED, *findings)
            else:  # How it ended says more.
                notes.append(NOTHING_LAUNCHED.message)
        if self._last and (self._status is None or self._status < 0):
            notes.append(f"the last kernel launched was {self._last}")
        return TraceReport(
            findings=findings,
            notes=(*notes, *self._notes),
            launches=self._launches,
            devices=tuple(self._devices),
            sources=self._sources,
        )

    def _launched(self, event: Launched) -> None:
        kernel, causes = event.kernel, self._causes
        if self._watcher:
            self._watcher(event, self.signature(kernel))
        if statuses.is_left_over(event.status):
            self._left_over(event)
            return
        if not event.status:
            self._launches[kernel.name] += 1
            self._last, self._devices[event.device] = kernel.name, None
            for whole in (event.sizes.whole, None) if causes.open else ():
                excused = (kernel.name, whole), event.work
                causes.excuse(excused, "the host then tried again, with success")
        shape = event.shape
        if (found := self._checked.get(shape)) is None:
            if len(self._checked) >= _REMEMBERED:
                self._checked.clear()
            found = self._checked[shape] = self._check(event)
        for finding, excuse in found:
            if excuse is None:
                causes.add([finding])
            else:
                causes.add_until((excuse, event.work), finding)

    def _check(self, event: Launched) -> list[tuple[Finding, Hashable]]:
        kernel = event.kernel
        signature = self.signature(kernel)
        if others := self._signatures.other_architectures(kernel.program):
            message = f"{kernel.name} has no code for {self._dry_run}, only for {', '.join(others)}"
            place, hint = str(saved(kernel.program)), f"build it with --offload-arch={self._dry_run}"
            return [(Finding(code=Code.KERNEL_MISSING, message=message, place=place, hint=hint), None)]
        if kernel.program.form is Form.SOURCE:
            self._sources[kernel.name] = str(saved(kernel.program))
        limits = self._limits_of(event)
        if event.packed and event.packed.data is None:
            self._notes[f"the arguments of {kernel.name} were not read: their sizes are unknown"] = None
        if event.by_extension and len(kernel.arguments) < (kernel.count or 0):
            self._notes[f"arguments that {kernel.name} got through an extension were not seen"] = None
        found = check_launched(event, signature, limits)
        if self._dry_run and event.packed and event.packed.after_results and 0 in event.sizes.whole:
            self._notes[
                f"a launch of {kernel.name} was empty, perhaps because no kernel had run before it"
            ] = None
            found = [one for one in found if one.code is not Code.GEOMETRY]
        if event.status >= 0:
            return [(finding, None) for finding in found]
        # A tuner may ask too much of a device and go on with other sizes. A launch that no device
        # would take is made good only by the same global size. Either needs the same arguments.
        lenient = replace(signature, max_work_group=None) if signature else None
        malformed = errors(check_sizes(event, compare(kernel, lenient, event.packed), Limits()))
        excuse = kernel.name, event.sizes.whole if malformed else None
        return [(one, excuse if one.code in _WORTH_ANOTHER_TRY else None) for one in found]

    def _limits_of(self, event: Launched) -> Limits:
        """CUDA and HIP refuse what a device cannot do, so only what holds for all their GPUs is needed."""
        api = event.kernel.program.api
        if api is Api.OPENCL:
            return limits_for(self._signatures.device(event.device), self._limits)
        return self._limits.under(api.name.lower()).tightened(_EVERY_GPU[api])

    def _left_over(self, event: Launched) -> None:
        if not self._faulted:
            message = f"a kernel before {event.kernel.name} failed: {statuses.name_of(event.status)}"
            self._causes.add(
                [Finding(code=statuses.code_of(event.status), message=message, hint="--guard names it")]
            )
        self._faulted = True

    def _damaged(self, event: MemoryEvent) -> None:
        if isinstance(event, Poisoned) and event.trace is Trace.PLAIN_NAN:
            on_nvidia = any("NVIDIA" in one.name or "Tesla" in one.name for one in self._devices)
            if not (on_nvidia and event.buffer.use):
                return
        self._faulted |= isinstance(event, Faulted)
        self._causes.add([damage(event, self.signature, failed=bool(self._status))])

    def _never_launched(self, kernel: Kernel) -> None:
        statuses_seen = {argument.status for argument in kernel.arguments.values()}
        # A program that is stopped may be in the middle of a call that is quite right.
        if any(statuses_seen) and not (self._status is None and PENDING in statuses_seen):
            comparison = compare(kernel, self.signature(kernel))
            self._causes.add(check_arguments(kernel, comparison, complete=False))

    def _built(self, event: Built) -> None:
        if not event.status:
            self._causes.excuse(Code.BUILD_FAILED, "the host went on to another build")
            return
        verb = "load" if event.program.api else "build"
        others = ", ".join(self._signatures.other_architectures(event.program))
        message = f"{describe(event.program)} does not {verb}: {statuses.name_of(event.status)}"
        finding = replace(_about(event.program, Code.BUILD_FAILED, message), output=event.log[:_LOG_KEPT])
        if event.program.api:
            finding = replace(finding, hint=f"it has code only for {others}" * bool(others))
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
        elif statuses.code_of(status) is Code.KERNEL_MISSING and name not in self._made:
            held = self._signatures.names(program)
            close = nearest(name, held, 3)
            hint = f"nearest: {', '.join(close)}" if close else f"it holds {', '.join(held[:8])}" * bool(held)
            message = f"{name} is not in the program that the host asked for it"
            missing = Finding(
                code=Code.KERNEL_MISSING, message=message, kernel=name, place=str(saved(program)), hint=hint
            )
            self._causes.add_until(name, missing)

    def signature(self, kernel: Kernel) -> Signature | None:
        found = self._signatures.of(kernel)
        if isinstance(found, str):
            self._unread.setdefault(found, {})[kernel.name] = None
            return None
        return found


def _lacking(name: str) -> Finding:
    return Finding(
        code=Code.COMMAND_FAILED,
        message=f"the program called {name}, which the dry run does not serve",
        subject=name,
        hint="it was told hipErrorNotSupported, so launches that depend on the call were not checked",
        warning=True,
    )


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
