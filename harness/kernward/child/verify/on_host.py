"""Verification with NumPy alone: inputs go up, and every buffer comes back.

`fmax(x[i], x[i + 1])` returns the number where the other is NaN, and an in-place `fabs` past the end
stores the very bits that it found. With a huge value in the zones, or a hugely negative one, both show.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from kernward.child.launching import LoadedPlan
from kernward.child.protocol import Phase
from kernward.child.verify.bounds import Expected
from kernward.child.verify.layouts import BufferLayout, check_input, check_zones, finite_poison
from kernward.child.verify.oracles import EntryOracle, Oracle
from kernward.child.verify.outputs import Judgement, Output, worst_share
from kernward.child.verify.patterns import Mask
from kernward.model.arrays import bits_type
from kernward.model.devices import SIMULATOR
from kernward.model.findings import Finding

_CONFIRMATIONS = 3

Images = dict[str, NDArray[Any]]
Rerun = Callable[[Sequence[BufferLayout]], Images]


def verify_on_host(loaded: LoadedPlan, oracle: Oracle) -> Judgement:
    layouts = loaded.layouts
    before, after = _run(loaded, oracle, layouts, Phase.LAUNCH)

    @functools.cache
    def expected() -> Mapping[str, Expected]:
        return oracle.expected(
            {layout.name: layout.values(before[layout.name]) for layout in layouts if layout.seeded}
        )

    def rerun(others: Sequence[BufferLayout]) -> Images:
        return _run(loaded, oracle, others, Phase.VERIFY)[1]

    def again(name: str) -> Mask:
        others = loaded.layouts_with_other_poison()
        layout = next(layout for layout in others if layout.name == name)
        return Output(layout, rerun(others)[name], others).poisoned()

    findings: list[Finding] = []
    outputs = []
    for layout in layouts:
        findings += check_zones(layout, after[layout.name])
        if layout.tensor and layout.written:
            outputs.append(Output(layout, after[layout.name], layouts, oracle.padding(layout.tensor)))
            if isinstance(oracle, EntryOracle) and (outside := oracle.untouched(layout.tensor)) is not None:
                findings += outputs[-1].check_untouched(outside)
            findings += judge_output(outputs[-1], oracle.validate, expected, again)
        elif layout.tensor:
            findings += check_input(layout, before[layout.name], after[layout.name])
    compared = expected() if oracle.validate else {}
    # Oclgrind has no zones, and sees the accesses themselves.
    if not (findings or oracle.spreads_nan or loaded.session.context.device.type == SIMULATOR):
        findings += check_with_finite_poison(layouts, outputs, compared, rerun)
    uncompared = tuple(output.layout.name for output in outputs if output.layout.name not in compared)
    pairs = [(output, compared[output.layout.name]) for output in outputs if output.layout.name in compared]
    given = oracle.spec.data if isinstance(oracle, EntryOracle) else ()
    seeded = any(name not in given for name in loaded.inputs)
    notes = tuple(note for output, want in pairs for note in output.weaknesses(want, seeded=seeded))
    share = worst_share(output.share(want) for output, want in pairs)
    return Judgement(loaded.attributed(findings), uncompared, notes, share)


def judge_output(
    output: Output,
    validate: bool,
    expected: Callable[[], Mapping[str, Expected]],
    again: Callable[[str], Mask],
) -> Iterator[Finding]:
    name = output.layout.name
    if validate and name in expected():
        return output.check(expected()[name])
    return output.check_unverified(lambda: expected().get(name), lambda: again(name))


def _run(
    loaded: LoadedPlan, oracle: Oracle, layouts: Sequence[BufferLayout], phase: Phase
) -> tuple[Images, Images]:
    """The inputs before the launch, and every buffer after it."""
    images: Images = {}
    with loaded.session.memory(reuse=True) as memory:
        for layout in layouts:
            buffer = memory.allocate(layout.name, layout.bytes, wide=isinstance(oracle, EntryOracle))
            images[layout.name] = layout.image(buffer.zone)
        memory.write_all(images)
        images = {layout.name: images[layout.name] for layout in layouts if layout.seeded}
        loaded.run(memory, phase)
        return images, memory.read_all({layout.name: bits_type(layout.element) for layout in layouts})


def check_with_finite_poison(
    layouts: Sequence[BufferLayout], outputs: Sequence[Output], expected: Mapping[str, Expected], rerun: Rerun
) -> list[Finding]:
    """`outputs` are from the run with the layouts' own poison."""
    for high in (True, False):
        others = [
            replace(one, poison=finite_poison(one.element, number, high))
            for number, one in enumerate(layouts)
        ]
        if findings := list(_check(layouts, others, outputs, expected, rerun)):
            return findings
    return []


def _check(
    layouts: Sequence[BufferLayout],
    others: Sequence[BufferLayout],
    outputs: Sequence[Output],
    expected: Mapping[str, Expected],
    rerun: Rerun,
) -> Iterator[Finding]:
    after = rerun(others)
    for layout in others:
        yield from check_zones(layout, after[layout.name])
    for output in outputs:
        layout, image = output.layout, after[output.layout.name]
        if layout.name in expected:
            changed = expected[layout.name].wrong(layout.values(image), layout.element, output.padding)
        else:
            changed = _differing(output, image)
            # Atomics give other bits on every run. Only a result that repeats with each poison is blamed.
            pairs = ((output, layouts), (replace(output, image=image), others)) * _CONFIRMATIONS
            if changed.any() and any(
                _differing(seen, rerun(used)[layout.name]).any() for seen, used in pairs
            ):
                continue
        if changed.any():
            yield output.depends_on_poison(changed)


def _differing(output: Output, image: NDArray[Any]) -> Mask:
    return output.meaningful(output.layout.elements(image) != output.layout.elements(output.image))
