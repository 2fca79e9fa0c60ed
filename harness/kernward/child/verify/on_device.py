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
from numpy.typing import NDArray

from kernward.child.launching import LoadedPlan
from kernward.child.memory import GuardedBuffer, Memory
from kernward.child.protocol import Phase
from kernward.child.verify import kernels
from kernward.child.verify.bounds import Expected
from kernward.child.verify.inputs import Made
from kernward.child.verify.kernels import MOST_POSITIONS, SUMMARY_WORDS
from kernward.child.verify.layouts import BufferLayout, check_input, check_zones
from kernward.child.verify.on_host import judge_output
from kernward.child.verify.oracles import OperationOracle
from kernward.child.verify.outputs import Judgement, Output, all_alike, worst_share
from kernward.child.verify.patterns import coordinates
from kernward.model.arrays import bits_type, numpy_type
from kernward.model.errors import KernwardError
from kernward.model.findings import Code, Finding, FindingError
from kernward.model.operations import Tensor
from kernward.model.plans import Buffer
from kernward.suite.blame import blame

_FEWEST_POSITIONS, _OPERATIONS = 2, 1 << 17
_AGREEMENT = 2.0**-40
"""Of an element's magnitude. Two float64 sums differ by far less, and a float32 sum by far more."""
_ROWS = 3
"""The reference's values, its magnitudes, and the output."""


@dataclass(frozen=True)
class Sample:
    layout: BufferLayout
    positions: NDArray[Any]
    want: NDArray[Any]

    def confirm(self, oracle: OperationOracle, want: NDArray[Any], magnitude: NDArray[Any]) -> Expected:
        """NumPy's values with the device's bounds. Raises FindingError if the two references disagree."""
        assert self.layout.tensor is not None
        agree = np.abs(want - self.want) <= _AGREEMENT * np.nan_to_num(magnitude, posinf=0)
        agree |= (want == self.want) | (np.isnan(want) & np.isnan(self.want))
        if not agree.all():
            first = int(agree.argmin())
            element = coordinates(self.layout.tensor, int(self.positions[first]))
            raise FindingError(
                Finding(
                    code=Code.MISMATCH,
                    message=f"the device reference of {oracle.operation.name} disagrees with NumPy",
                    subject=f"{self.layout.name}.want",
                    expected=f"{element} = {self.want[first]}",
                    actual=str(want[first]),
                    hint="the fault is in the reference or its compiler; KERNWARD_VERIFY_ON=host avoids both",
                )
            )
        return oracle.around(self.layout.tensor, self.want, magnitude)


def draw(oracle: OperationOracle, layout: BufferLayout, layouts: Sequence[BufferLayout], seed: int) -> Sample:
    """The last element, where tails go wrong, and seeded others: fewer where each costs more."""
    with blame(f"{oracle.operation.name}.reference_at"):
        each = max(oracle.operation.cost(oracle.problem) / layout.size, 1)
        count = min(max(math.ceil(_OPERATIONS / each), _FEWEST_POSITIONS), MOST_POSITIONS)
        # Not with NumPy's generator, whose import would be a tenth of a Find.
        chosen = random.Random(seed).sample(range(layout.size - 1), min(count, layout.size) - 1)
        positions = np.array([*sorted(chosen), layout.size - 1])
        inputs = {one.name: one.seeded for one in layouts if one.seeded}
        want = oracle.operation.reference_at(oracle.problem, inputs, layout.name, positions)
        if want is None or np.shape(want) != positions.shape:
            raise KernwardError(f"a device reference needs one value for each of {len(positions)} positions")
    return Sample(layout, positions, np.asarray(want, np.float64))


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


def _answer_names(layout: BufferLayout) -> tuple[str, str]:
    return f"{layout.name}.want", f"{layout.name}.magnitude"


def verify_on_device(loaded: LoadedPlan, oracle: OperationOracle, reference: LoadedPlan | None) -> Judgement:
    """`reference` is None for a problem that is not to be validated."""
    with loaded.session.memory(reuse=True) as memory:
        return _DeviceVerifier(memory, loaded, oracle).judge(reference)


