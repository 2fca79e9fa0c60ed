"""Enqueueing the steps of a plan that has passed its contract check."""

import copy
import itertools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from kernward.child.checking import CheckedPlan
from kernward.child.memory import Memory
from kernward.child.modules import build_options, choose, load
from kernward.child.protocol import CannotRun, Phase
from kernward.child.session import Session
from kernward.child.verify.inputs import Contents, seeded_inputs
from kernward.child.verify.layouts import BufferLayout, layouts_for
from kernward.contract.parameters import pointer_type
from kernward.model.arrays import numpy_type
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.plans import Fill, Image, ImageSampler, Kernel, Launch, Local, Pointer, Scalar, Struct
from kernward.model.signatures import Signature
from kernward.model.types import element_type, parse_type
from kernward.runtimes.base import Argument, DriverError, Function

_CRASH_HINT = "on a GPU this is usually a stray address, or a group that needs too many registers"

Hook = Callable[[Memory, Launch], None]


class LoadedPlan:
    """A checked plan with its kernels loaded and its arguments packed. Without `inputs`, it gets plain ones.

    Making one raises CannotRun where its code is for another architecture or runtime.
    """

    def __init__(
        self,
        session: Session,
        checked: CheckedPlan,
        seed: int = 0,
        inputs: Mapping[str, Contents] | None = None,
    ) -> None:
        assert session.device is not None
        if reason := checked.why_not_on(session.device):
            raise CannotRun(reason)
        self.session, self.tensors, self.plan, self.seed = session, checked.tensors, checked.plan, seed
        self.inputs = seeded_inputs(self.tensors, seed) if inputs is None else inputs
        self.layouts = layouts_for(self.tensors, self.plan, self.inputs)
        self.versions: dict[Kernel, Signature] = {}
        self._functions: dict[Kernel, Function] = {}
        for kernel, versions in checked.signatures.items():
            signature = choose(session, versions)
            if isinstance(signature, str):
                raise CannotRun(signature)
            self.versions[kernel], self._functions[kernel] = signature, load(session, kernel, signature)
        self._bound: Mapping[int, list[Pointer | Local | ImageSampler | bytes]] = {
            id(launch): _arguments(launch, self.versions[launch.kernel].language)
            for launch in self.plan.launches
        }
        self._before: Hook | None = None

    def varied(self, *, header: Path | None = None, before: Hook | None = None) -> Self:
        """The same plan with its sources built behind `header`, or with `before` called for each launch."""
        other = copy.copy(self)
        other._before = before
        if header:
            build = self.session.programs.with_header
            other._functions = {
                kernel: build(header, one.file, build_options(kernel, one.format), kernel.name).function(
                    one.name
                )
                for kernel, one in self.versions.items()
            }
        return other

    def run(self, memory: Memory, phase: Phase = Phase.LAUNCH, only: Sequence[Launch | Fill] = ()) -> None:
        """Run to the end. It waits between different kernels, so that a crash names the right one."""
        context = self.session.context
        for name, steps in itertools.groupby(only or self.plan.steps, _name):
            with self.session.announce(phase, name):
                try:
                    self.enqueue(memory, steps)
                    context.synchronize()
                except DriverError as error:
                    crashed = error.code is Code.CRASH
                    verb = "reported a fault in" if crashed else "refused the launch of"
                    message = f"the driver {verb} {name} on {context.device.model}: {error}"
                    hint = error.hint or _CRASH_HINT * crashed
                    failure = Finding(code=error.code, message=message, kernel=name, hint=hint)
                    raise FindingError(failure) from None

    def enqueue(self, memory: Memory, steps: Iterable[Launch | Fill]) -> None:
        """`steps` are the plan's own."""
        for step in steps:
            if isinstance(step, Fill):
                self._fill(memory, step)
                continue
            if self._before:
                self._before(memory, step)
            function, values = self._functions[step.kernel], self._bound[id(step)]
            with ExitStack() as images:
                arguments = [self._argument(memory, one, images) for one in values]
                self.session.context.launch(function, arguments, step.global_size, step.local_size)

    def _argument(
        self, memory: Memory, value: Pointer | Local | ImageSampler | bytes, stack: ExitStack
    ) -> Argument:
        if isinstance(value, bytes | Local):
            return value
        if isinstance(value, Pointer) and not isinstance(value, Image):
            return memory[value.buffer].view(value.offset, value.bytes)
        from kernward.runtimes.opencl import images

        if isinstance(value, ImageSampler):
            return images.sampler_of(self.session.context, value)
        buffer = memory[value.buffer]
        element = pointer_type(value, {one.name: one.storage for one in self.layouts}).scalar
        return stack.enter_context(
            images.image_of(self.session.context, buffer.whole, buffer.zone + value.offset, value, element)
        )

    def layouts_with_other_poison(self) -> list[BufferLayout]:
        return layouts_for(self.tensors, self.plan, self.inputs, first_poison=1)

    def attributed(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        """Each finding with the last kernel that was given its buffer, one that writes it if any does."""
        return tuple(map(self._attributed, findings))

    def _attributed(self, finding: Finding) -> Finding:
        users = [
            (value.access != "in", number, launch.kernel)
            for number, launch in enumerate(self.plan.launches)
            for value in launch.args
            if isinstance(value, Pointer) and value.buffer == finding.subject
        ]
        if not users:
            return finding
        kernel = max(users, key=lambda user: user[:2])[2]
        return replace(finding, kernel=kernel.name, place=", ".join(map(str, kernel.files)))

    def _fill(self, memory: Memory, fill: Fill) -> None:
        buffer = memory[fill.buffer]
        own = next(layout.element for layout in self.layouts if layout.name == fill.buffer)
        pattern = np.array([fill.value]).astype(numpy_type(element_type(fill.type) if fill.type else own))
        size = buffer.size - fill.offset if fill.bytes is None else fill.bytes
        self.session.context.fill(buffer.whole, pattern.tobytes(), buffer.zone + fill.offset, size)


def _name(step: Launch | Fill) -> str:
    return step.kernel.name if isinstance(step, Launch) else f"a fill of {step.buffer}"


def _arguments(launch: Launch, language: str) -> list[Pointer | Local | ImageSampler | bytes]:
    passed = [_packed(one, language) if isinstance(one, Scalar | Struct) else one for one in launch.args]
    return [*passed, Local(bytes=launch.shared)] if launch.shared else [*passed]


def _packed(value: Scalar | Struct, language: str) -> bytes:
    if isinstance(value, Scalar):
        spec = parse_type(value.type)
        if type(value.value) is int and spec.scalar.is_integer:  # Most are, and NumPy takes far longer.
            return value.value.to_bytes(spec.scalar.size, sys.byteorder, signed=spec.scalar.kind == "signed")
        return np.array(value.lanes, numpy_type(spec.scalar)).tobytes().ljust(spec.layout(language)[0], b"\0")
    packed, offsets = b"", value.offsets_in(language)
    for member, offset in zip(value.fields, offsets, strict=False):
        packed = packed.ljust(offset, b"\0") + _packed(member, language)
    return packed.ljust(offsets[-1], b"\0")
