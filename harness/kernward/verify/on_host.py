"""Verification with NumPy alone: inputs go up, and every buffer comes back."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from kernward.driver.buffers import Memory
from kernward.driver.context import Context
from kernward.model.arrays import bits_type
from kernward.model.findings import Finding
from kernward.verify.bounds import Expected
from kernward.verify.guards import check_input, check_zones
from kernward.verify.oracles import Oracle
from kernward.verify.outputs import Output
from kernward.verify.patterns import Mask
from kernward.verify.slots import Slot
from kernward.verify.trials import Judgement, Trial

Images = dict[str, NDArray[Any]]


def verify_on_host(context: Context, trial: Trial, oracle: Oracle) -> Judgement:
    slots = trial.slots()
    before, after = _run(context, trial, oracle, slots)

    @functools.cache
    def expected() -> Mapping[str, Expected]:
        return oracle.expected({slot.name: slot.values(before[slot.name]) for slot in slots if slot.seeded})

    def again(name: str) -> Mask:
        others = trial.slots(first_poison=1)
        slot = next(slot for slot in others if slot.name == name)
        return Output(slot, _run(context, trial, oracle, others)[1][name], others).poisoned()

    findings: list[Finding] = []
    for slot in slots:
        findings += check_zones(slot, after[slot.name])
        if slot.written:
            findings += judge_output(Output(slot, after[slot.name], slots), oracle.validate, expected, again)
        elif slot.tensor:
            findings += check_input(slot, before[slot.name], after[slot.name])
    compared = expected() if oracle.validate else {}
    uncompared = tuple(slot.name for slot in slots if slot.written and slot.name not in compared)
    return Judgement(trial.attributed(findings), uncompared)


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


def _run(context: Context, trial: Trial, oracle: Oracle, slots: Sequence[Slot]) -> tuple[Images, Images]:
    """The inputs before the launch, and every buffer after it."""
    before: Images = {}
    with Memory(context, reuse=True) as memory:
        for slot in slots:
            buffer = memory.allocate(slot.name, slot.bytes)
            image = slot.image(
                buffer.zone, oracle.given(slot.tensor) if slot.tensor and slot.seeded else None
            )
            buffer.write(image)
            if slot.seeded:
                before[slot.name] = image
        trial.executable.run(context, memory)
        return before, {slot.name: memory[slot.name].read(bits_type(slot.element)) for slot in slots}
