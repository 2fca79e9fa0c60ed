"""The geometry of the page's small SVG pictures."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

from kernward.model.findings import HeatMap
from kernward.model.results import Outcome, TimeChange

SHADES = (0.3, 0.47, 0.65, 0.82, 1)
"""Opacities. The faintest must still stand out, since it may be the only wrong element."""
_THINNEST_BAND = 0.8


@dataclass(frozen=True, kw_only=True)
class Heat:
    width: int
    height: int
    peak: str
    """The share of wrong elements that the darkest shade stands for."""
    paths: Mapping[float, str]
    """The cells of each shade, as strokes one cell thick."""


def heat(heat_map: HeatMap) -> Heat:
    shares = set(itertools.chain.from_iterable(heat_map.cells))
    peak = max(shares, default=0)
    shade_of = {share: SHADES[math.ceil(share / peak * len(SHADES)) - 1] for share in shares if share > 0}
    runs: dict[float, list[str]] = {}
    for y, row in enumerate(heat_map.cells):
        x = 0
        pens: dict[float, int] = {}
        for shade, cells in itertools.groupby(map(shade_of.get, row)):
            length = len(list(cells))
            if shade:
                # Relative moves repeat, so they compress to a fraction of absolute ones.
                move = f"m{x - pens[shade]} 0" if shade in pens else f"M{x} {y}.5"
                runs.setdefault(shade, []).append(f"{move}h{length}")
                pens[shade] = x + length
            x += length
    return Heat(
        width=max(map(len, heat_map.cells), default=0),
        height=len(heat_map.cells),
        peak=f"{peak * 100:.3g}%",
        paths={shade: "".join(own) for shade, own in runs.items()},
    )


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
