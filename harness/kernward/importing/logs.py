"""The convolutions in MIOpen's API logs and database keys, as MIOpenDriver's arguments."""

import math
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field, replace

from kernward.importing.found import DRIVER, Block, Found, Invocation, LeftOut, Place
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
            return "--pmode same"
        stated, given = ("x".join(map(str, sizes)) for sizes in (self.output, natural))
        raise KernwardError(f"it states an output of {stated}, but its other sizes give {given}")


def _axis_flags(values: tuple[object, ...], flags: str) -> str:
    pairs = zip(flags.split()[-len(values) :], values, strict=True)
    return " ".join(f"{flag} {value}" for flag, value in pairs)


# MIOPEN_ENABLE_LOGGING prints each call as a block of its arguments.
_HEADER = re.compile(r"miopenStatus_t (miopen\w+)\([^(){]*+\)\s*\{\s*$")
_FIELD = re.compile(r"(?:^|\s)([A-Za-z_][\w.]*+) =(.*)")
_THREAD = re.compile(r"^\s*([0-9]+) MIOpen")
_CONVOLUTION = re.compile(rf"miopen(?:Find)?Convolution({'|'.join(DIRECTIONS)})(\w*)")
_RUNS = ("", "Immediate", "Algorithm")
_COMMANDS = {
    **dict.fromkeys(("0", "miopenHalf"), "convfp16"),
    **dict.fromkeys(("1", "miopenFloat"), "conv"),
    **dict.fromkeys(("3", "miopenInt8"), "convint8"),
    **dict.fromkeys(("5", "miopenBFloat16"), "convbfp16"),
}
_CHANNELS_LAST = ("1", "8", "miopenTensorNHWC", "miopenTensorNDHWC")
_NO_TYPE = "the log does not show the tensors being described, so their type is taken to be float"


@dataclass
class _Call:
    name: str
    line: int
    last_line: int = 0
    fields: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Tensor:
    sizes: Sizes
    """N, C, then the spatial axes, whatever the layout."""
    strides: Sizes = ()
    type: str = ""


@dataclass
class _Descriptors:
    """What earlier calls have set. A log has no addresses for descriptors, so a tensor goes by its sizes."""

    tensors: dict[Sizes, _Tensor] = field(default_factory=dict)
    transposed: bool = False

    def learn(self, call: _Call) -> None:
        fields = call.fields
        if call.name.startswith("miopenInitConvolution"):
            self.transposed = fields.get("c_mode", fields.get("mode")) in ("1", "miopenTranspose")
        elif re.match(r"miopenSet\w*TensorDescriptor", call.name):
            listed = fields.get("dim.values") or fields.get("lens.values")
            sizes = _numbers(listed or " ".join(fields.get(axis, "") for axis in "nchw"))
            strides = fields.get("stride.values") or " ".join(fields.get(f"{a}Stride", "") for a in "nchw")
            stated = _numbers(strides)
            if fields.get("tensorLayout") in _CHANNELS_LAST and len(sizes) > 2:
                stated = _packed(sizes, channels_last=True)
            self.tensors[sizes] = _Tensor(sizes, stated, fields.get("dataType", ""))

    def tensor(self, call: _Call, name: str) -> _Tensor:
        written = call.fields.get(f"{name}Desc") or call.fields.get(f"d{name}Desc", "")
        sizes, strides, *_ = *(_braced(written) or [_numbers(written)]), ()
        if len(sizes) not in (4, 5) or 0 in sizes:
            raise KernwardError(f"the log does not give the sizes of its {name} tensor")
        earlier = self.tensors.get(sizes, _Tensor(sizes))
        return _Tensor(sizes, strides or earlier.strides, earlier.type)


def read_calls(
    lines: Iterable[tuple[int, str]], file: str, block: Block, driver_lines: Container[int]
) -> list[Found]:
    """Queries, such as for a workspace's size, count only in a log that ends before anything runs.

    A call that a driver line follows is left to that line, which states what the call may not.
    """
    known = _Descriptors()
    runs: list[Found] = []
    queries: list[Found] = []
    is_stated = False
    for call in _calls(lines):
        known.learn(call)
        named = _CONVOLUTION.fullmatch(call.name)
        if named and call.last_line and call.last_line + 1 in driver_lines:
            is_stated = True
        elif named:
            place = Place(file, call.line)
            found = runs if named[2] in _RUNS else queries
            try:
                notes = () if known.tensor(call, "x").type else (_NO_TYPE,)
                found.append(_convolution(call, DIRECTIONS[named[1]], known).invocation(place, block, notes))
            except KernwardError as error:
                found.append(LeftOut(place, f"{call.name}: {error}"))
    return runs if runs or is_stated else queries


