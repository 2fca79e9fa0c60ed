"""Verification that keeps inputs, reference and comparison on the device.

The device only says which buffers are suspect. Those come back, and the host's checks describe them.
"""

import functools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from kernward.driver.buffers import Memory
from kernward.driver.context import Context
from kernward.driver.launching import Executable
from kernward.model.arrays import bits_type, numpy_type
from kernward.model.findings import Finding
from kernward.model.operations import Tensor
from kernward.model.phases import Phase
from kernward.model.plans import Buffer
from kernward.model.types import element_type
from kernward.verify.bounds import Expected, relative_bound
from kernward.verify.guards import check_input, check_zones
from kernward.verify.on_host import judge_output
from kernward.verify.oracles import OperationOracle
from kernward.verify.outputs import Output
from kernward.verify.sampling import draw
from kernward.verify.slots import Slot
from kernward.verify.trials import Judgement, Trial

_SOURCE = Path(__file__).with_name("verify.cl")
_FLAGS = ".flags"
_DOUBLE, _FLOAT = np.dtype(np.float64), np.dtype(np.float32)


def answer_buffers(tensors: tuple[Tensor, ...]) -> list[Buffer]:
    """What a device reference fills."""
    return [
        Buffer(name=f"{tensor.name}.{part}", dtype=dtype, size=tensor.size)
        for tensor in tensors
        if tensor.access != "in"
        for part, dtype in (("want", "double"), ("magnitude", "float"))
    ]


def verify_on_device(
    context: Context, trial: Trial, oracle: OperationOracle, reference: Executable | None
) -> Judgement:
    """`reference` is None for a problem that is not to be validated."""
    with Memory(context) as memory:
        return _Bench(context, memory, trial, oracle).judge(reference)


class _Bench:
    """The buffers of one trial on the device.

    `_suspect` names the buffers that the host must look at. `_distrusted` is set where the device's
    bounds are too wide to mean anything, and NumPy must compute the whole reference.
    """

    def __init__(self, context: Context, memory: Memory, trial: Trial, oracle: OperationOracle) -> None:
        self._context, self._memory, self._trial, self._oracle = context, memory, trial, oracle
        self._program = context.programs.from_source(_SOURCE, ())
        self._slots = trial.slots()
        self._outputs = [slot for slot in self._slots if slot.written]
        self._suspect: set[str] = set()
        self._distrusted = False

    def judge(self, reference: Executable | None) -> Judgement:
        self._prepare(slot for slot in self._slots if slot.tensor)
        # First, since it needs an `inout` tensor's old values, and may have a workspace of its own.
        samples = self._run_reference(reference) if reference else []
        self._prepare(slot for slot in self._slots if not slot.tensor)
        self._trial.executable.run(self._context, self._memory)
        self._flag(compare=reference is not None)
        for slot, positions, expected in samples:
            got = self._memory[slot.name].read_at(numpy_type(slot.element), positions)
            if self._distrusted or expected.wrong(got, slot.element).any():
                self._suspect.add(slot.name)
        findings = [
            each for slot in self._slots if slot.name in self._suspect for each in self._explain(slot)
        ]
        uncompared = () if reference else tuple(slot.name for slot in self._outputs)
        return Judgement(self._trial.attributed(findings), uncompared)

    def _prepare(self, slots: Iterable[Slot]) -> None:
        for slot in slots:
            self._memory.allocate(slot.name, slot.bytes)
            self._sweep("prepare", slot, np.int32(slot.seeded is not None), _seed(slot))

    def _run_reference(self, reference: Executable) -> list[tuple[Slot, Any, Expected]]:
        for buffer in reference.plan.scratch:
            size = buffer.size * element_type(buffer.dtype).size
            whole = self._memory.allocate(buffer.name, size, guarded=False).whole
            cl.enqueue_fill_buffer(self._context.queue, whole, np.uint8(0xFF), 0, size)
        reference.run(self._context, self._memory, Phase.VERIFY)
        samples = []
        for slot in self._outputs:
            sample = draw(self._oracle, slot, self._slots, self._trial.seed)
            expected = sample.confirm(
                self._oracle,
                self._memory[f"{slot.name}.want"].read_at(_DOUBLE, sample.positions),
                self._memory[f"{slot.name}.magnitude"].read_at(_FLOAT, sample.positions),
            )
            zeros = np.zeros(len(sample.positions), numpy_type(slot.element))
            self._distrusted |= bool(sample.want.any() and not expected.wrong(zeros, slot.element).any())
            samples.append((slot, sample.positions, expected))
        return samples

    def _flag(self, compare: bool) -> None:
        flags = self._memory.allocate(_FLAGS, 4 * len(self._slots), guarded=False)
        flags.write(np.zeros(len(self._slots), np.int32))
        tolerance = self._oracle.tolerance
        for number, slot in enumerate(self._slots):
            flag = flags.whole, np.int32(number)
            self._sweep(
                "audit", slot, np.int32(slot.seeded is not None and not slot.written), _seed(slot), *flag
            )
            if slot.written and compare:
                answers = (self._memory[f"{slot.name}.{part}"].whole for part in ("want", "magnitude"))
                smallest_normal = 2.0 ** (1 - slot.element.max_exponent) if slot.element.precision else 0
                bounds = relative_bound(slot.element, tolerance), tolerance.absolute, smallest_normal
                self._sweep("compare", slot, *answers, *map(np.float64, bounds), *flag)
            elif slot.written:
                self._sweep("screen", slot, *flag)
        raised = flags.read(np.dtype(np.int32))
        self._suspect.update(slot.name for slot, flag in zip(self._slots, raised, strict=True) if flag)

    def _sweep(self, kernel: str, slot: Slot, *args: cl.Buffer | np.generic) -> None:
        buffer, element = self._memory[slot.name], slot.element
        zone, digits = buffer.zone // element.size, element.precision or -(element.kind == "signed")
        layout = np.uint64(zone), np.uint64(slot.size), np.int32(element.size), np.int32(digits)
        self._context.sweep(
            self._program.kernel(kernel),
            slot.size + 2 * zone,
            buffer.whole,
            *layout,
            np.uint64(slot.poison),
            *args,
        )

    def _explain(self, slot: Slot) -> Iterator[Finding]:
        buffer = self._memory[slot.name]
        after = buffer.read(bits_type(slot.element))
        yield from check_zones(slot, after)
        if slot.written:
            output = Output(slot, after, self._slots)
            yield from judge_output(
                output, self._oracle.validate, lambda: self._expected, lambda _: output.poisoned()
            )
        elif slot.tensor:
            yield from check_input(slot, slot.image(buffer.zone), after)

    @functools.cached_property
    def _expected(self) -> Mapping[str, Expected]:
        if self._oracle.validate and not self._distrusted:
            answers = {slot.name: self._device_answer(slot) for slot in self._outputs}
            if all(np.isfinite(one.want).all() and np.isfinite(one.scale).all() for one in answers.values()):
                return answers
        return self._oracle.expected(
            {slot.name: slot.values(slot.image(0)) for slot in self._slots if slot.seeded}
        )

    def _device_answer(self, slot: Slot) -> Expected:
        assert slot.tensor is not None
        want = self._memory[f"{slot.name}.want"].read(_DOUBLE).reshape(slot.tensor.shape)
        return self._oracle.around(slot.tensor, want, self._memory[f"{slot.name}.magnitude"].read(_FLOAT))


def _seed(slot: Slot) -> np.uint32:
    return np.uint32(slot.seeded.seed if slot.seeded else 0)
