"""A convolution that a log or a key describes, as MIOpenDriver's arguments."""

from dataclasses import dataclass

from kernward.importing.found import DRIVER, Block, Invocation, Place
from kernward.model.errors import KernwardError

Sizes = tuple[int, ...]

FORWARD, BACKWARD_DATA, BACKWARD_WEIGHTS = 1, 2, 4
DIRECTIONS = {"Forward": FORWARD, "BackwardData": BACKWARD_DATA, "BackwardWeights": BACKWARD_WEIGHTS}
"""MIOpenDriver's `-F` for the word in a function's name."""


@dataclass(frozen=True, kw_only=True)
class Convolution:
    command: str
    """`conv`, `convfp16`..."""
    direction: int
    n: int
    c: int
    k: int
    groups: int
    image: Sizes
    filter: Sizes
    pads: Sizes
    strides: Sizes
    dilations: Sizes
    output: Sizes | None
    """None where the source does not state it."""
    transposed: bool = False
    layouts: tuple[str, ...] = ()
    """Of the input, the filter and the output."""

    def invocation(self, place: Place, block: Block, notes: tuple[str, ...] = ()) -> Invocation:
        """Raises KernwardError where no arguments give the stated output."""
        rank = len(self.image)
        per_axis = (self.filter, self.pads, self.strides, self.dilations, self.output or self.image)
        if rank not in (2, 3) or any(len(sizes) != rank for sizes in per_axis):
            raise KernwardError("its sizes are not those of a 2-D or 3-D convolution")
        if 0 in self.strides:
            raise KernwardError("it has a stride of 0")
        flags = [
            f"{self.command} -n {self.n} -c {self.c}",
            _axis_flags(self.image, "--in_d -H -W"),
            f"-k {self.k}",
            _axis_flags(self.filter, "--fil_d -y -x"),
            _axis_flags(self.pads, "--pad_d -p -q"),
            _axis_flags(self.strides, "--conv_stride_d -u -v"),
            _axis_flags(self.dilations, "--dilation_d -l -j"),
            "--spatial_dim 3" * (rank == 3),
            f"-m {'trans' if self.transposed else 'conv'} -g {self.groups} -F {self.direction}",
            self._output_flags(),
        ]
        if set(self.layouts) - {"NCHW", "NCDHW"}:
            flags.append(_axis_flags(self.layouts, "--in_layout --fil_layout --out_layout"))
        args = tuple(" ".join(flags).split())
        return Invocation(place=place, block=block, program=DRIVER, args=args, notes=notes, derived=True)

    def _output_flags(self) -> str:
        spans = [(taps - 1) * step + 1 for taps, step in zip(self.filter, self.dilations, strict=True)]
        axes = list(zip(self.image, spans, self.pads, self.strides, strict=True))
        natural = tuple(
            (size - 1) * step + span - 2 * pad if self.transposed else (size + 2 * pad - span) // step + 1
            for size, span, pad, step in axes
        )
        if self.output in (None, natural):
            return ""
        assert self.output
        extra = tuple(stated - least for stated, least in zip(self.output, natural, strict=True))
        if self.transposed and min(extra) >= 0:
            return _axis_flags(extra, "--trans_output_pad_d -Y -X")
        same = tuple(-(-size // step) for size, _, _, step in axes)
        if not self.transposed and max(self.dilations) == 1 and self.output == same:
            return "-z same"
        stated, given = ("x".join(map(str, sizes)) for sizes in (self.output, natural))
        raise KernwardError(f"it states an output of {stated}, but its other sizes give {given}")


def _axis_flags(values: tuple[object, ...], flags: str) -> str:
    pairs = zip(flags.split()[-len(values) :], values, strict=True)
    return " ".join(f"{flag} {value}" for flag, value in pairs)
