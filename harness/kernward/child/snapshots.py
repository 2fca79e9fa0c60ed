"""A case's arrays, launch by launch: for `--kw-dump`, `kernward.check`, and finding the launch at fault."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.launching import LoadedPlan
from kernward.child.protocol import Phase
from kernward.child.verify.layouts import BufferLayout
from kernward.child.verify.oracles import Oracle
from kernward.model.arrays import bits_type, numpy_type
from kernward.model.findings import FindingError
from kernward.model.plans import Launch, Pointer

Images = dict[str, NDArray[Any]]
"""The bits of each buffer's whole allocation."""


def after_each_launch(loaded: LoadedPlan, layouts: Sequence[BufferLayout]) -> Iterator[Images]:
    """One for each of the plan's launches, and a last for the end of the plan."""
    session, dtypes = loaded.session, {one.name: bits_type(one.element) for one in layouts}
    with session.memory() as memory:
        memory.write_all({one.name: one.image(memory.allocate(one.name, one.bytes).zone) for one in layouts})
        for step in loaded.plan.steps:
            loaded.run(memory, Phase.LAUNCH, [step])
            if isinstance(step, Launch):
                yield memory.read_all(dtypes)
        yield memory.read_all(dtypes)


def written_by(launch: Launch) -> set[str]:
    return {one.buffer for one in launch.args if isinstance(one, Pointer) and one.access != "in"}


def named_arrays(
    loaded: LoadedPlan, oracle: Oracle, launch: bool = True
) -> Iterator[tuple[str, NDArray[Any]]]:
    """Inputs and wanted values come first, since the launches may end the process."""
    inputs = {one.name: one.values(one.image(0)) for one in loaded.layouts if one.seeded}
    yield from inputs.items()
    with suppress(FindingError):  # That the reference fails is the case's finding.
        yield from ((f"{name}.want", one.want) for name, one in oracle.expected(inputs).items())
    if not launch:
        return
    launches = loaded.plan.launches
    for number, images in enumerate(after_each_launch(loaded, loaded.layouts)):
        for layout in loaded.layouts:
            if number == len(launches):
                if layout.written:
                    yield f"{layout.name}.got", _contents(layout, images)
            elif layout.name in written_by(launches[number]) and (len(launches) > 1 or not layout.tensor):
                yield f"{layout.name}.after-{number + 1}", _contents(layout, images)


def _contents(layout: BufferLayout, images: Images) -> NDArray[Any]:
    image = images[layout.name]
    if layout.tensor:
        return np.array(layout.values(image))
    return layout.body(image).view(np.uint8 if layout.element.kind == "void" else numpy_type(layout.element))
