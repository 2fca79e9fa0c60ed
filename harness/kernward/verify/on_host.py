"""Verification with NumPy alone: inputs go up, and every buffer comes back."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence

from kernward.driver.buffers import Memory
from kernward.driver.context import Context
from kernward.model.arrays import bits_type
from kernward.model.devices import SIMULATOR
from kernward.model.findings import Finding
from kernward.model.phases import Phase
from kernward.verify.bounds import Expected
from kernward.verify.guards import check_input, check_zones
from kernward.verify.oracles import EntryOracle, Oracle
from kernward.verify.outputs import Output
from kernward.verify.patterns import Mask
from kernward.verify.repoisoning import Images, check_with_finite_poison
from kernward.verify.slots import Slot
from kernward.verify.trials import Judgement, Trial


def verify_on_host(context: Context, trial: Trial, oracle: Oracle) -> Judgement:
    slots = trial.slots()
    before, after = _run(context, trial, oracle, slots, Phase.LAUNCH)

    @functools.cache
    def expected() -> Mapping[str, Expected]:
        return oracle.expected({slot.name: slot.values(before[slot.name]) for slot in slots if slot.seeded})

    def rerun(others: Sequence[Slot]) -> Images:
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
    context: Context, trial: Trial, oracle: Oracle, slots: Sequence[Slot], phase: Phase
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
