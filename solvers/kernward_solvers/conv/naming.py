"""The three spellings of a problem: its command line, its part of a case id, and its find-db key."""

from collections.abc import Iterable

from kernward_solvers.conv.parsing import AXIS_FLAGS, COMMANDS, DIRECTION_BITS, LAYOUT_FIELDS
from kernward_solvers.conv.problem import ConvProblem, channels_last
from kernward_solvers.conv.shape import Shape

_COMMAND_OF = {dtype: command for command, dtype in COMMANDS.items()}
_KEY_TYPES = {"float": "FP32", "half": "FP16", "bfloat16": "BF16", "int8": "INT8INT8INT32"}
_KEY_DIRECTIONS = {"fwd": "F", "bwd": "B", "wrw": "W"}


def command_line(problem: ConvProblem) -> str:
    """In MIOpenDriver's syntax, since the test programs cannot state a transposed problem's pads."""
    shape = Shape.of(problem)
    words = [_COMMAND_OF[problem.dtype], f"-n {shape.n} -c {shape.c}", _axis_flags("image", shape.image)]
    words += [f"-k {shape.k}", _axis_flags("filter", shape.filter)]
    for field in ("pads", "strides", "dilations", "output_pads"):
        if set(sizes := getattr(shape, field)) != {AXIS_FLAGS[field][2]}:
            words.append(_axis_flags(field, sizes))
    options = {
        "--spatial_dim 3": problem.rank == 3,
        f"-g {shape.groups}": shape.groups > 1,
        "-m trans": shape.transposed,
        "--pmode same": shape.same,
        **{
            f"--{field} {layout}": channels_last(layout)
            for field, layout in zip(LAYOUT_FIELDS, shape.layouts, strict=True)
        },
        f"-F {DIRECTION_BITS[problem.direction]}": True,
        "-V 0": not problem.validate,
    }
    return " ".join([*words, *(option for option, wanted in options.items() if wanted)])


def _axis_flags(field: str, sizes: tuple[int, ...]) -> str:
    stem, shorts, _ = AXIS_FLAGS[field]
    # The short flags for depth are characters that a shell would act on.
    depth = f"--{stem}_d {sizes[0]} " if len(sizes) == 3 else ""
    return f"{depth}-{shorts[1]} {sizes[-2]} -{shorts[2]} {sizes[-1]}"


def label(problem: ConvProblem) -> str:
    shape = Shape.of(problem)
    parts = [f"n{shape.n}c{shape.c}", _joined(shape.image), f"k{shape.k}", _joined(shape.filter)]
    for prefix, field in (("p", "pads"), ("s", "strides"), ("d", "dilations"), ("op", "output_pads")):
        sizes = getattr(shape, field)
        if len(set(sizes)) > 1:
            parts.append(prefix + _joined(sizes))
        elif sizes[0] != AXIS_FLAGS[field][2]:
            parts.append(f"{prefix}{sizes[0]}")
    if shape.groups > 1:
        parts.append(f"g{shape.groups}")
    if shape.transposed or shape.same:
        parts.append("trans" if shape.transposed else "same")
    if any(map(channels_last, shape.layouts)):
        parts.append(".".join(shape.layouts if len(set(shape.layouts)) > 1 else shape.layouts[:1]).lower())
    return "_".join(parts)


def find_key(problem: ConvProblem) -> str:
    """MIOpen's key, which starts with the tensor that is read: x going forward, and otherwise dy.

    MIOpen files a transposed problem under the plain one that does the same sums. Here the two name
    their tensors differently, so the transposed one gets a suffix.
    """
    p, direction = problem, problem.plain().direction
    sides = [(p.c, p.image, p.in_layout), (p.k, p.output, p.out_layout)]
    if (direction == "fwd") == p.transposed:
        sides.reverse()
    (read_channels, read_sizes, read_layout), (channels, sizes, layout) = sides
    layouts = (read_layout, p.fil_layout, layout)
    fields = [read_channels, *read_sizes, _joined(p.filter), channels, *sizes, p.n]
    fields += [_joined(p.pads), _joined(p.strides), _joined(p.dilations), 0]
    fields += layouts if any(map(channels_last, layouts)) else layouts[:1]
    fields += [_KEY_TYPES[p.dtype], _KEY_DIRECTIONS[direction]]
    return _joined(fields, "-") + f"_g{p.groups}" * (p.groups > 1) + "_trans" * p.transposed


def _joined(values: Iterable[object], separator: str = "x") -> str:
    return separator.join(map(str, values))