def misfits_on_device(loaded: LoadedPlan, oracle: OperationOracle, reference: LoadedPlan) -> int:
    """How many of the device reference's results their type cannot hold."""
    with loaded.session.memory(reuse=True) as memory:
        return _DeviceVerifier(memory, loaded, oracle).misfits(reference)


class _DeviceVerifier:
    """The buffers of one run on the device.

    Each wait for a shared GPU costs a turn of every other process on it, so all that the host needs comes
    back in one read of `_report`: a flag for each buffer, then three rows of samples for each output, then
    a summary of each output's comparison.
    `_distrusted` is set where the device's bounds are too wide to mean anything, and NumPy must compute
    the whole reference.
    """

    def __init__(self, memory: Memory, loaded: LoadedPlan, oracle: OperationOracle) -> None:
        self._session, self._memory, self._loaded, self._oracle = loaded.session, memory, loaded, oracle
        self._layouts = loaded.layouts
        self._outputs = [layout for layout in self._layouts if layout.written]
        self._summaries = len(self._layouts) + len(self._outputs) * _ROWS * MOST_POSITIONS
        words = self._summaries + len(self._outputs) * SUMMARY_WORDS
        self._report = self._filled(_REPORT, 8 * words, 0)
        self._distrusted = False
        self._shares: dict[str, float | None] = {}

    def misfits(self, reference: LoadedPlan) -> int:
        self._prepare(layout for layout in self._layouts if layout.seeded)
        self._compute(reference)
        for layout in self._outputs:
            limits, first = self._oracle.holdable(layout.element), (self._report.whole, np.int32(0))
            kernels.count_misfits(self._session, self._answers(layout)[0], layout.size, limits, first)
        return int(self._memory.read(_REPORT, np.dtype(np.uint64))[0])

    def judge(self, reference: LoadedPlan | None) -> Judgement:
        self._prepare(layout for layout in self._layouts if layout.tensor)
        # First, since it needs an `inout` tensor's old values, and may have a workspace of its own.
        samples = self._run_reference(reference) if reference else []
        self._prepare(layout for layout in self._layouts if not layout.tensor)
        self._loaded.run(self._memory)
        self._inspect(samples)
        report = self._memory.read(_REPORT, np.dtype(np.uint64))
        suspect = {layout.name for layout, flag in zip(self._layouts, report, strict=False) if flag}
        rows = report[len(self._layouts) : self._summaries].reshape(-1, _ROWS, MOST_POSITIONS)
        suspect |= {
            one.layout.name for one, own in zip(samples, rows, strict=False) if self._doubts(one, own)
        }
        # The device does not know what the host made, so the host looks at those inputs itself.
        suspect |= {one.name for one in self._layouts if isinstance(one.seeded, Made) and not one.written}
        notes = []
        summaries = report[self._summaries :].reshape(-1, SUMMARY_WORDS)
        for sample, (_, share, varied) in zip(samples, summaries, strict=False):
            self._shares[sample.layout.name] = float(np.uint32(share).view(np.float32))
            notes += [all_alike(sample.layout.name)] * bool(sample.layout.size > 1 and not varied)
        findings = [
            each for layout in self._layouts if layout.name in suspect for each in self._explain(layout)
        ]
        uncompared = () if reference else tuple(layout.name for layout in self._outputs)
        return Judgement(
            self._loaded.attributed(findings), uncompared, tuple(notes), worst_share(self._shares.values())
        )

    def _filled(self, name: str, size: int, byte: int) -> GuardedBuffer:
        buffer = self._memory.allocate(name, size + -size % 4, guarded=False)
        self._session.context.fill(buffer.whole, bytes([byte]) * 4, 0, buffer.size)
        return buffer

    def _prepare(self, layouts: Iterable[BufferLayout]) -> None:
        for layout in layouts:
            buffer = self._memory.allocate(layout.name, layout.bytes)
            if isinstance(layout.seeded, Made):
                self._memory.write_all({layout.name: layout.image(buffer.zone)})
            else:
                kernels.prepare(self._session, buffer, layout)

    def _compute(self, reference: LoadedPlan) -> None:
        for buffer in reference.plan.scratch:
            self._filled(buffer.name, buffer.nbytes, 0xFF)
        reference.run(self._memory, Phase.VERIFY)

    def _run_reference(self, reference: LoadedPlan) -> list[Sample]:
        self._compute(reference)
        samples = [draw(self._oracle, layout, self._layouts, self._loaded.seed) for layout in self._outputs]
        for number, sample in enumerate(samples):
            for row, (answer, dtype) in enumerate(zip(self._answers(sample.layout), _ANSWERS, strict=True)):
                kernels.gather(
                    self._session, answer, dtype.itemsize, sample.positions, self._row(number, row)
                )
        return samples

    def _inspect(self, samples: list[Sample]) -> None:
        for number, layout in enumerate(self._layouts):
            buffer, flag = self._memory[layout.name], (self._report.whole, np.int32(number))
            kernels.audit(self._session, buffer, layout, flag)
            if layout.written and samples:
                assert layout.tensor is not None
                allowance = self._oracle.allowance(layout.tensor)
                summary = np.int32(self._summaries + self._outputs.index(layout) * SUMMARY_WORDS)
                kernels.compare(
                    self._session, buffer, layout, self._answers(layout), allowance, flag, summary
                )
            elif layout.written:
                kernels.screen(self._session, buffer, layout, flag)
        for number, sample in enumerate(samples):
            buffer, itemsize = self._memory[sample.layout.name], sample.layout.element.size
            kernels.gather(self._session, buffer, itemsize, sample.positions, self._row(number, _ROWS - 1))

    def _doubts(self, sample: Sample, rows: NDArray[Any]) -> bool:
        """Whether NumPy, at its few positions, finds the output wrong or the bounds meaningless."""
        element = sample.layout.element
        want, magnitude, got = (
            row[: len(sample.positions)].astype(f"u{dtype.itemsize}").view(dtype)
            for row, dtype in zip(rows, (*_ANSWERS, numpy_type(element)), strict=True)
        )
        expected = sample.confirm(self._oracle, want, magnitude)
        vacuous = bool(sample.want.any() and not expected.wrong(np.zeros_like(got), element).any())
        self._distrusted |= vacuous
        return vacuous or bool(expected.wrong(got, element).any())

    def _row(self, output: int, row: int) -> kernels.Cell:
        return self._report.whole, np.int32(len(self._layouts) + (output * _ROWS + row) * MOST_POSITIONS)

    def _answers(self, layout: BufferLayout) -> list[GuardedBuffer]:
        return [self._memory[name] for name in _answer_names(layout)]

    def _explain(self, layout: BufferLayout) -> Iterator[Finding]:
        buffer = self._memory[layout.name]
        after = self._memory.read(layout.name, bits_type(layout.element))
        yield from check_zones(layout, after)
        if layout.written:
            output = Output(layout, after, self._layouts)
            yield from judge_output(
                output, self._oracle.validate, lambda: self._expected, lambda _: output.poisoned()
            )
            if self._oracle.validate:
                self._shares[layout.name] = output.share(self._expected[layout.name])
        elif layout.tensor:
            yield from check_input(layout, layout.image(buffer.zone), after)

    @functools.cached_property
    def _expected(self) -> Mapping[str, Expected]:
        if self._oracle.validate and not self._distrusted:
            answers = {layout.name: self._device_answer(layout) for layout in self._outputs}
            if all(np.isfinite(one.want).all() and np.isfinite(one.scale).all() for one in answers.values()):
                return answers
        return self._oracle.expected(
            {layout.name: layout.values(layout.image(0)) for layout in self._layouts if layout.seeded}
        )

    def _device_answer(self, layout: BufferLayout) -> Expected:
        assert layout.tensor is not None
        want, magnitude = self._memory.read_all(
            dict(zip(_answer_names(layout), _ANSWERS, strict=True))
        ).values()
        return self._oracle.around(layout.tensor, want.reshape(layout.tensor.shape), magnitude)
