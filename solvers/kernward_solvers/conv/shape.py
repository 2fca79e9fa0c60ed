"""A convolution as a command line states it, and the arithmetic that gives its output size."""

import math
from typing import NamedTuple

from kernward_solvers.conv.problem import LAYOUTS, ConvProblem
from kernward_solvers.flags import LARGEST, MOST_ELEMENTS

Sizes = tuple[int, ...]
AXES = ("depth", "height", "width")


class Flaw(NamedTuple):
    """Why a shape is impossible, and the field to blame."""

    field: str
    reason: str


class Shape(NamedTuple):
    """The free choices of a problem. Unlike a problem's, any one of them can change without the others."""

    n: int
    c: int
    k: int
    groups: int
    image: Sizes
    filter: Sizes
    pads: Sizes
    strides: Sizes
    dilations: Sizes
    output_pads: Sizes
    transposed: bool
    same: bool
    """Pad so that the output is ceil(image / stride). For neither transposed nor dilated shapes."""
    layouts: tuple[str, ...]

    @classmethod
    def of(cls, problem: ConvProblem) -> "Shape":
        """The simplest shape that gives this problem."""
        p, zeros = problem, (0,) * problem.rank
        sizes = (p.n, p.c, p.k, p.groups, p.image, p.filter, p.pads, p.strides, p.dilations)
        shape = cls(*sizes, zeros, p.transposed, False, p.layouts)
        natural = shape.output
        if natural == p.output:
            return shape
        if p.transposed:
            return shape._replace(output_pads=tuple(a - b for a, b in zip(p.output, natural, strict=True)))
        return shape._replace(same=True, pads=zeros)

    @property
    def spans(self) -> Sizes:
        """The filter's size with its dilation."""
        return tuple((taps - 1) * step + 1 for taps, step in zip(self.filter, self.dilations, strict=True))

    @property
    def output(self) -> Sizes:
        axes = zip(self.image, self.spans, self.pads, self.strides, self.output_pads, strict=True)
        if self.transposed:
            return tuple((size - 1) * step + span - 2 * pad + more for size, span, pad, step, more in axes)
        if self.same:
            return tuple(-(-size // step) for size, _, _, step, _ in axes)
        return tuple((size + 2 * pad - span) // step + 1 for size, span, pad, step, _ in axes)

    def flaw(self) -> Flaw | None:
        for count, side in ((self.c, "input"), (self.k, "output")):
            if count % self.groups:
                return Flaw("groups", f"{count} {side} channels do not divide into {self.groups} groups")
        rank, output = len(self.image), self.output
        for field, layout in zip(("in_layout", "fil_layout", "out_layout"), self.layouts, strict=True):
            if layout not in LAYOUTS[rank]:
                return Flaw(field, f"a {rank}-D convolution is {' or '.join(LAYOUTS[rank])}, not {layout}")
        if any(self.output_pads) and not self.transposed:
            return Flaw("output_pads", "only a transposed convolution has output pads")
        if self.same and (self.transposed or max(self.dilations) > 1):
            return Flaw("pad_mode", "a transposed or dilated convolution has no `same` padding")
        for axis in range(rank):
            if flaw := self._axis_flaw(axis, output[axis]):
                return flaw
        largest = max(
            self.n * self.c * math.prod(self.image),
            self.n * self.k * math.prod(output),
            self.k * self.c // self.groups * math.prod(self.filter),
        )
        if largest > MOST_ELEMENTS:
            return Flaw("image", f"a tensor would have {largest:.3g} elements; the limit is 2^60")
        return None

    def _axis_flaw(self, axis: int, output: int) -> Flaw | None:
        name, size, pad = AXES[axis - len(self.image)], self.image[axis], self.pads[axis]
        span = (self.filter[axis] - 1) * self.dilations[axis] + 1
        if output < 1 and self.transposed:
            return Flaw(
                "pads",
                f"a pad of {pad} on each side leaves nothing of an output {name} of {output + 2 * pad}",
            )
        if output < 1:
            dilated = f" ({span} with its dilation)" if span != self.filter[axis] else ""
            return Flaw(
                "filter",
                f"the filter's {name} of {self.filter[axis]}{dilated} is more than "
                f"the image's {size} with a pad of {pad} on each side",
            )
        padded = (output if self.transposed else size) + (span if self.same else 2 * pad)
        if padded > LARGEST:
            return Flaw("image", f"the padded {name} is {padded}; the limit is {LARGEST}")
        return None

    def problem(self, dtype: str, direction: str, validate: bool = True) -> ConvProblem:
        """The problem of a shape that has no flaw."""
        output, pads = self.output, self.pads
        if self.same:
            axes = zip(output, self.strides, self.filter, self.image, strict=True)
            pads = tuple(max(0, (out - 1) * step + taps - size) // 2 for out, step, taps, size in axes)
        return ConvProblem(
            dtype=dtype,
            direction=direction,
            validate=validate,
            n=self.n,
            c=self.c,
            k=self.k,
            groups=self.groups,
            image=self.image,
            filter=self.filter,
            pads=pads,
            strides=self.strides,
            dilations=self.dilations,
            output=output,
            transposed=self.transposed,
            in_layout=self.layouts[0],
            fil_layout=self.layouts[1],
            out_layout=self.layouts[2],
        )
