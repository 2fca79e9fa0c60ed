"""Words and pictures for where, and how, an output is wrong."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernward.model.findings import HeatMap
from kernward.model.operations import Tensor

Mask = NDArray[np.bool_]
_MOST_ROWS, _MOST_COLUMNS = 16, 48
_SAMPLE = 1 << 16


def coordinates(tensor: Tensor, position: int) -> str:
    """`y[n=0, k=3]`, for a flat position."""
    index = np.unravel_index(position, tensor.shape)
    names = [f"{name}=" for name in tensor.axes] if _has_axes(tensor) else [""] * len(index)
    return f"{tensor.name}[{', '.join(f'{name}{at}' for name, at in zip(names, index, strict=True))}]"


def region(tensor: Tensor, mask: Mask) -> str:
    """The ranges to which the marked elements are confined."""
    if mask.all():
        return "everywhere"
    parts = []
    for axis, name in enumerate(_axes(tensor)):
        marked = np.flatnonzero(_along(mask, axis))
        if words := _indices(name, marked, mask.shape[axis]):
            parts.append(words)
    return f"only where {' and '.join(parts)}" if parts else _edges(tensor, mask)


def _indices(name: str, marked: NDArray[np.intp], length: int) -> str:
    """Empty if they are none or all of the axis, or follow no rule."""
    if len(marked) in (0, length):
        return ""
    if len(marked) <= 3:
        return f"{name} = {', '.join(map(str, marked))} (of {length})"
    steps = np.diff(marked)
    if (steps == steps[0]).all():
        stride = f" in steps of {steps[0]}" * bool(steps[0] != 1)
        return f"{name} = {marked[0]} to {marked[-1]}{stride} (of {length})"
    first, *others = np.split(marked, np.flatnonzero(steps > 1)[:2] + 1)
    if len(others) == 1:  # As at both borders of an image.
        runs = (f"{run[0]}" + f" to {run[-1]}" * (len(run) > 1) for run in (first, *others))
        return f"{name} = {', '.join(runs)} (of {length})"
    return ""


def _edges(tensor: Tensor, mask: Mask) -> str:
    """Marks that fill whole rows and whole columns, as at a ragged tile's rim, are confined along no axis."""
    shares = [mask.mean(axis=_others(mask, axis)) for axis in range(mask.ndim)]
    for enough in (1, 0.9):  # A few elements of a wrong row may be right by chance.
        rest, parts = mask.copy(), []
        for axis, name in enumerate(_axes(tensor)):
            whole = np.flatnonzero(shares[axis] >= enough)
            if words := _indices(name, whole, mask.shape[axis]):
                rest.swapaxes(0, axis)[whole] = False
                parts.append(words)
        if not rest.any():
            return f"only where {' or '.join(parts)}"
    return "scattered"


def manner(got: NDArray[Any], want: NDArray[Any]) -> str:
    """What the wrong values have in common, or an empty string."""
    with np.errstate(all="ignore"):
        got, want = got[:_SAMPLE].astype(np.float64), want[:_SAMPLE].astype(np.float64)
        if np.isnan(got).all():
            return "NaN"
        if not got.any():
            return "zero"
        factor = float(np.dot(got, want) / np.dot(want, want))
        if got.size < 3 or not np.linalg.norm(got - factor * want) <= 0.01 * np.linalg.norm(got):
            return ""
    if abs(factor - 1) < 0.002:
        return "close, as from lost precision"
    return "negated" if abs(factor + 1) < 0.01 else f"{factor:.3g} times the reference"


def heat_map(tensor: Tensor, mask: Mask) -> HeatMap:
    """The share of marked elements over the two axes along which they are most unevenly spread."""
    names = _axes(tensor)
    if mask.ndim == 1:
        mask, names = mask[None], ("", *names)
    spreads = [
        (mask.shape[axis] > 1, float(np.ptp(mask.mean(axis=_others(mask, axis)))), axis)
        for axis in range(mask.ndim)
    ]
    first, second = sorted(axis for *_, axis in sorted(spreads)[-2:])
    shares = mask.mean(axis=_others(mask, first, second))
    cells = tuple(
        tuple(
            float(f"{cell.mean():.2g}")
            for cell in np.array_split(band, min(band.shape[1], _MOST_COLUMNS), axis=1)
        )
        for band in np.array_split(shares, min(len(shares), _MOST_ROWS))
    )
    rows, columns = (
        f"{names[axis]} 0 to {mask.shape[axis] - 1}" if names[axis] else "" for axis in (first, second)
    )
    return HeatMap(rows=rows, columns=columns, cells=cells)


def _has_axes(tensor: Tensor) -> bool:
    return len(tensor.axes) == len(tensor.shape)


def _axes(tensor: Tensor) -> tuple[str, ...]:
    if _has_axes(tensor):
        return tuple(tensor.axes)
    return (
        ("index",) if len(tensor.shape) == 1 else tuple(f"axis {axis}" for axis in range(len(tensor.shape)))
    )


def _others(mask: Mask, *kept: int) -> tuple[int, ...]:
    return tuple(axis for axis in range(mask.ndim) if axis not in kept)


def _along(mask: Mask, axis: int) -> Any:
    return mask.any(axis=_others(mask, axis))
