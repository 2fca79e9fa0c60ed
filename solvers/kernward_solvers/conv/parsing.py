"""The command lines of MIOpen's test_conv2d, test_conv3d and MIOpenDriver."""

from collections.abc import Sequence
from typing import Any

from kernward import ProblemError
from kernward_solvers.conv.problem import DIRECTIONS, LAYOUTS, ConvProblem
from kernward_solvers.conv.shape import Shape
from kernward_solvers.flags import Flag, Line, Syntax, choice, only, whole

COMMANDS = {"conv": "float", "convfp16": "half", "convbfp16": "bfloat16", "convint8": "int8"}
DIRECTION_BITS = {"fwd": 1, "bwd": 2, "wrw": 4}
LAYOUT_FIELDS = ("in_layout", "fil_layout", "out_layout")
AXIS_FLAGS = {
    # A shape's field: the stem of its long flags, its short flags for depth, height and width, its default.
    "image": ("in", "!HW", 32),
    "filter": ("fil", "@yx", 3),
    "pads": ("pad", "$pq", 0),
    "strides": ("conv_stride", "#uv", 1),
    "dilations": ("dilation", "^lj", 1),
    "output_pads": ("trans_output_pad", "%YX", 0),
}

_TEST_FLAGS = {
    "--input": Flag("input", whole(1), many=True),
    "--weights": Flag("weights", whole(1), many=True),
    "--pads_strides_dilations": Flag("steps", whole(0), many=True),
    "--trans_output_pads": Flag("output_pads", whole(0), many=True),
    # The line that a failing test prints states the shape in parts, beside --input and --weights or alone.
    "--batch_size": Flag("batch_size", whole(1)),
    "--input_channels": Flag("input_channels", whole(1)),
    "--output_channels": Flag("output_channels", whole(1)),
    "--spatial_dim_elements": Flag("spatial_dim_elements", whole(1), many=True),
    "--filter_dims": Flag("filter_dims", whole(1), many=True),
}
_DRIVER_FLAGS = {
    "-n --batchsize": Flag("n", whole(1)),
    "-c --in_channels": Flag("c", whole(1)),
    "-k --out_channels": Flag("k", whole(1)),
    # 2-D lines carry depths of 0, so those are judged once the rank is known.
    **{
        f"-{short} --{stem}_{axis}": Flag(f"{field}_{axis}", whole(int(default > 0 and axis != "d")))
        for field, (stem, shorts, default) in AXIS_FLAGS.items()
        for short, axis in zip(shorts, "dhw", strict=True)
    },
}
_LAYOUT = choice(*LAYOUTS[2], *LAYOUTS[3])
_SHARED_FLAGS = {
    "-_ --spatial_dim": Flag("rank", whole(2, 3)),
    "-g --group_count --group-count": Flag("groups", whole(1)),
    "-m --mode --cmode": Flag("mode", choice("conv", "trans")),
    "-z --pad_mode --pmode": Flag("pad_mode", choice("default", "same", "valid")),
    "-I --in_layout": Flag("in_layout", _LAYOUT),
    "-f --fil_layout": Flag("fil_layout", _LAYOUT),
    "-O --out_layout": Flag("out_layout", _LAYOUT),
    "-F --forw": Flag("forw", whole(0, 7)),
    "--disable-forward": Flag("no_fwd"),
    "--disable-backward-data": Flag("no_bwd"),
    "--disable-backward-weights": Flag("no_wrw"),
    "-b --bias": Flag("ignored", only("0", "a bias is not tested")),
    "-r --pad_val": Flag("ignored", only("0", "the padding is zeros")),
    "-Z --tensor_vect": Flag("ignored", only("0", "vectorized layouts are not tested")),
    "-L --vector_length": Flag("ignored", only("1", "vectorized layouts are not tested")),
    "--deterministic": Flag("ignored", whole(0, 1)),
    "--int8_vectorize": Flag("ignored", only("0", "vectorized layouts are not tested")),
    "--output_type": Flag("ignored", only("int32", "int8 sums into int32")),
    "-w --wall -s --search -P --printconv -o --dump_output -G --gpualloc": Flag("ignored", whole(0)),
    "-S --solution -C --verification_cache": Flag("ignored", str),
    "-~ --gpubuffer_check -& --tuning_policy": Flag("ignored", whole(0)),
    "-N --init_output_nan -J -Q --use_hip_graph": Flag("ignored", whole(0, 1)),
    "-M --math_type": Flag("ignored", choice("-1", "0", "1")),
    "-d --in_data -e -a --in_bias -D --dout_data": Flag("ignored", str),
    "-U --in_cast_type -T --out_cast_type -R --wei_cast_type": Flag(
        "ignored", only("-1", "casts are not tested")
    ),
    "--conv_dim_type": Flag("ignored", choice("conv2d", "conv3d")),
}
_SYNTAX = Syntax(_TEST_FLAGS | _DRIVER_FLAGS | _SHARED_FLAGS, COMMANDS, ("test_conv2d", "test_conv3d"))
_TEST_FIELDS = frozenset(flag.field for flag in _TEST_FLAGS.values())
_DRIVER_FIELDS = frozenset(flag.field for flag in _DRIVER_FLAGS.values())
_PARTS = ("batch_size", "input_channels", "output_channels", "spatial_dim_elements", "filter_dims")
_TEST_FIELD_OF = {"image": "input", "filter": "weights", "pads": "steps"}


