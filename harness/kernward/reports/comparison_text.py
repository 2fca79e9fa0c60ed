"""A comparison of two runs as plain text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from kernward.model.devices import model_name
from kernward.model.plurals import counted
from kernward.model.runs import Comparison, Mention
from kernward.model.timings import Pace, TimeChange
from kernward.reports.paces import SLOWEST_FIRST
from kernward.reports.text import shortened, visible

_LISTED = 20


def comparison_lines(comparison: Comparison, everything: bool) -> list[str]:
    """Without `everything`, long lists are cut, and so are the cases whose time is the same."""
    lines = [f"compared {counted(comparison.compared, 'result')}; threshold {comparison.threshold:g}%"]
    lines += _timing_lines(comparison.timings, everything)
    lists = {
        "timed in one run only": comparison.unmatched,
        "new failures": comparison.new_failures,
        "fixed": comparison.fixed,
        "vanished": comparison.vanished,
        "less tested than before": comparison.weakened,
    }
    for title, mentions in lists.items():
        if mentions:
            lines += [f"{title} ({len(mentions):,}):", *_cut(list(map(_mention_line, mentions)), everything)]
    if comparison.new_failures or any(one.pace is Pace.SLOWER for one in comparison.timings):
        lines.append(_bisect_line(comparison))
    return list(map(visible, lines))


def duration(ms: float) -> str:
    return f"{ms * 1000:.4g} us" if ms < 1 else f"{ms:.4g} ms" if ms < 1000 else f"{ms / 1000:.4g} s"


def percentages(ratio: float, low: float, high: float) -> str:
    return f"{ratio - 1:+.1%} (99% interval {low - 1:+.1%} to {high - 1:+.1%})"


def _timing_lines(timings: Sequence[TimeChange], everything: bool) -> Iterator[str]:
    if not timings:
        yield "no case was timed in both runs"
    groups: dict[str, list[TimeChange]] = {}
    for one in timings:
        old, new = model_name(one.old_device, one.old_driver), model_name(one.device, one.driver)
        groups.setdefault(new if old == new else f"{old} -> {new}", []).append(one)
    for devices, changes in sorted(groups.items()):
        counts = Counter(one.pace for one in changes)
        tally = ", ".join(f"{counts[pace]:,} {pace}" for pace in SLOWEST_FIRST)
        yield f"{devices}: {tally}; mean time {geometric_mean(one.ratio for one in changes) - 1:+.1%}"
        shown = [one for one in changes if everything or one.pace is not Pace.SAME]
        shown.sort(key=lambda one: (SLOWEST_FIRST.index(one.pace), -one.ratio))
        yield from _cut(list(map(_change_line, shown)), everything)


def _change_line(change: TimeChange) -> str:
    times = f"{duration(change.old_ms):>9} -> {duration(change.new_ms):>9}"
    return f"{change.pace:<8}{times}  {percentages(change.ratio, change.low, change.high)}  {change.id}"


def _mention_line(mention: Mention) -> str:
    device = f" on {model_name(mention.device, mention.driver)}" * bool(mention.device)
    return f"{mention.id}{device}: {mention.detail}"


def _bisect_line(comparison: Comparison) -> str:
    old, new = comparison.old_commit[:12], comparison.new_commit[:12]
    if comparison.bisect:
        return f"it began in {comparison.bisect}: git bisect start {new} {old}"
    if old and new:
        return f"both runs are of commit {new}: look at uncommitted changes, the machine, or a flaky case"
    return "there is no range to bisect: a run was made outside a git checkout"


def _cut(lines: Sequence[str], everything: bool) -> Iterator[str]:
    return (f"  {line}" for line in shortened(lines, _LISTED, everything))
