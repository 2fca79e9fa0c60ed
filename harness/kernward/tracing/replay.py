"""From the calls in a process's record to events, by keeping each object's state as the driver does."""

import functools
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from kernward.formats.cxx_names import cxx_name
from kernward.model.signatures import Kind
from kernward.tracing.aftermath import Aftermath
from kernward.tracing.calls import OMISSIONS, PENDING, VERSION, Call, Tag, read_calls, text_of
from kernward.tracing.dispatches import Dispatches
from kernward.tracing.objects import (
    NULL_KERNEL,
    UNKNOWN_KERNEL,
    Argument,
    Built,
    DeviceName,
    Event,
    Form,
    Kernel,
    KernelAsked,
    Lacking,
    Launched,
    NeverLaunched,
    Program,
    Resource,
    Sizes,
    Unfinished,
    Unseen,
)

_FORMS = {Tag.SOURCE: Form.SOURCE, Tag.BINARY: Form.BINARY, Tag.OPAQUE: Form.OPAQUE}
_KINDS = {Tag.BUFFER: Kind.BUFFER, Tag.IMAGE: Kind.IMAGE, Tag.SAMPLER: Kind.SAMPLER, Tag.PIPE: Kind.OTHER}
_NEW_KERNEL = frozenset((Tag.KERNEL, Tag.CLONE))
_ACCESS = {2: "write-only", 4: "read-only"}
_UNKNOWN_COUNT = 2**32 - 1
_UNKNOWN = Program(Form.OPAQUE)
_NO_DEVICE = DeviceName()


def events(folder: Path, guarded: bool = False) -> Iterator[Event]:
    """Process by process, in the order in which they first called a driver."""
    for file in sorted(folder.glob("*.calls")):
        process = _Process(guarded)
        yield from process.replay(file)
        yield from process.loose_ends()


