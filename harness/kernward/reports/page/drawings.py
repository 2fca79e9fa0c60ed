"""The geometry of the page's small SVG pictures."""

import itertools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from kernward.model.findings import HeatMap
from kernward.model.results import Outcome, TimeChange

SHADES = (0.3, 0.47, 0.65, 0.82, 1)
"""Opacities. The faintest must still stand out, since it may be the only wrong element."""
_THINNEST_BAND = 0.8
_MOST_UNITS = 10_000


@dataclass(frozen=True, kw_only=True)
class Axis:
    edges: list[int]
    """Of the cells, in the picture's units: elements, unless there are too many for an SVG's numbers."""
    ticks: list[tuple[int, float]]
    """An index, and where its element starts, in percent."""


@dataclass(frozen=True, kw_only=True)
class Heat:
    across: Axis
    down: Axis
    peak: str
    """The share of wrong elements that the darkest shade stands for."""
    paths: Mapping[tuple[float, int], str]
    """The cells of each shade and height, as strokes of that thickness."""


def heat(heat_map: HeatMap) -> Heat:
    across = _axis(heat_map.columns, max(map(len, heat_map.cells), default=0), most_ticks=8)
    down = _axis(heat_map.rows, len(heat_map.cells), most_ticks=5)
    shares = set(itertools.chain.from_iterable(heat_map.cells))
    peak = max(shares, default=0)
    shade_of = {share: SHADES[math.ceil(share / peak * len(SHADES)) - 1] for share in shares if share > 0}
    runs: dict[tuple[float, int], list[str]] = {}
    for row, (top, bottom) in zip(heat_map.cells, itertools.pairwise(down.edges), strict=True):
        column = 0
        pens: dict[float, int] = {}
        for shade, cells in itertools.groupby(map(shade_of.get, row)):
            left = across.edges[column]
            column += len(list(cells))
            if shade:
                # Relative moves repeat, so they compress to a fraction of absolute ones.
                move = f"m{left - pens[shade]} 0" if shade in pens else f"M{left} {(top + bottom) / 2:g}"
                pens[shade] = across.edges[column]
                runs.setdefault((shade, bottom - top), []).append(f"{move}h{pens[shade] - left}")
    paths = {stroke: "".join(own) for stroke, own in runs.items()}
    return Heat(across=across, down=down, peak=f"{peak * 100:.3g}%", paths=paths)


def _axis(label: str, cells: int, most_ticks: int) -> Axis:
    """The label ends in the last index. The first cells take one element more each, as far as needed."""
    last = re.search(r" 0 to ([0-9]{1,15})$", label)
    length = max(int(last[1]) + 1 if last else 0, cells, 1)
    each, more = divmod(length, cells or 1)
    edges = [round((at * each + min(at, more)) * min(1, _MOST_UNITS / length)) for at in range(cells + 1)]
    room = most_ticks if length < 10**6 else 3
    step = 1 << (math.ceil(length / room) - 1).bit_length()
    ticks = [(index, round(100 * index / length, 2)) for index in range(0, length, step)]
    return Axis(edges=edges, ticks=ticks if last else [])


def bands(counts: Mapping[Outcome, int]) -> list[tuple[Outcome, float, float]]:
    """Each outcome's start and width in a bar of 100. One failure in 50,000 still gets a visible band."""
    total = sum(counts.values())
    widths = [max(100 * count / total, _THINNEST_BAND) for count in counts.values()]
    widths = [100 * width / sum(widths) for width in widths]
    starts = itertools.accumulate(widths, initial=0.0)
    return [
        (outcome, round(start, 2), round(width, 2))
        for outcome, start, width in zip(counts, starts, widths, strict=False)
    ]


def interval(change: TimeChange, threshold: float) -> dict[str, float]:
    """Positions on a scale of 100 with no change in the middle. It ends at four times the threshold."""
    reach = 4 * max(threshold, 1) / 100

    def position(ratio: float) -> float:
        return round(50 + 47 * max(-1, min(1, (ratio - 1) / reach)), 1)

    ratios = {"low": change.low, "ratio": change.ratio, "high": change.high}
    ratios |= {"faster": 1 - threshold / 100, "slower": 1 + threshold / 100}
    return {name: position(ratio) for name, ratio in ratios.items()}