def _calls(lines: Iterable[tuple[int, str]]) -> list[_Call]:
    calls = []
    open_calls: dict[str, _Call] = {}
    for number, line in lines:
        thread = prefix[1] if (prefix := _THREAD.match(line)) else ""
        if header := _HEADER.search(line):
            open_calls[thread] = _Call(header[1], number)
            calls.append(open_calls[thread])
        elif thread in open_calls:
            if pair := _FIELD.search(line):
                open_calls[thread].fields.setdefault(pair[1], pair[2].strip())
            elif line.rstrip().endswith("}"):
                open_calls.pop(thread).last_line = number
    return calls


def _convolution(call: _Call, direction: int, known: _Descriptors) -> Convolution:
    x, w, y = (known.tensor(call, name) for name in "xwy")
    if x.type and x.type not in _COMMANDS:
        raise KernwardError(f"the data type {x.type} is not tested")
    written, rank = call.fields.get("convDesc", ""), len(x.sizes) - 2
    steps = sum(_braced(written)[:3], ()) or _numbers(written)
    if len(steps) < 3 * rank:
        raise KernwardError("the log does not give its pads, strides and dilations")
    transposed = "miopenTranspose" in written if "miopen" in written else known.transposed
    return Convolution(
        command=_COMMANDS.get(x.type, "conv"),
        direction=direction,
        n=x.sizes[0],
        c=x.sizes[1],
        k=y.sizes[1],
        groups=_groups(*((y, x) if transposed else (x, y)), w),
        image=x.sizes[2:],
        filter=w.sizes[2:],
        pads=steps[:rank],
        strides=steps[rank : 2 * rank],
        dilations=steps[2 * rank : 3 * rank],
        output=y.sizes[2:],
        transposed=transposed,
        layouts=_layouts((x, w, y)),
    )


def _groups(split: _Tensor, whole: _Tensor, weights: _Tensor) -> int:
    groups, rest = divmod(split.sizes[1], weights.sizes[1])
    if rest or weights.sizes[0] != whole.sizes[1] or split.sizes[0] != whole.sizes[0]:
        raise KernwardError("its three tensors do not fit each other")
    return groups


def _layouts(tensors: tuple[_Tensor, ...]) -> tuple[str, ...]:
    """Where strides fit both layouts, as a 1x1 filter's do, the tensor follows the others."""
    fitting = [[last for last in (False, True) if _fits(tensor, last)] for tensor in tensors]
    if not all(fitting):
        raise KernwardError("a tensor has gaps, or a layout that is not tested")
    common = [True] in fitting
    spatial = "DHW"[2 - len(tensors[0].sizes) :]
    return tuple(
        f"N{spatial}C" if (one[0] if len(one) == 1 else common) else f"NC{spatial}" for one in fitting
    )


def _fits(tensor: _Tensor, channels_last: bool) -> bool:
    if len(tensor.strides) != len(tensor.sizes):
        return not channels_last
    axes = zip(tensor.sizes, tensor.strides, _packed(tensor.sizes, channels_last), strict=True)
    return all(size == 1 or stride == packed for size, stride, packed in axes)


def _packed(sizes: Sizes, channels_last: bool) -> Sizes:
    order = [0, *range(2, len(sizes)), 1] if channels_last else list(range(len(sizes)))
    return tuple(
        math.prod(sizes[later] for later in order[order.index(axis) + 1 :]) for axis in sorted(order)
    )


def _braced(text: str) -> list[Sizes]:
    return [_numbers(inner) for inner in re.findall(r"\{([^{}]*)\}", text)]


def _numbers(text: str) -> Sizes:
    return tuple(map(int, re.findall(r"\b[0-9]{1,20}\b", text)[:16]))


