"""Match the kernels of two files or folders by name and architecture, wherever they moved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernward.model.signatures import Signature
from kernward.readers.changes import Change, changes


@dataclass(frozen=True, kw_only=True)
class Version:
    root: Path
    """The file or folder that was read."""
    kernels: Sequence[Signature]

    def path_of(self, kernel: Signature) -> Path:
        """Relative to the root, and so the same in both versions unless the kernel moved."""
        return kernel.file.relative_to(self.root)


@dataclass(frozen=True, kw_only=True)
class Difference:
    name: str
    arch: str
    old: Signature | None
    new: Signature | None
    changes: tuple[Change, ...]

    @property
    def breaking(self) -> bool:
        return any(change.breaking for change in self.changes)


def diff(old: Version, new: Version) -> tuple[Difference, ...]:
    """The kernels that differ, by name."""
    named: defaultdict[str, tuple[list[Signature], list[Signature]]] = defaultdict(lambda: ([], []))
    for side, version in enumerate((old, new)):
        for kernel in version.kernels:
            named[kernel.name][side].append(kernel)
    found = (each for name in sorted(named) for each in _namesakes(old, new, *named[name]))
    return tuple(difference for difference in found if difference.changes)


def _namesakes(
    old: Version, new: Version, before: list[Signature], after: list[Signature]
) -> Iterator[Difference]:
    """Every copy on either side is accounted for: a split that leaves one good copy hides no bad one."""

    def compare(was: Signature, now: Signature) -> Difference:
        found = changes(was, now)
        paths = old.path_of(was), new.path_of(now)
        if paths[0] != paths[1] and Path() not in paths:
            found += (Change("moved", f"moved from {paths[0]} to {paths[1]}", breaking=False),)
        return Difference(name=now.name, arch=now.arch or was.arch, old=was, new=now, changes=found)

    compared = set()
    for now in after:
        candidates = _same_arch(now, before)
        stayed = [was for was in candidates if old.path_of(was) == new.path_of(now)]
        if candidates:
            closest = min((compare(was, now) for was in stayed or candidates), key=_distance)
            compared.add(closest.old)
            yield closest
        else:
            added = Change("added", "a new kernel", breaking=False)
            yield Difference(name=now.name, arch=now.arch, old=None, new=now, changes=(added,))
    for was in before:
        if was in compared:
            continue
        heir = min((compare(was, now) for now in _same_arch(was, after)), key=_distance, default=None)
        removed = Change("removed", "the kernel was removed")
        gone = Difference(name=was.name, arch=was.arch, old=was, new=None, changes=(removed,))
        yield heir if heir and not heir.breaking else gone


def _same_arch(kernel: Signature, others: list[Signature]) -> list[Signature]:
    """A file that names no architecture may be for any."""
    exact = [other for other in others if other.arch == kernel.arch]
    return exact or [other for other in others if not (other.arch and kernel.arch)]


def _distance(difference: Difference) -> tuple[int, int]:
    return sum(change.breaking for change in difference.changes), len(difference.changes)
