"""Each buffer of a case with its poison, and what a launch changed that it should have left alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.child.verify.inputs import Contents
from kernward.child.verify.patterns import coordinates
from kernward.contract.check import storage_of
from kernward.messages import counted
from kernward.model.arrays import bits_type, numpy_type
from kernward.model.findings import Code, Finding
from kernward.model.operations import Storage, Tensor
from kernward.model.plans import Plan
from kernward.model.types import ScalarType


@dataclass(frozen=True, kw_only=True)
class BufferLayout:
    storage: Storage
    poison: int
    seeded: Contents | None = None
    """None where the body starts as poison."""

    @property
    def name(self) -> str:
        return self.storage.name

    @cached_property
    def element(self) -> ScalarType:
        return self.storage.element

    @cached_property
    def size(self) -> int:
        """Elements."""
        return self.storage.size

    @property
    def bytes(self) -> int:
        return self.size * self.element.size

    @property
    def tensor(self) -> Tensor | None:
        """None for scratch memory."""
        return self.storage if isinstance(self.storage, Tensor) else None

    @property
    def written(self) -> bool:
        return self.tensor is not None and self.tensor.access != "in"

    def body(self, image: NDArray[Any]) -> NDArray[Any]:
        """An image of the whole allocation, without its zones."""
        zone = (len(image) - self.size) // 2
        return image[zone : zone + self.size]

    def elements(self, image: NDArray[Any]) -> NDArray[Any]:
        """A view of an image in the tensor's shape, without zones and gaps."""
        assert self.tensor is not None
        if self.tensor.dense:
            return self.body(image).reshape(self.tensor.shape)
        steps = [step * image.itemsize for step in self.tensor.strides or ()]
        return np.lib.stride_tricks.as_strided(self.body(image), self.tensor.shape, steps)

    def values(self, image: NDArray[Any]) -> NDArray[Any]:
        return self.elements(image).view(numpy_type(self.element))

    def image(self, zone_bytes: int, given: NDArray[Any] | None = None) -> NDArray[Any]:
        """The bits of the whole allocation before the launch. `given` replaces seeded values."""
        image = np.full(
            self.size + 2 * (zone_bytes // self.element.size), self.poison, bits_type(self.element)
        )
        if self.seeded:
            values = self.values(image)
            values[...] = (self.seeded.array(values.size) if given is None else given).reshape(values.shape)
        return image


def layouts_for(
    tensors: Sequence[Tensor], plan: Plan, contents: Mapping[str, Contents], first_poison: int = 0
) -> list[BufferLayout]:
    return [
        BufferLayout(
            storage=one,
            poison=poison(one.element, number),
            seeded=contents.get(one.name),
        )
        for number, one in enumerate(storage_of(tensors, plan).values(), first_poison)
    ]


def poison(element: ScalarType, number: int) -> int:
    """Different for each buffer, or copying one's zone into another's would go unseen."""
    if element.kind == "void":
        return 0xFF  # A NaN in every float type, since a workspace may hold any.
    if element.kind != "float":
        return int.from_bytes(bytes([0x81 + (0x24 + number) % 0x70]) * element.size)
    if element.size == 1:  # There are too few NaNs to tell more than two buffers apart.
        return (0x7D if element.has_infinity else 0x7F) | number % 2 << 7
    infinity = (1 << 8 * element.size - 1) - (1 << element.precision - 1)
    return infinity | 1 + (0x2BAD00 + number) % (quiet_bit(element) - 1)


def finite_poison(element: ScalarType, number: int, high: bool) -> int:
    """A number near one end of the type's range, for kernels that a NaN would slip through."""
    low_byte, high_byte = {"unsigned": (0x08, 0xFB), "signed": (0x8B, 0x7B)}.get(element.kind, (0xFB, 0x7B))
    return int.from_bytes(bytes([(high_byte if high else low_byte) - number % 8]) * element.size)


def quiet_bit(element: ScalarType) -> int:
    """Poison is a signalling NaN. Arithmetic sets this bit, and on a CPU keeps the others."""
    return 1 << element.precision - 2


def check_zones(layout: BufferLayout, after: NDArray[Any]) -> Iterator[Finding]:
    zone = (len(after) - layout.size) // 2
    unit = "byte" if layout.element.kind == "void" else "element"
    sides = {
        "before the start": (-zone, after[:zone]),
        "past the end": (layout.size, after[zone + layout.size :]),
    }
    for side, (origin, bits) in sides.items():
        if (changed := bits != layout.poison).any():
            hits = np.flatnonzero(changed) + origin
            span = f"index {hits[0]}" if hits.size == 1 else f"indices {hits[0]} to {hits[-1]}"
            yield Finding(
                code=Code.OUT_OF_BOUNDS,
                message=f"{counted(hits.size, unit)} written {side} of {layout.name}",
                subject=layout.name,
                expected=f"indices 0 to {layout.size - 1}",
                actual=span,
                hint="check the store's bounds, also for the work-items that only pad the grid",
            )
    if layout.tensor and not layout.tensor.dense:
        changed = after != layout.poison
        layout.elements(changed)[...] = False
        if (hits := np.flatnonzero(layout.body(changed))).size:
            yield Finding(
                code=Code.OUT_OF_BOUNDS,
                message=f"{counted(hits.size, unit)} written in the gaps between the rows of {layout.name}",
                subject=layout.name,
                actual=f"the first at index {hits[0]}",
                hint="bound the store by the row's length, not by its stride",
            )


def check_input(layout: BufferLayout, before: NDArray[Any], after: NDArray[Any]) -> Iterator[Finding]:
    assert layout.tensor is not None
    changed = layout.elements(before) != layout.elements(after)
    if changed.any():
        first = int(changed.argmax())
        yield Finding(
            code=Code.INPUT_MODIFIED,
            message=f"{changed.sum()} of {changed.size} elements of the input {layout.name} changed",
            subject=layout.name,
            expected=f"{coordinates(layout.tensor, first)} = {layout.values(before).flat[first]}",
            actual=str(layout.values(after).flat[first]),
            hint="look for a cast that drops const, or for swapped buffers",
        )