# The keys of find-db and perf-db.
_NUMBER = "[0-9]{1,10}"
_START = r"(?<![\w-])"
_ANY_KEY = re.compile(
    rf"{_START}(?:[0-9]+(?>-[0-9x]+){{4,20}}+-N[A-Za-z]{{3,5}}\b[\w-]*|[23](?>x[0-9]+){{16,30}}+xN[A-Z]{{3}}\w*)"
)
_EACH_AXIS = rf"{_NUMBER}(?:x{_NUMBER}){{1,2}}"
_SIDE = rf"{_NUMBER}(?:-{_NUMBER}){{2,3}}"
_FIND_KEY = re.compile(
    rf"(?P<read>{_SIDE})-(?P<filter>{_EACH_AXIS})-(?P<other>{_SIDE})-(?P<n>{_NUMBER})"
    rf"-(?P<pads>{_EACH_AXIS})-(?P<strides>{_EACH_AXIS})-(?P<dilations>{_EACH_AXIS})-(?P<bias>[01])"
    r"-(?P<layouts>[A-Za-z]+(?:-[A-Za-z]+-[A-Za-z]+)?)-(?P<type>[A-Z0-9]+)-(?P<direction>[FBW])"
    rf"(?:_g(?P<groups>{_NUMBER}))?(?P<transposed>_trans)?"
)
_PERF_KEY = re.compile(
    rf"(?P<numbers>(?:{_NUMBER}x){{21}})(?P<layouts>[A-Zc]+(?:x[A-Zc]+x[A-Zc]+)?)"
    r"x(?P<type>[A-Z0-9]+)x(?P<direction>[FBW])(?:xDET)?"
)
_KEY_COMMANDS = {
    "FP32": "conv",
    "FP16": "convfp16",
    "BF16": "convbfp16",
    "INT8": "convint8",
    "INT8INT8INT32": "convint8",
}
_KEY_DIRECTIONS = {"F": FORWARD, "B": BACKWARD_DATA, "W": BACKWARD_WEIGHTS}
_GUESSED = (
    "a perf-db key of a backward direction does not state the image's size; this is the largest that fits"
)


def read_keys(line: str, place: Place, block: Block) -> Iterator[Found]:
    for key in _ANY_KEY.findall(line):
        try:
            if match := _FIND_KEY.fullmatch(key):
                yield _from_find_key(match).invocation(place, block)
            elif match := _PERF_KEY.fullmatch(key):
                found = _from_perf_key(match)
                is_guess = found.direction != FORWARD and max(found.strides) > 1
                yield found.invocation(place, block, (_GUESSED,) * is_guess)
            else:
                raise KernwardError("it has too few fields, too many, or an unknown suffix")
        except KernwardError as error:
            yield LeftOut(place, f"the key {key[:200]}: {error}")


def _from_find_key(key: re.Match[str]) -> Convolution:
    """A key starts with the tensor that is read: x going forward, and otherwise dy."""
    direction = _KEY_DIRECTIONS[key["direction"]]
    sides, layouts = [_key_numbers(key["read"]), _key_numbers(key["other"])], _key_layouts(key)
    if (direction == FORWARD) == bool(key["transposed"]):
        sides, layouts = sides[::-1], layouts[::-1]
    if key["transposed"]:
        direction = {FORWARD: BACKWARD_DATA, BACKWARD_DATA: FORWARD}.get(direction, direction)
    return Convolution(
        command=_command(key, int(key["bias"])),
        direction=direction,
        n=int(key["n"]),
        c=sides[0][0],
        k=sides[1][0],
        groups=int(key["groups"] or 1),
        image=sides[0][1:],
        filter=_key_numbers(key["filter"]),
        pads=_key_numbers(key["pads"]),
        strides=_key_numbers(key["strides"]),
        dilations=_key_numbers(key["dilations"]),
        output=sides[1][1:],
        transposed=bool(key["transposed"]),
        layouts=layouts,
    )


def _from_perf_key(key: re.Match[str]) -> Convolution:
    numbers = _key_numbers(key["numbers"])

    def axes(start: int) -> Sizes:
        height, width, depth = numbers[start : start + 3]
        return (depth, height, width)[-numbers[0] :]

    found = Convolution(
        command=_command(key, numbers[19]),
        direction=_KEY_DIRECTIONS[key["direction"]],
        n=numbers[9],
        c=numbers[1],
        k=numbers[8],
        groups=numbers[20],
        image=axes(2),
        filter=axes(5),
        pads=axes(10),
        strides=axes(13),
        dilations=axes(16),
        output=None,
        layouts=_key_layouts(key),
    )
    if found.direction == FORWARD:
        return found
    per_axis = zip(found.image, found.strides, found.filter, found.dilations, found.pads, strict=True)
    image = tuple(size * stride + (taps - 1) * step - 2 * pad for size, stride, taps, step, pad in per_axis)
    return replace(found, c=found.k, k=found.c, image=image, layouts=found.layouts[::-1])


def _command(key: re.Match[str], bias: int) -> str:
    if bias:
        raise KernwardError("a bias is not tested")
    if key["type"] not in _KEY_COMMANDS:
        raise KernwardError(f"the data type {key['type']} is not tested")
    return _KEY_COMMANDS[key["type"]]


def _key_layouts(key: re.Match[str]) -> tuple[str, ...]:
    return (tuple(re.split("[-x]", key["layouts"])) * 3)[:3]


def _key_numbers(text: str) -> Sizes:
    return tuple(map(int, re.findall("[0-9]+", text)))
