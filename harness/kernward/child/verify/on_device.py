"""Verification that keeps inputs, reference and comparison on the device.

The device only says which buffers are suspect. Those come back, and the host's checks describe them.
"""

import functools
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernward.child.launching import Executable, Judgement, Trial
from kernward.child.memory import GuardedBuffer, Memory
from kernward.child.protocol import Phase
from kernward.child.verify import kernels
from kernward.child.verify.bounds import Expected
from kernward.child.verify.kernels import MOST_POSITIONS
from kernward.child.verify.layouts import BufferLayout, check_input, check_zones
from kernward.child.verify.on_host import judge_output
from kernward.child.verify.oracles import OperationOracle
from kernward.child.verify.outputs import Output
from kernward.child.verify.patterns import coordinates
from kernward.model.arrays import bits_type, numpy_type
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.operations import Tensor
from kernward.model.plans import Buffer
from kernward.model.types import element_type
from kernward.runtimes.opencl.context import Context
from kernward.suite.blame import blame

_FEWEST_POSITIONS, _OPERATIONS = 2, 1 << 17
_AGREEMENT = 2.0**-40
"""Of an element's magnitude. Two float64 sums differ by far less, and a float32 sum by far more."""
_ROWS = 3
"""The reference's values, its magnitudes, and the output."""


@dataclass(frozen=True)
class Sample:
    slot: BufferLayout
    positions: NDArray[Any]
    want: NDArray[Any]

    def confirm(self, oracle: OperationOracle, want: NDArray[Any], magnitude: NDArray[Any]) -> Expected:
        """NumPy's values with the device's bounds. Raises FindingError if the two references disagree."""
        assert self.slot.tensor is not None
        agree = np.abs(want - self.want) <= _AGREEMENT * np.nan_to_num(magnitude, posinf=0)
        agree |= (want == self.want) | (np.isnan(want) & np.isnan(self.want))
        if not agree.all():
            first = int(agree.argmin())
            element = coordinates(self.slot.tensor, int(self.positions[first]))
            raise FindingError(
                Finding(
                    code=Code.MISMATCH,
                    message=f"the device reference of {oracle.operation.name} disagrees with NumPy",
                    subject=f"{self.slot.name}.want",
                    expected=f"{element} = {self.want[first]}",
                    actual=str(want[first]),
                    hint="the fault is in the reference or its compiler; KERNWARD_VERIFY_ON=host avoids both",
                )
            )
        return oracle.around(self.slot.tensor, self.want, magnitude)


def draw(oracle: OperationOracle, slot: BufferLayout, slots: Sequence[BufferLayout], seed: int) -> Sample:
    """The last element, where tails go wrong, and seeded others: fewer where each costs more."""
    with blame(f"{oracle.operation.name}.reference_at"):
        each = max(oracle.operation.cost(oracle.problem) / slot.size, 1)
        count = min(max(math.ceil(_OPERATIONS / each), _FEWEST_POSITIONS), MOST_POSITIONS)
        # Not with NumPy's generator, whose import would be a tenth of a Find.
        chosen = random.Random(seed).sample(range(slot.size - 1), min(count, slot.size) - 1)
        positions = np.array([*sorted(chosen), slot.size - 1])
        inputs = {one.name: one.seeded for one in slots if one.seeded}
        want = oracle.operation.reference_at(oracle.problem, inputs, slot.name, positions)
        if want is None or np.shape(want) != positions.shape:
            raise KernwardError(f"a device reference needs one value for each of {len(positions)} positions")
    return Sample(slot, positions, np.asarray(want, np.float64))


_REPORT = ".report"
_ANSWERS: tuple[np.dtype[Any], ...] = np.dtype(np.float64), np.dtype(np.float32)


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
    with Memory(context, reuse=True) as memory:
        return _DeviceVerifier(context, memory, trial, oracle).judge(reference)


