"""From the calls of CUDA and HIP to events. The library has already matched addresses with allocations."""

import functools
import os
import struct
from collections.abc import Callable, Mapping

from kernward.formats.cxx_names import cxx_name
from kernward.model.signatures import Kind
from kernward.tracing.calls import NO_ARGUMENT, PENDING, Call, Tag, text_of
from kernward.tracing.objects import (
    NULL_KERNEL,
    UNKNOWN_KERNEL,
    Api,
    Built,
    DeviceName,
    Embedded,
    Event,
    Form,
    Kernel,
    Launched,
    Packed,
    Pointed,
    Program,
    Resource,
    Sizes,
    Unfinished,
)

_UNREAD, _BY_ARRAY, _BY_BUFFER = range(3)
_IN_ITEMS, _AFTER_RESULTS = 1, 2
_HEAD_WORDS = 10


class Dispatches:
    """It shares a process's `programs`, `devices` and `pending` calls. `_packed` is by thread."""

    def __init__(
        self, programs: dict[int, Program], devices: Mapping[int, DeviceName], pending: dict[int, Unfinished]
    ) -> None:
        self._programs, self._devices, self._pending = programs, devices, pending
        self._kernels: dict[int, Kernel] = {}
        self._packed: dict[int, tuple[int, bytes]] = {}
        self.handlers: dict[int, Callable[[Call], Event | None]] = {
            Tag.MODULE: self._module,
            Tag.FUNCTION: self._function,
            Tag.PACKED: self._arguments,
            Tag.DISPATCH: self._launch,
        }

    def _module(self, call: Call) -> Event:
        _, _, status, (handle, api, offset, size), text = call
        file, _, content = text.partition(b"\0")
        embedded = Embedded(os.fsdecode(file), offset, size) if file else None
        form = Form.BINARY if content or embedded else Form.OPAQUE
        self._programs[handle] = Program(form, content, api=Api(api), embedded=embedded)
        return Built(self._programs[handle], status)

    def _function(self, call: Call) -> None:
        *_, (handle, api, module, known, size), text = call
        symbol = text_of(text[size:])
        slots = tuple(struct.iter_unpack("=II", text[:size])) if known else None
        self._kernels[handle] = Kernel(
            cxx_name(symbol) or (UNKNOWN_KERNEL if handle else NULL_KERNEL),
            self._programs.get(module) or Program(Form.OPAQUE, api=Api(api)),
            None if slots is None else len(slots),
            symbol=symbol,
            slots=slots,
        )

    def _arguments(self, call: Call) -> None:
        _, thread, status, (handle, passing), data = call
        self._packed[thread] = passing, data
        if status == PENDING:
            name = self._kernels[handle].name
            self._pending[thread] = Unfinished(f"reading of the arguments of {name}", name)

    def _launch(self, call: Call) -> Event:
        _, thread, status, words, _ = call
        kernel, flags = self._kernels[words[0]], words[2]
        if status == PENDING:
            self._pending[thread] = Unfinished(f"launch of {kernel.name}", kernel.name)
        passing, data = self._packed.pop(thread, (_UNREAD, b""))
        packed = Packed(
            None if passing == _UNREAD else data,
            passing == _BY_BUFFER,
            tuple(_pointed(words[at : at + 4]) for at in range(_HEAD_WORDS, len(words), 4)),
            words[9],
            bool(flags & _AFTER_RESULTS),
        )
        sizes = _sizes(words[3:6], words[6:9], bool(flags & _IN_ITEMS))
        return Launched(kernel, sizes, self._devices.get(words[1], DeviceName()), status, packed=packed)


@functools.lru_cache(maxsize=4096)
def _pointed(words: tuple[int, ...]) -> Pointed:
    place, number, size, offset = words
    argument = place >> 16 & 0xFFFF
    buffer = Resource(Kind.BUFFER, number, size, offset or None)
    return Pointed(None if argument == NO_ARGUMENT else argument, place & 0xFFFF, buffer, bool(place >> 32))


@functools.lru_cache(maxsize=1024)
def _sizes(grid: tuple[int, ...], block: tuple[int, ...], in_items: bool) -> Sizes:
    """In work-items, and in whole blocks: HIP lets the last one be smaller."""
    whole = [
        size + -size % max(step, 1) if in_items else size * step
        for size, step in zip(grid, block, strict=True)
    ]
    dimensions = max((axis + 1 for axis in range(3) if (whole[axis], block[axis]) != (1, 1)), default=1)
    return Sizes(dimensions, tuple(whole[:dimensions]), block[:dimensions], None)
