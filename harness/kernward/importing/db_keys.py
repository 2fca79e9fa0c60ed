"""The keys of MIOpen's find-db and perf-db, wherever a line has them."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kernward.importing.convolutions import BACKWARD_DATA, BACKWARD_WEIGHTS, FORWARD, Convolution, Sizes
from kernward.importing.found import Block, Found, LeftOut, Place
from kernward.model.errors import KernwardError

_START = r"(?<![\w-])"
_ANY_KEY = re.compile(
    rf"{_START}(?:[0-9]+(?:-[0-9x]+){{4,20}}+-N[A-Za-z]{{3,5}}\b[\w-]*|[23](?:x[0-9]+){{16,30}}+xN[A-Z]{{3}}\w*)"
)
_NUMBER = "[0-9]{1,10}"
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
_COMMANDS = {
    "FP32": "conv",
    "FP16": "convfp16",
    "BF16": "convbfp16",
    "INT8": "convint8",
    "INT8INT8INT32": "convint8",
}
_DIRECTIONS = {"F": FORWARD, "B": BACKWARD_DATA, "W": BACKWARD_WEIGHTS}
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
    direction = _DIRECTIONS[key["direction"]]
    sides, layouts = [_numbers(key["read"]), _numbers(key["other"])], _layouts(key)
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
        filter=_numbers(key["filter"]),
        pads=_numbers(key["pads"]),
        strides=_numbers(key["strides"]),
        dilations=_numbers(key["dilations"]),
        output=sides[1][1:],
        transposed=bool(key["transposed"]),
        layouts=layouts,
    )


def _from_perf_key(key: re.Match[str]) -> Convolution:
    numbers = _numbers(key["numbers"])

    def axes(start: int) -> Sizes:
        height, width, depth = numbers[start : start + 3]
        return (depth, height, width)[-numbers[0] :]

    found = Convolution(
        command=_command(key, numbers[19]),
        direction=_DIRECTIONS[key["direction"]],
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
        layouts=_layouts(key),
    )
    if found.direction == FORWARD:
        return found
    per_axis = zip(found.image, found.strides, found.filter, found.dilations, found.pads, strict=True)
    image = tuple(size * stride + (taps - 1) * step - 2 * pad for size, stride, taps, step, pad in per_axis)
    return replace(found, c=found.k, k=found.c, image=image, layouts=found.layouts[::-1])


def _command(key: re.Match[str], bias: int) -> str:
    if bias:
        raise KernwardError("a bias is not tested")
    if key["type"] not in _COMMANDS:
        raise KernwardError(f"the data type {key['type']} is not tested")
    return _COMMANDS[key["type"]]


def _layouts(key: re.Match[str]) -> tuple[str, ...]:
    return (tuple(re.split("[-x]", key["layouts"])) * 3)[:3]


def _numbers(text: str) -> Sizes:
    return tuple(map(int, re.findall("[0-9]+", text)))