class _Process:
    """OpenCL's objects by handle. A handle that the driver gives out again replaces its former object.

    `_references` counts a resource's owners. `_failed` holds each thread's failed build until its log comes,
    and `_pending` each thread's call that never returned.
    """

    def __init__(self, guarded: bool) -> None:
        self._devices: dict[int, DeviceName] = {}
        self._programs: dict[int, Program] = {}
        self._kernels: dict[int, Kernel] = {}
        self._resources: dict[int, Resource] = {}
        self._references: dict[int, int] = {}
        self._releases = 0
        self._failed: dict[int, Built] = {}
        self._pending: dict[int, Unfinished] = {}
        self._exiting: int | None = None
        self._by_extension = False
        self._dispatches = Dispatches(self._programs, self._devices, self._pending)
        self._aftermath = Aftermath(guarded)

    def replay(self, file: Path, end: int | None = None) -> Iterator[Event]:
        calls = read_calls(file, end)
        tag, _, lost, words, parent = next(calls, (0, 0, 0, (), b""))
        if lost or tag != Tag.START or words[0] != VERSION:
            cause = os.strerror(lost).lower() if lost else "its file has no valid start"
            yield Unseen(f"the record of process {file.stem.partition('-')[2]} is incomplete: {cause}", True)
            if not lost:
                return
        if parent:
            self._inherit(file.with_name(os.fsdecode(parent)), words[1])
        handlers: dict[int, Callable[[Call], Event | None]] = {
            **dict.fromkeys(_FORMS, self._program),
            **dict.fromkeys(_KINDS, self._resource),
            **dict.fromkeys((Tag.BUILD, Tag.COMPILE, Tag.LINK, Tag.LINKED), self._build),
            **dict.fromkeys((Tag.RETAIN, Tag.RELEASE), self._count),
            **dict.fromkeys(_NEW_KERNEL, self._kernel),
            Tag.DEVICE: self._device,
            Tag.EXTENSION: self._extension,
            Tag.LOG: self._log,
            Tag.ARGUMENT: self._argument,
            Tag.LAUNCH: self._launch,
            Tag.EXIT: self._exit,
            Tag.OMITTED: lambda call: Unseen(OMISSIONS[call[3][0]], False),
            Tag.LACKING: lambda call: Lacking(text_of(call[4])),
            **self._dispatches.handlers,
            **self._aftermath.handlers,
        }
        for call in calls:
            if call[0] in _NEW_KERNEL and (former := self._kernels.get(call[3][0])) and former.untried:
                yield NeverLaunched(former)
            if (handler := handlers.get(call[0])) and (event := handler(call)):
                if isinstance(event, Launched):
                    self._aftermath.follow(call[1], event)
                yield event

    def loose_ends(self) -> Iterator[Event]:
        # A thread that exits in good order may leave another one in the middle of a call.
        if self._exiting is None or self._exiting in self._pending:
            yield from self._pending.values()
        for kernel in self._kernels.values():
            if kernel.untried:
                yield NeverLaunched(kernel)

    def _inherit(self, parent: Path, end: int) -> None:
        deque(self.replay(parent, end), maxlen=0)
        self._pending.clear()
        for kernel in self._kernels.values():
            kernel.untried = False

    def _exit(self, call: Call) -> None:
        self._exiting = call[1]

    def _device(self, call: Call) -> None:
        *_, (handle, length), text = call
        self._devices[handle] = DeviceName(text_of(text[:length]).strip(), text_of(text[length:]).strip())

    def _extension(self, call: Call) -> Event | None:
        name = text_of(call[4])
        self._by_extension |= name.startswith("clSetKernelArg")
        if name.startswith("clCommandNDRangeKernel"):
            return Unseen("launches in command buffers are not seen, and the program may use them", False)
        return None

    def _program(self, call: Call) -> Event | None:
        tag, _, status, (handle,), content = call
        program = Program(_FORMS[Tag(tag)], content)
        if handle:
            self._programs[handle] = program
        return Built(program, status) if status else None

    def _build(self, call: Call) -> Event | None:
        tag, thread, status, (handle, device, *handles), text = call
        folder, options, *names = map(os.fsdecode, text.split(b"\0"))
        others = [self._programs.get(other, _UNKNOWN) for other in handles]
        if tag in (Tag.LINK, Tag.LINKED):
            program = Program(
                Form.LINKED, units=tuple(unit for one in others for unit in one.units or (one,))
            )
        else:
            headers = tuple(zip(names, (other.content for other in others), strict=False))
            program = replace(self._programs.get(handle, _UNKNOWN), headers=headers)
        program = replace(
            program, options=options, folder=folder, device=self._devices.get(device, _NO_DEVICE)
        )
        if status == PENDING:
            self._pending[thread] = Unfinished("build", program=program)
        elif status:
            self._failed[thread] = Built(program, status)
        elif handle:
            self._programs[handle] = program
            return Built(program, status)
        return None

    def _log(self, call: Call) -> Event | None:
        failed = self._failed.pop(call[1], None)
        return failed._replace(log=text_of(call[4]).strip()) if failed else None

    def _kernel(self, call: Call) -> Event | None:
        tag, _, status, (handle, origin, *count), text = call
        if tag == Tag.CLONE:
            one = self._kernel_of(origin)
            self._kernels[handle] = replace(one, arguments=dict(one.arguments))
            return None
        name, program = text_of(text), self._programs.get(origin, _UNKNOWN)
        if handle:
            self._kernels[handle] = Kernel(name, program, None if count[0] == _UNKNOWN_COUNT else count[0])
        return KernelAsked(cxx_name(name) if not handle else name, program, status)

    def _kernel_of(self, handle: int) -> Kernel:
        if handle not in self._kernels:
            self._kernels[handle] = Kernel(UNKNOWN_KERNEL if handle else NULL_KERNEL, _UNKNOWN, None)
        return self._kernels[handle]

    def _resource(self, call: Call) -> None:
        tag, _, _, (handle, flags, size, parent, origin, number), _ = call
        self._references[handle] = 1
        self._resources[handle] = Resource(
            _KINDS[Tag(tag)], number, size, origin if parent else None, _ACCESS.get(flags & 7, "")
        )

    def _count(self, call: Call) -> None:
        tag, _, _, (handle,), _ = call
        if handle in self._references:
            self._references[handle] += 1 if tag == Tag.RETAIN else -1
            if not self._references[handle]:
                del self._references[handle], self._resources[handle]
                self._releases += 1

    def _argument(self, call: Call) -> None:
        _, thread, status, (handle, index, size, mode), data = call
        kernel, argument = self._kernel_of(handle), Argument(size, mode, data, status, None)
        if size == 8 and (resource := self._resources.get(argument.word or 0)):
            argument = Argument(size, mode, data, status, resource)
        kernel.hold(index, argument)
        if status:
            kernel.untried = True
        if status == PENDING:
            self._pending[thread] = Unfinished(f"setting of argument {index} of {kernel.name}", kernel.name)

    def _launch(self, call: Call) -> Event:
        _, thread, status, words, _ = call
        kernel = self._kernel_of(words[0])
        kernel.untried = False
        if kernel.releases != self._releases:
            self._forget_released(kernel)
        if status == PENDING:
            self._pending[thread] = Unfinished(f"launch of {kernel.name}", kernel.name)
        device = self._devices.get(words[1], _NO_DEVICE)
        return Launched(kernel, _sizes(words[2:]), device, status, self._by_extension)

    def _forget_released(self, kernel: Kernel) -> None:
        """A kernel does not keep its arguments alive."""
        kernel.releases = self._releases
        for index, argument in kernel.arguments.items():
            if argument.resource and self._resources.get(argument.word or 0) is not argument.resource:
                kernel.hold(index, argument._replace(resource=None))


@functools.lru_cache(maxsize=1024)
def _sizes(words: tuple[int, ...]) -> Sizes:
    dimensions, given, *numbers = words
    rest = iter(numbers)
    whole, group, offset = (
        tuple(itertools.islice(rest, dimensions)) if given >> bit & 1 else None for bit in range(3)
    )
    return Sizes(dimensions, whole or (), group, offset)
