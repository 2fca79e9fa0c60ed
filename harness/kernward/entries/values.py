"""The contents of a kernel entry's buffers: `data` and `want`, as a list or a `.npy` file."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.entries.nodes import Node
from kernward.entries.paths import existing_file
from kernward.model.entries import Values
from kernward.model.types import ScalarType

Shape = tuple[int, ...]

_CHUNK = 1 << 20


def read_values(node: Node, element: ScalarType, folder: Path) -> tuple[Values, Shape]:
    if isinstance(node.value, str):
        path = existing_file(node, folder)
        return path, _npy_shape(node, path, element)
    shape, level = [], node.items()
    shape.append(len(level))
    while level and isinstance(level[0].value, list):
        shape.append(len(level[0].value))
        for row in level:
            if not isinstance(row.value, list) or len(row.value) != shape[-1]:
                raise row.error(f"{node.key}: rows differ in length; the first has {shape[-1]} items")
        level = [item for row in level for item in row.items()]
    if not level:
        raise node.error(f"{node.key} is empty; a buffer needs an element")
    return tuple(_element(item, element) for item in level), tuple(shape)


def read_number(node: Node) -> float:
    """Any number, inf and nan included. A boolean is 1 or 0."""
    if not isinstance(node.value, int | float):
        raise node.expected("a number")
    return int(node.value) if isinstance(node.value, bool) else node.value


def _element(node: Node, element: ScalarType) -> float:
    value = read_number(node)
    if not element.holds(value):
        raise node.error(f"{node.key}: {_misfit(value, element)}")
    return int(value) if element.is_integer else float(value)


def _misfit(value: float, element: ScalarType) -> str:
    least, most = element.bounds
    holds = f"whole numbers from {least} to {most}" if element.is_integer else f"up to {most:.6g}"
    return f"{value} does not fit {element.name}, which holds {holds}"


def _npy_shape(node: Node, path: Path, element: ScalarType) -> Shape:
    try:
        # Mapping reads the header alone, checks the file's length, and refuses pickled objects.
        array = np.lib.format.open_memmap(path, mode="r")
    except Exception as error:  # NumPy's header parser lets the tokenizer's errors through.
        raise node.error(
            f"{path} is not a whole .npy file of numbers, as numpy.save writes: {error}"
        ) from None
    if array.dtype.kind not in "biuf":
        raise node.error(f"{path} holds {array.dtype}; save integers or floats (float32 for bfloat16)")
    if not array.size:
        raise node.error(f"{path} is empty; a buffer needs an element")
    if element.name == "bfloat16" or not np.can_cast(array.dtype, element.numpy):
        flat = array.ravel(order="K")
        for start in range(0, flat.size, _CHUNK):
            for value in _extremes(flat[start : start + _CHUNK], element):
                if not element.holds(value):
                    raise node.error(f"{path}: {_misfit(value, element)}")
    return tuple(array.shape) or (1,)


def _extremes(chunk: NDArray[Any], element: ScalarType) -> list[float]:
    """The values that are hardest to fit: the least, the greatest and, for integers, a fraction."""
    if not element.is_integer:
        chunk = chunk[np.isfinite(chunk)]
    elif chunk.dtype.kind == "f" and (fractions := chunk[chunk != np.trunc(chunk)]).size:
        return [fractions[0].item()]
    return [chunk.min().item(), chunk.max().item()] if chunk.size else []
