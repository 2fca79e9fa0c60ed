"""Joining the runs of several shards and devices into one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from kernward.messages import counted
from kernward.model.results import Comparison, Result, RunRecord, Shard
from kernward.reports.run_status import some, without_result

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """A run, and the name of its file."""

    name: str
    record: RunRecord


def labels_in(lists: Iterable[str]) -> tuple[str, ...]:
    return _distinct(label.strip() for listed in lists for label in listed.split(",") if label.strip())


def merge(parts: Sequence[Part], expected_labels: Sequence[str] = ()) -> RunRecord:
    """Whatever is wrong with the parts, or with how they fit, is in the `errors` of the whole."""
    records = [part.record for part in parts]
    commits = _distinct(record.commit for record in records if record.commit)
    errors = [
        *(f"{part.name}: {error}" for part in parts for error in _own_errors(part.record)),
        *_commit_errors(parts),
        *_shard_errors(parts),
        *_label_errors(parts, expected_labels),
    ]
    return RunRecord(
        kernward=", ".join(_distinct(record.kernward for record in records)),
        commit=commits[0] if len(commits) == 1 else "",
        dirty=any(record.dirty for record in records),
        started=min(record.started for record in records),
        stage=", ".join(_distinct(record.stage for record in records)),
        labels=_distinct(label for record in records for label in record.labels),
        devices=_distinct(device for record in records for device in record.devices),
        selected=tuple(sorted({id for record in records for id in record.selected})),
        results=_folded(result for record in records for result in record.results),
        finished=all(record.finished for record in records),
        errors=tuple(errors),
        notices=_distinct(notice for record in records for notice in record.notices),
        comparison=_joined([record.comparison for record in records if record.comparison]),
    )


def _distinct(values: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(values))


def _folded(results: Iterable[Result]) -> tuple[Result, ...]:
    """One result for each key."""
    ranked = sorted(results, key=lambda result: (result.outcome.weight, bool(result.timing)))
    kept = {result.key: result for result in ranked}
    return tuple(kept[key] for key in sorted(kept))


def _own_errors(record: RunRecord) -> Iterator[str]:
    yield from record.errors
    if not record.finished:
        yield f"unfinished, with {counted(len({result.id for result in record.results}), 'case')} done"
    elif lost := without_result(record):  # Another device's results would hide this in the whole.
        yield f"no result for {some(lost)}"


def _commit_errors(parts: Sequence[Part]) -> Iterator[str]:
    names: dict[str, list[str]] = {}
    for part in parts:
        if part.record.commit:
            names.setdefault(part.record.commit, []).append(part.name)
    if len(names) > 1:
        listed = "; ".join(f"{commit[:12]} in {some(files)}" for commit, files in names.items())
        yield f"the runs are of different commits: {listed}"


def _label_errors(parts: Sequence[Part], expected: Sequence[str]) -> Iterator[str]:
    present = _distinct(label for part in parts for label in part.record.labels)
    for label in expected:
        own = [part.record for part in parts if label in part.record.labels]
        if not own:
            found = f"the files have {some(present)}" if present else "no file has a label"
            yield f"no results for the label {label}: it needs a runner that passes --kw-label; {found}"
        shards = {(one.shard.count, one.shard.number) for one in own if one.shard}
        for count in sorted({count for count, _ in shards}):
            if lost := [
                f"{number}/{count}" for number in range(1, count + 1) if (count, number) not in shards
            ]:
                yield f"the label {label} lacks shard{'s' * (len(lost) > 1)} {some(lost)}"


def _lane(record: RunRecord) -> frozenset[str]:
    """What tells one set of shards from another."""
    return frozenset((*record.devices, *record.labels))


def _shard_errors(parts: Sequence[Part]) -> Iterator[str]:
    sharded = [(part.record.shard, part) for part in parts if part.record.shard]
    # A job that was killed may not have learnt its digest.
    usual = {shard.count: shard.whole for shard, _ in sharded if shard.whole}
    cuts: dict[tuple[int, str, bool], list[tuple[Shard, Part]]] = {}
    for shard, part in sharded:
        whole = shard.whole or usual.get(shard.count, "")
        cuts.setdefault((shard.count, whole, part.record.check_only), []).append((shard, part))
    incomplete = []
    for (count, _, _), members in cuts.items():
        yield from _doubled(members)
        if gaps := list(_gaps(count, members)):
            yield from gaps
            incomplete.append(some([part.name for _, part in members]))
    if len(incomplete) > 1:
        yield (
            "the shards were cut from different sets of cases, or with different options: "
            + " against ".join(incomplete)
            + ". Give every host the same options and solver packages"
        )


def _doubled(members: Sequence[tuple[Shard, Part]]) -> Iterator[str]:
    names: dict[tuple[str, frozenset[str]], list[str]] = {}
    for shard, part in members:
        names.setdefault((str(shard), _lane(part.record)), []).append(part.name)
    for (label, _), files in names.items():
        if len(files) > 1:
            yield f"shard {label} is there more than once for the same device: {some(files)}"


def _gaps(count: int, members: Sequence[tuple[Shard, Part]]) -> Iterator[str]:
    """One set of shards may span unlike devices. In a matrix, every shard must be there equally often."""
    present = {(shard.number, _lane(part.record)) for shard, part in members}
    times = Counter(number for number, _ in present)
    most = max(times.values())
    missing = [number for number in range(1, count + 1) if times[number] < most]
    if not missing:
        return
    lanes = {devices for number, devices in present if times[number] == most}
    short = {devices for devices in lanes if any((number, devices) not in present for number in missing)}
    where = some(sorted(" and ".join(sorted(devices)) or "no device" for devices in short))
    labels = some([f"{number}/{count}" for number in missing])
    yield f"missing shard{'s' * (len(missing) > 1)} {labels}" + f" on {where}" * (most > 1)


def _joined(comparisons: Sequence[Comparison]) -> Comparison | None:
    if not comparisons:
        return None
    olds, news = ({getattr(one, name) for one in comparisons} for name in ("old_commit", "new_commit"))
    return Comparison(
        old_commit=olds.pop() if len(olds) == 1 else "",
        new_commit=news.pop() if len(news) == 1 else "",
        threshold=max(one.threshold for one in comparisons),
        compared=sum(one.compared for one in comparisons),
        timings=_distinct(change for one in comparisons for change in one.timings),
        new_failures=_distinct(mention for one in comparisons for mention in one.new_failures),
        fixed=_distinct(mention for one in comparisons for mention in one.fixed),
        vanished=_distinct(mention for one in comparisons for mention in one.vanished),
        weakened=_distinct(mention for one in comparisons for mention in one.weakened),
        unmatched=_distinct(mention for one in comparisons for mention in one.unmatched),
    )
