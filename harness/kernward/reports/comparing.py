"""Holding one run against an older one, and saying what differs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from statistics import geometric_mean

from kernward.messages import counted
from kernward.model.devices import model_name, without_board
from kernward.model.findings import Code
from kernward.model.results import Comparison, Mention, Outcome, Result, RunRecord, TimeChange, TimingVerdict
from kernward.reports.run_status import some
from kernward.reports.text import device_of, headline, shortened, visible
from kernward.reports.timings import SLOWEST_FIRST, ratio_of, timing_verdict

_LISTED = 20

UNCOMPARED = "--kw-baseline: "
"""Begins the error of a run that its baseline said nothing about."""
_Pair = tuple[Result, Result]


def compare(old: RunRecord, new: RunRecord, threshold: float, across: bool = False) -> Comparison:
    """`across` holds a result that has no counterpart on its own device against those on other devices."""
    old = _named_as(old, new)
    earlier: dict[str, list[Result]] = {}
    for result in _tested(old):
        earlier.setdefault(result.id, []).append(result)
    pairs: list[_Pair] = []
    alone = []
    for result in _tested(new):
        candidates = earlier.get(result.id, [])
        same = [one for one in candidates if _place(one) == _place(result)]
        found = same or (candidates if across else [])
        pairs += [(one, result) for one in found]
        if not found:
            alone.append(result)
    return Comparison(
        old_commit=old.commit,
        new_commit=new.commit,
        threshold=threshold,
        compared=len(_tested(new)) - len(alone),
        timings=tuple(_time_changes(pairs, threshold)),
        new_failures=tuple(dict.fromkeys(_new_failures(pairs, alone, old, across))),
        fixed=tuple(dict.fromkeys(_fixes(pairs))),
        vanished=tuple(_vanished(old, new, across)),
        weakened=tuple(dict.fromkeys(_weakened(pairs))),
        unmatched=tuple(dict.fromkeys(_unmatched(pairs, alone))),
    )


def nothing_compared(
    old: RunRecord, new: RunRecord, comparison: Comparison, across: bool = False
) -> str | None:
    """Why the comparison shows nothing, at all or of one device, and so must not pass."""
    old = _named_as(old, new)
    return _nothing_at_all(old, new, comparison) or (None if across else _device_left_out(old, new))


def _named_as(old: RunRecord, new: RunRecord) -> RunRecord:
    """The older run, with its devices named as in the new one where only one of the two tells the board."""
    ours, theirs = (set(map(_place, run.results)) for run in (old, new))
    names: dict[tuple[str, str], list[str]] = {}
    for (device, driver), (other, its_driver) in product(ours - theirs, sorted(theirs)):
        if driver == its_driver and (device == without_board(other) or other == without_board(device)):
            names.setdefault((device, driver), []).append(other)
    renamed = (
        replace(one, device=name) for one in old.results for name in names.get(_place(one), [one.device])
    )
    return replace(old, results=tuple(renamed)) if names else old


def _nothing_at_all(old: RunRecord, new: RunRecord, comparison: Comparison) -> str | None:
    old_timed, new_timed = ([one for one in run.results if one.timing] for run in (old, new))
    known, wanted = (old_timed, new_timed) if new_timed else (_tested(old), _tested(new))
    # One shard may well hold only new cases, or none.
    if new.shard and (not wanted or not set(map(_place, known)).isdisjoint(map(_place, wanted))):
        return None
    if not comparison.compared:
        before, after = _extent(_tested(old)), _extent(_tested(new))
        return f"nothing was compared: the older run has {before}, the new one {after}"
    if comparison.unmatched and not comparison.timings:
        before, after = _extent(old_timed), _extent(new_timed)
        return f"no time was compared: the older run timed {before}, the new one {after}"
    return None


def _device_left_out(old: RunRecord, new: RunRecord) -> str | None:
    """In a matrix, the other GPUs' verdicts must not hide that one has a new driver, or is new and fails."""
    known = {("", ""), *map(_place, old.results)}
    timed = {result.device for result in old.results if result.timing}
    unjudged = [
        result
        for result in new.results
        if _place(result) not in known and (_is_broken(result) or (result.timing and result.device in timed))
    ]
    if not unjudged:
        return None
    return f"no verdict for {_extent(unjudged)}: the older run has no result from there"


