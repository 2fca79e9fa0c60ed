"""Which of a plan's launches first went wrong, where guard zones or poison can show it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kernward.child.launching import LoadedPlan
from kernward.child.snapshots import Images, after_each_launch, written_by
from kernward.child.verify.layouts import BufferLayout, check_input, check_zones
from kernward.child.verify.patterns import Mask
from kernward.messages import counted
from kernward.model.findings import Code, Finding

_MOST_BYTES = 1 << 28
"""The size of the buffers times the number of launches."""

Cause = tuple[int, str]
"""The number of a launch, from 0, and what it did."""


def traced_back(loaded: LoadedPlan, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """A finding that cannot be traced stays with the last launch that wrote its buffer."""
    launches = len(loaded.plan.launches)
    if launches < 2 or launches * sum(one.bytes for one in loaded.layouts) > _MOST_BYTES:
        return tuple(findings)
    return tuple(_traced(loaded, finding) for finding in findings)


def _traced(loaded: LoadedPlan, finding: Finding) -> Finding:
    layout = next((one for one in loaded.layouts if one.name == finding.subject), None)
    cause = None
    if layout and finding.code in (Code.OUT_OF_BOUNDS, Code.INPUT_MODIFIED):
        cause = _first_to_damage(loaded, layout, finding.code)
    if layout and layout.written and not cause:
        cause = _first_to_pass_poison(loaded, layout)
    if cause is None:
        return finding
    number, what = cause
    kernel, count = loaded.plan.launches[number].kernel, len(loaded.plan.launches)
    return replace(
        finding,
        message=f"{finding.message}: launch {number + 1} of {count}, {kernel.name}, {what}",
        kernel=kernel.name,
        place=", ".join(map(str, kernel.files)),
    )


def _first_to_damage(loaded: LoadedPlan, layout: BufferLayout, code: Code) -> Cause | None:
    for number, images in enumerate(after_each_launch(loaded, loaded.layouts)):
        image = images[layout.name]
        stray = code is Code.OUT_OF_BOUNDS
        if any(check_zones(layout, image) if stray else check_input(layout, layout.image(0), image)):
            return (number, "is the first to do so") if number < len(loaded.plan.launches) else None
    return None


def _first_to_pass_poison(loaded: LoadedPlan, output: BufferLayout) -> Cause | None:
    """A run with zeros for all poison is held against runs in which one buffer has its own.

    That needs no NaN, so it follows integers and untyped memory too.
    """
    harmless = [replace(one, poison=0) for one in loaded.layouts]
    clean = list(after_each_launch(loaded, harmless))
    if any(
        any(_differing(harmless, *pair))
        for pair in zip(clean, after_each_launch(loaded, harmless), strict=True)
    ):
        return None  # Atomics give other bits on every run.
    for source in loaded.layouts:
        layouts = [source if one.name == source.name else one for one in harmless]
        poisoned = list(after_each_launch(loaded, layouts))
        if output.name not in _differing(layouts, clean[-1], poisoned[-1]):
            continue
        reader = next(
            n for n, pair in enumerate(zip(clean, poisoned, strict=True)) if any(_differing(layouts, *pair))
        )
        writers = [n for n, one in enumerate(loaded.plan.launches[:reader]) if source.name in written_by(one)]
        if source.seeded:
            return reader, f"reads outside {source.name}"
        if not writers:
            return reader, f"reads a part of {source.name} that nothing has written"
        if left := np.count_nonzero(_untouched(source, clean[reader - 1], poisoned[reader - 1])):
            unit = "byte" if source.element.kind == "void" else "element"
            name = loaded.plan.launches[reader].kernel.name
            return writers[
                -1
            ], f"leaves {counted(int(left), unit)} of {source.name} unwritten, which {name} then reads"
        return reader, f"reads outside {source.name}"
    return None


def _differing(layouts: Sequence[BufferLayout], clean: Images, poisoned: Images) -> Iterator[str]:
    """The buffers in which something was written differently."""
    for one in layouts:
        differs = one.body(clean[one.name]) != one.body(poisoned[one.name])
        if (differs & ~_untouched(one, clean, poisoned)).any():
            yield one.name


def _untouched(layout: BufferLayout, clean: Images, poisoned: Images) -> Mask:
    return np.asarray(
        (layout.body(clean[layout.name]) == 0) & (layout.body(poisoned[layout.name]) == layout.poison)
    )
