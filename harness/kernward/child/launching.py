"""A trial: one run of a checked plan, with what is needed to judge it."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pyopencl as cl

from kernward.child.memory import Memory
from kernward.child.protocol import Phase
from kernward.child.verify.layouts import BufferLayout, layouts_for
from kernward.model.arrays import numpy_type
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.operations import Tensor
from kernward.model.plans import Fill, Kernel, Launch, Local, Plan, Pointer, Scalar, Struct, Value
from kernward.model.types import ScalarType, element_type, parse_type
from kernward.runtimes.opencl.context import Context

_STATUS = cl.status_code
_REFUSALS = {
    _STATUS.INVALID_WORK_GROUP_SIZE: Code.GEOMETRY,
    _STATUS.INVALID_WORK_ITEM_SIZE: Code.GEOMETRY,
    _STATUS.INVALID_GLOBAL_WORK_SIZE: Code.GEOMETRY,
    _STATUS.INVALID_ARG_INDEX: Code.ARG_COUNT,
    _STATUS.INVALID_KERNEL_ARGS: Code.ARG_COUNT,
    _STATUS.INVALID_ARG_SIZE: Code.ARG_TYPE,
    _STATUS.INVALID_ARG_VALUE: Code.ARG_TYPE,
}

Argument: TypeAlias = cl.Buffer | cl.LocalMemory | bytes


@dataclass(frozen=True)
class Executable:
    """A checked plan with its kernels loaded."""

    plan: Plan
    kernels: Mapping[Kernel, cl.Kernel]
    elements: Mapping[str, ScalarType]
    """Each buffer's element type."""
    _bound: dict[int, tuple[cl.Kernel, list[Pointer | Argument]]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )
    """By the id of each launch enqueued so far: its kernel, and its values as the driver takes them."""

    def run(self, context: Context, memory: Memory, phase: Phase = Phase.LAUNCH) -> None:
        """Run to the end. It waits between different kernels, so that a crash names the right one."""
        for name, steps in itertools.groupby(self.plan.steps, _name):
            with context.announce(phase, name):
                try:
                    for step in steps:
                        self.enqueue(context, memory, step)
                    context.queue.finish()
                except cl.Error as error:
                    raise FindingError(_driver_failure(name, context, error)) from None

    def enqueue(self, context: Context, memory: Memory, step: Launch | Fill) -> cl.Event:
        """`step` is one of the plan's own."""
        if isinstance(step, Fill):
            buffer = memory[step.buffer]
            element = element_type(step.type) if step.type else self.elements[step.buffer]
            pattern = np.array([step.value]).astype(numpy_type(element)).view(np.uint8)
            size = buffer.size - step.offset if step.bytes is None else step.bytes
            return cl.enqueue_fill_buffer(
                context.queue, buffer.whole, pattern, buffer.zone + step.offset, size
            )
        if id(step) not in self._bound:
            self._bound[id(step)] = self.kernels[step.kernel], list(map(_argument, step.args))
        kernel, values = self._bound[id(step)]
        set_arguments(
            kernel,
            (
                memory[one.buffer].view(one.offset, one.bytes) if isinstance(one, Pointer) else one
                for one in values
            ),
        )
        local = tuple(step.local_size) if step.local_size else None
        return cl.enqueue_nd_range_kernel(context.queue, kernel, tuple(step.global_size), local)


def set_arguments(kernel: cl.Kernel, values: Iterable[Argument]) -> None:
    """Every argument on every launch: a kernel object remembers the last ones."""
    # `set_arg` reaches bytes by way of a C++ exception, which takes 80 times as long as the call itself.
    set_bytes = getattr(kernel, "_set_arg_buf", kernel.set_arg)
    for index, value in enumerate(values):
        (set_bytes if isinstance(value, bytes) else kernel.set_arg)(index, value)


def _name(step: Launch | Fill) -> str:
    return step.kernel.name if isinstance(step, Launch) else f"a fill of {step.buffer}"


def _argument(value: Value) -> Pointer | Argument:
    if isinstance(value, Pointer):
        return value
    return cl.LocalMemory(value.bytes) if isinstance(value, Local) else _packed(value)


def _packed(value: Scalar | Struct) -> bytes:
    if isinstance(value, Scalar):
        spec = parse_type(value.type)
        return np.array(value.lanes, numpy_type(spec.scalar)).tobytes().ljust(spec.element_size, b"\0")
    packed = b""
    for member, offset in zip(value.fields, value.offsets, strict=False):
        packed = packed.ljust(offset, b"\0") + _packed(member)
    return packed.ljust(value.offsets[-1], b"\0")


def _driver_failure(kernel: str, context: Context, error: cl.Error) -> Finding:
    code = _REFUSALS.get(error.code, Code.CRASH)
    verb = "reported a fault in" if code is Code.CRASH else "refused the launch of"
    return Finding(
        code=code,
        message=f"the driver {verb} {kernel} on {context.device.model}: {error}",
        kernel=kernel,
        hint="on a GPU this is usually a stray address, or a group that needs too many registers"
        if code is Code.CRASH
        else "",
    )


@dataclass(frozen=True, kw_only=True)
class Trial:
    tensors: tuple[Tensor, ...]
    executable: Executable
    seed: int

    def slots(self, first_poison: int = 0) -> list[BufferLayout]:
        return layouts_for(self.tensors, self.executable.plan, self.seed, first_poison)

    def attributed(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Each finding with the last kernel that was given its buffer, one that writes it if any does."""
        return tuple(map(self._attributed, findings))

    def _attributed(self, finding: Finding) -> Finding:
        users = [
            (value.access != "in", number, launch.kernel)
            for number, launch in enumerate(self.executable.plan.launches)
            for value in launch.args
            if isinstance(value, Pointer) and value.buffer == finding.subject
        ]
        if not users:
            return finding
        kernel = max(users, key=lambda user: user[:2])[2]
        return replace(finding, kernel=kernel.name, place=", ".join(map(str, kernel.files)))


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...]
    uncompared: tuple[str, ...] = ()
    """Outputs that were held against no reference."""
    notes: tuple[str, ...] = ()