def parse(words: Sequence[str], dtype: str | None) -> list[ConvProblem]:
    line = _SYNTAX.read(words)
    shape = _shape(line)
    if flaw := shape.flaw():
        raise ProblemError(flaw.reason, _word_for(flaw.field, line))
    dtype = dtype or line.values.get("dtype", "float")
    validate = bool(line.values.get("validate", True))
    return [shape.problem(dtype, direction, validate) for direction in _directions(line, dtype)]


def _shape(line: Line) -> Shape:
    values = line.values
    transposed, groups = values.get("mode") == "trans", values.get("groups", 1)
    test = [word for field, word in line.words.items() if field in _TEST_FIELDS]
    driver = [word for field, word in line.words.items() if field in _DRIVER_FIELDS]
    if test and driver:
        raise ProblemError(
            f"{test[0]} is test_conv2d's way to give a shape and {driver[0]} is MIOpenDriver's; use one",
            driver[0],
        )
    if not (test or driver or "command" in values):
        raise ProblemError("no shape is given; use --input and --weights, or -n -c -H -W -k -y -x")
    sizes = _test_sizes(line, groups, transposed) if test else _driver_sizes(line)
    rank = len(sizes["image"])
    by_driver = not test and not line.words.get("pad_mode", "").startswith("--pmode")
    # MIOpen ignores the padding mode of a transposed or dilated convolution.
    dilated = max(sizes["dilations"]) > 1 and not (by_driver and max(sizes["filter"]) == 1)
    mode = "default" if transposed or dilated else values.get("pad_mode", "default")
    if mode != "default":
        sizes["pads"] = (0,) * rank
    if mode == "same" and by_driver:
        # MIOpenDriver only sets the pads, alike on both sides. With the odd zero it may lose an output.
        axes = zip(sizes["image"], sizes["filter"], sizes["strides"], strict=True)
        sizes["pads"] = tuple(max(taps - (size % step or step), 0) // 2 for size, taps, step in axes)
        mode = "default"
    layouts = tuple(values.get(field, LAYOUTS[rank][0]) for field in LAYOUT_FIELDS)
    return Shape(groups=groups, transposed=transposed, same=mode == "same", layouts=layouts, **sizes)


def _driver_sizes(line: Line) -> dict[str, Any]:
    values = line.values
    axes = "dhw"[-values.get("rank", 2) :]
    sizes = {"n": values.get("n", 100), "c": values.get("c", 3), "k": values.get("k", 32)}
    for field, (_, _, default) in AXIS_FLAGS.items():
        sizes[field] = tuple([values.get(f"{field}_{axis}", default) for axis in axes])
        if default and not sizes[field][0]:
            word = line.words[f"{field}_d"]
            raise ProblemError(f"{word} cannot be 0 in a 3-D convolution", word)
    return sizes


def _test_sizes(line: Line, groups: int, transposed: bool) -> dict[str, Any]:
    if all(part in line.values for part in _PARTS):
        line = _with_tensors(line, groups, transposed)
    for field in ("input", "weights"):
        if field not in line.values:
            given = next(word for name, word in line.words.items() if name in _TEST_FIELDS)
            raise ProblemError(f"--{field} is missing", given)
    rank = line.values.get("rank", 3 if len(line.values["input"]) > 4 else 2)
    n, c, *image = _counted(line, "input", rank + 2, "N C H W, or N C D H W in 3-D")
    order = "C K/groups" if transposed else "K C/groups"
    outer, inner, *taps = _counted(line, "weights", rank + 2, f"{order} {'Z Y X'[-2 * rank + 1 :]}")
    steps = _counted(line, "steps", 3 * rank, "pads, strides, dilations") or (0,) * rank + (1,) * 2 * rank
    pads, strides, dilations = steps[:rank], steps[rank:-rank], steps[-rank:]
    if 0 in steps[rank:]:
        raise ProblemError(
            f"strides and dilations are at least 1, but these are {strides} and {dilations}; "
            "the order is all pads, all strides, all dilations",
            line.words["steps"],
        )
    if (outer if transposed else inner * groups) != c:
        found = f"{outer}" if transposed else f"{inner}" + f" in each of {groups} groups" * (groups > 1)
        message = f"--input has {c} channels, but --weights ({order} ...) has {found}"
        raise ProblemError(message, line.words["weights"])
    return {
        "n": n,
        "c": c,
        "k": inner * groups if transposed else outer,
        "image": tuple(image),
        "filter": tuple(taps),
        # The test programs overwrite these pads; MIOpenDriver does not.
        "pads": tuple(stride - 1 for stride in strides) if transposed else pads,
        "strides": strides,
        "dilations": dilations,
        "output_pads": _counted(line, "output_pads", rank, "one for each axis") or (0,) * rank,
    }


def _with_tensors(line: Line, groups: int, transposed: bool) -> Line:
    """--input and --weights from the shape's parts, where the line does not give them."""
    n, c, k, image, taps = (line.values[part] for part in _PARTS)
    if "weights" not in line.values and (c % groups or k % groups):
        raise ProblemError(f"{c} and {k} channels do not divide into {groups} groups", line.words["groups"])
    weights = (c, k // groups, *taps) if transposed else (k, c // groups, *taps)
    words = {"input": line.words["spatial_dim_elements"], "weights": line.words["filter_dims"]}
    return Line({"input": (n, c, *image), "weights": weights, **line.values}, words | line.words)


def _counted(line: Line, field: str, count: int, meaning: str) -> tuple[int, ...]:
    numbers: tuple[int, ...] = line.values.get(field, ())
    if numbers and len(numbers) != count:
        word = line.words[field]
        raise ProblemError(f"{word} needs {count} values ({meaning}), not {len(numbers)}", word)
    return numbers


def _word_for(field: str, line: Line) -> str | None:
    """The flag that set a shape's field, in whichever syntax."""
    fields = (field, _TEST_FIELD_OF.get(field), *(f"{field}_{axis}" for axis in "hwd"))
    return next((line.words[name] for name in fields if name in line.words), None)


def _directions(line: Line, dtype: str) -> list[str]:
    bits = line.values.get("forw", 0)
    asked = [direction for direction in DIRECTIONS if not bits or bits & DIRECTION_BITS[direction]]
    left = [direction for direction in asked if f"no_{direction}" not in line.values]
    if not left:
        disables = [line.words[f"no_{direction}"] for direction in asked]
        flags = [f"-F {bits}", *disables] if bits else disables
        raise ProblemError(f"no direction is left to test after {' '.join(flags)}", disables[-1])
    if dtype != "int8" or left == ["fwd"]:
        return left
    if bits or "fwd" not in left:
        backward = " and ".join(direction for direction in left if direction != "fwd")
        raise ProblemError(
            f"int8 convolution is forward only, but the line asks for {backward}",
            line.words["forw" if bits else "no_fwd"],
        )
    return ["fwd"]
