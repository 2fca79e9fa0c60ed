"""Verification with NumPy alone: inputs go up, and every buffer comes back.

`fmax(x[i], x[i + 1])` returns the number where the other is NaN, and an in-place `fabs` past the end
stores the very bits that it found. With a huge value in the zones, or a hugely negative one, both show.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from kernward.child.launching import Judgement, Trial
from kernward.child.memory import Memory
from kernward.child.protocol import Phase
from kernward.child.verify.bounds import Expected
from kernward.child.verify.layouts import BufferLayout, check_input, check_zones, finite_poison
from kernward.child.verify.oracles import EntryOracle, Oracle
from kernward.child.verify.outputs import Output
from kernward.child.verify.patterns import Mask
from kernward.model.arrays import bits_type
from kernward.model.devices import SIMULATOR
from kernward.model.findings import Finding
from kernward.runtimes.opencl.context import Context

_CONFIRMATIONS = 3

Images = dict[str, NDArray[Any]]
Rerun = Callable[[Sequence[BufferLayout]], Images]


def verify_on_host(context: Context, trial: Trial, oracle: Oracle) -> Judgement:
    slots = trial.slots()
    before, after = _run(context, trial, oracle, slots, Phase.LAUNCH)

    @functools.cache
    def expected() -> Mapping[str, Expected]:
        return oracle.expected({slot.name: slot.values(before[slot.name]) for slot in slots if slot.seeded})

    def rerun(others: Sequence[BufferLayout]) -> Images:
        return _run(context, trial, oracle, others, Phase.VERIFY)[1]

    def again(name: str) -> Mask:
        others = trial.slots(first_poison=1)
        slot = next(slot for slot in others if slot.name == name)
        return Output(slot, rerun(others)[name], others).poisoned()

    findings: list[Finding] = []
    outputs = []
    for slot in slots:
        findings += check_zones(slot, after[slot.name])
        if slot.tensor and slot.written:
            outputs.append(Output(slot, after[slot.name], slots, oracle.padding(slot.tensor)))
            findings += judge_output(outputs[-1], oracle.validate, expected, again)
        elif slot.tensor:
            findings += check_input(slot, before[slot.name], after[slot.name])
    compared = expected() if oracle.validate else {}
    # Oclgrind has no zones, and sees the accesses themselves.
    if not (findings or oracle.spreads_nan or context.device.type == SIMULATOR):
        findings += check_with_finite_poison(slots, outputs, compared, rerun)
    uncompared = tuple(output.slot.name for output in outputs if output.slot.name not in compared)
    notes = tuple(_wide_bounds(outputs, compared)) if isinstance(oracle, EntryOracle) else ()
    return Judgement(trial.attributed(findings), uncompared, notes)


def _wide_bounds(outputs: Sequence[Output], compared: Mapping[str, Expected]) -> Iterator[str]:
    """A kernel entry's bound follows its largest value, so one large value can drown the others."""
    for slot in (output.slot for output in outputs if output.slot.name in compared):
        drowned, telling = compared[slot.name].drowned(slot.element)
        if 2 * drowned > telling:
            yield (
                f"most wanted values of {slot.name} are smaller than the error bound, so zeros would pass "
                "for them: narrow the data's range, or the `tolerance`"
            )


def judge_output(
    output: Output,
    validate: bool,
    expected: Callable[[], Mapping[str, Expected]],
    again: Callable[[str], Mask],
) -> Iterator[Finding]:
    name = output.slot.name
    if validate and name in expected():
        return output.check(expected()[name])
    return output.check_unverified(lambda: expected().get(name), lambda: again(name))


def _run(
    context: Context, trial: Trial, oracle: Oracle, slots: Sequence[BufferLayout], phase: Phase
) -> tuple[Images, Images]:
    """The inputs before the launch, and every buffer after it."""
    images: Images = {}
    with Memory(context, reuse=True) as memory:
        for slot in slots:
            buffer = memory.allocate(slot.name, slot.bytes, wide=isinstance(oracle, EntryOracle))
            given = oracle.given(slot.tensor) if slot.tensor and slot.seeded else None
            images[slot.name] = slot.image(buffer.zone, given)
        memory.write_all(images)
        images = {slot.name: images[slot.name] for slot in slots if slot.seeded}
        trial.executable.run(context, memory, phase)
        return images, memory.read_all({slot.name: bits_type(slot.element) for slot in slots})


def check_with_finite_poison(
    slots: Sequence[BufferLayout], outputs: Sequence[Output], expected: Mapping[str, Expected], rerun: Rerun
) -> list[Finding]:
    """`outputs` are from the run with the slots' own poison."""
    for high in (True, False):
        others = [
            replace(one, poison=finite_poison(one.element, number, high)) for number, one in enumerate(slots)
        ]
        if findings := list(_check(slots, others, outputs, expected, rerun)):
            return findings
    return []


def _check(
    slots: Sequence[BufferLayout],
    others: Sequence[BufferLayout],
    outputs: Sequence[Output],
    expected: Mapping[str, Expected],
    rerun: Rerun,
) -> Iterator[Finding]:
    after = rerun(others)
    for slot in others:
        yield from check_zones(slot, after[slot.name])
    for output in outputs:
        slot, image = output.slot, after[output.slot.name]
        if slot.name in expected:
            changed = output.meaningful(expected[slot.name].wrong(slot.values(image), slot.element))
        else:
            changed = _differing(output, image)
            # Atomics give other bits on every run. Only a result that repeats with each poison is blamed.
            pairs = ((output, slots), (replace(output, image=image), others)) * _CONFIRMATIONS
            if changed.any() and any(_differing(seen, rerun(used)[slot.name]).any() for seen, used in pairs):
                continue
        if changed.any():
            yield output.depends_on_poison(changed)


def _differing(output: Output, image: NDArray[Any]) -> Mask:
    return output.meaningful(output.slot.elements(image) != output.slot.elements(output.image))