def _extent(results: Sequence[Result]) -> str:
    devices = sorted({device_of(result) or "no device" for result in results})
    cases = counted(len({result.id for result in results}), "case")
    return f"{cases} on {some(devices)}" if results else "none"


def _tested(record: RunRecord) -> list[Result]:
    return sorted(
        (result for result in record.results if result.outcome is not Outcome.NOT_RUN),
        key=lambda result: (result.id, _place(result)),
    )


def _place(result: Result) -> tuple[str, str]:
    return result.device, result.driver


def _is_broken(result: Result) -> bool:
    return result.outcome is Outcome.FAILED and not _only_slow(result)


def _only_slow(result: Result) -> bool:
    """A case that only failed its timing gate is judged by its time."""
    return bool(result.timing and result.primary and result.primary.code is Code.SLOW)


def _time_changes(pairs: Sequence[_Pair], threshold: float) -> Iterator[TimeChange]:
    for old, new in pairs:
        if old.timing and new.timing:
            ratio, low, high = ratio_of(old.timing, new.timing)
            yield TimeChange(
                id=new.id,
                device=new.device,
                driver=new.driver,
                old_device=old.device,
                old_driver=old.driver,
                pace=timing_verdict(old.timing, new.timing, threshold),
                old_ms=old.timing.ms,
                new_ms=new.timing.ms,
                ratio=ratio,
                low=low,
                high=high,
            )


def _new_failures(
    pairs: Sequence[_Pair], alone: Sequence[Result], old: RunRecord, across: bool
) -> Iterator[Mention]:
    for before, after in pairs:
        if _is_broken(after) and not _is_broken(before):
            yield _mention(after, _failure(after))
    places = set(map(_place, old.results))
    for result in alone:
        if _is_broken(result) and (across or not result.device or _place(result) in places):
            yield _mention(result, f"{_failure(result)} (the older run did not run it)")


def _fixes(pairs: Sequence[_Pair]) -> Iterator[Mention]:
    for old, new in pairs:
        was_wrong = old.outcome in (Outcome.FAILED, Outcome.EXPECTED) and not _only_slow(old)
        # A contract check alone says nothing of a fault at run time.
        shown = new.outcome is Outcome.CHECKED and old.primary and old.primary.code.before_launch
        unseen = old.verified and not new.verified and old.primary and old.primary.code is Code.MISMATCH
        if was_wrong and not unseen and (new.outcome is Outcome.PASSED or _only_slow(new) or shown):
            yield _mention(new, f"was {_failure(old)}")


def _weakened(pairs: Sequence[_Pair]) -> Iterator[Mention]:
    for old, new in pairs:
        if new.outcome is Outcome.CHECKED and (old.launches or old.verified):
            yield _mention(new, "only checked, not launched")
        elif new.outcome is Outcome.PASSED and old.verified and not new.verified:
            yield _mention(new, "no longer compared with a reference")


def _vanished(old: RunRecord, new: RunRecord, across: bool) -> Iterator[Mention]:
    """By id, since a case may land on any device that fits. A baseline may cover more devices than a run."""
    tested, selected = {result.id for result in _tested(new)}, set(new.selected)
    reasons = {result.id: result.reason for result in new.results}
    places = {("", ""), *map(_place, new.results)}
    for result in _tested(old):
        at_hand = across or _place(result) in places or device_of(result) in new.devices
        ours = result.id in selected or not new.shard
        if result.id not in tested and ours and (at_hand or result.id not in reasons):
            yield _mention(result, f"skipped: {reasons[result.id]}" if result.id in reasons else "missing")


def _unmatched(pairs: Sequence[_Pair], alone: Sequence[Result]) -> Iterator[Mention]:
    for old, new in pairs:
        if bool(old.timing) != bool(new.timing) and not _is_broken(new):
            yield _mention(new, "not timed in the older run" if new.timing else "no longer timed")
    yield from (_mention(new, "not in the older run on this device") for new in alone if new.timing)


def _failure(result: Result) -> str:
    return headline(result.primary) if result.primary else result.reason.partition("\n")[0]


def _mention(result: Result, detail: str) -> Mention:
    return Mention(id=result.id, device=result.device, driver=result.driver, detail=detail)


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
    if comparison.new_failures or any(one.pace is TimingVerdict.SLOWER for one in comparison.timings):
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
        shown = [one for one in changes if everything or one.pace is not TimingVerdict.SAME]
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
