"""The convolutions in `MIOPEN_ENABLE_LOGGING` output, which prints each call as a block of its arguments."""

import math
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from kernward.importing.convolutions import DIRECTIONS, Convolution, Sizes
from kernward.importing.found import Block, Found, LeftOut, Place
from kernward.model.errors import KernwardError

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