class _DeviceVerifier:
    """The buffers of one trial on the device.

    Each wait for a shared GPU costs a turn of every other process on it, so all that the host needs comes
    back in one read of `_report`: a flag for each buffer, then three rows of samples for each output.
    `_distrusted` is set where the device's bounds are too wide to mean anything, and NumPy must compute
    the whole reference.
    """

    def __init__(self, context: Context, memory: Memory, trial: Trial, oracle: OperationOracle) -> None:
        self._context, self._memory, self._trial, self._oracle = context, memory, trial, oracle
        self._slots = trial.slots()
        self._outputs = [slot for slot in self._slots if slot.written]
        words = len(self._slots) + len(self._outputs) * _ROWS * MOST_POSITIONS
        self._report = self._filled(_REPORT, 8 * words, 0)
        self._distrusted = False

    def judge(self, reference: Executable | None) -> Judgement:
        self._prepare(slot for slot in self._slots if slot.tensor)
        # First, since it needs an `inout` tensor's old values, and may have a workspace of its own.
        samples = self._run_reference(reference) if reference else []
        self._prepare(slot for slot in self._slots if not slot.tensor)
        self._trial.executable.run(self._context, self._memory)
        self._inspect(samples)
        report = self._report.read(np.dtype(np.uint64))
        suspect = {slot.name for slot, flag in zip(self._slots, report, strict=False) if flag}
        rows = report[len(self._slots) :].reshape(-1, _ROWS, MOST_POSITIONS)
        suspect |= {one.slot.name for one, own in zip(samples, rows, strict=False) if self._doubts(one, own)}
        findings = [each for slot in self._slots if slot.name in suspect for each in self._explain(slot)]
        uncompared = () if reference else tuple(slot.name for slot in self._outputs)
        return Judgement(self._trial.attributed(findings), uncompared)

    def _filled(self, name: str, size: int, byte: int) -> GuardedBuffer:
        buffer = self._memory.allocate(name, size + -size % 4, guarded=False)
        cl.enqueue_fill_buffer(
            self._context.queue, buffer.whole, np.uint32(byte * 0x01010101), 0, buffer.size
        )
        return buffer

    def _prepare(self, slots: Iterable[BufferLayout]) -> None:
        for slot in slots:
            kernels.prepare(self._context, self._memory.allocate(slot.name, slot.bytes), slot)

    def _run_reference(self, reference: Executable) -> list[Sample]:
        for buffer in reference.plan.scratch:
            self._filled(buffer.name, buffer.size * element_type(buffer.dtype).size, 0xFF)
        reference.run(self._context, self._memory, Phase.VERIFY)
        samples = [draw(self._oracle, slot, self._slots, self._trial.seed) for slot in self._outputs]
        for number, sample in enumerate(samples):
            for row, (answer, dtype) in enumerate(zip(self._answers(sample.slot), _ANSWERS, strict=True)):
                kernels.gather(
                    self._context, answer, dtype.itemsize, sample.positions, self._row(number, row)
                )
        return samples

    def _inspect(self, samples: list[Sample]) -> None:
        for number, slot in enumerate(self._slots):
            buffer, flag = self._memory[slot.name], (self._report.whole, np.int32(number))
            kernels.audit(self._context, buffer, slot, flag)
            if slot.written and samples:
                kernels.compare(
                    self._context, buffer, slot, self._answers(slot), self._oracle.tolerance, flag
                )
            elif slot.written:
                kernels.screen(self._context, buffer, slot, flag)
        for number, sample in enumerate(samples):
            buffer, itemsize = self._memory[sample.slot.name], sample.slot.element.size
            kernels.gather(self._context, buffer, itemsize, sample.positions, self._row(number, _ROWS - 1))

    def _doubts(self, sample: Sample, rows: NDArray[Any]) -> bool:
        """Whether NumPy, at its few positions, finds the output wrong or the bounds meaningless."""
        element = sample.slot.element
        want, magnitude, got = (
            row[: len(sample.positions)].astype(f"u{dtype.itemsize}").view(dtype)
            for row, dtype in zip(rows, (*_ANSWERS, numpy_type(element)), strict=True)
        )
        expected = sample.confirm(self._oracle, want, magnitude)
        vacuous = bool(sample.want.any() and not expected.wrong(np.zeros_like(got), element).any())
        self._distrusted |= vacuous
        return vacuous or bool(expected.wrong(got, element).any())

    def _row(self, output: int, row: int) -> kernels.Cell:
        return self._report.whole, np.int32(len(self._slots) + (output * _ROWS + row) * MOST_POSITIONS)

    def _answers(self, slot: BufferLayout) -> list[GuardedBuffer]:
        return [self._memory[f"{slot.name}.{part}"] for part in ("want", "magnitude")]

    def _explain(self, slot: BufferLayout) -> Iterator[Finding]:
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

    def _device_answer(self, slot: BufferLayout) -> Expected:
        assert slot.tensor is not None
        want, magnitude = (one.read(dtype) for one, dtype in zip(self._answers(slot), _ANSWERS, strict=True))
        return self._oracle.around(slot.tensor, want.reshape(slot.tensor.shape), magnitude)
