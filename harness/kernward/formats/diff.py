"""What changed between two versions of some kernels, and whether a host written for the old could break."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

from kernward.formats.cxx_names import declaration
from kernward.formats.lint import lint
from kernward.model.findings import errors
from kernward.model.signatures import BY_VALUE, Kind, Parameter, Signature

_MOST_LISTED = 8


@dataclass(frozen=True)
class Change:
    what: str
    """One word; docs/inspect.md lists them."""
    message: str
    breaking: bool = True


def changes(old: Signature, new: Signature) -> tuple[Change, ...]:
    if replace(old, file=new.file, line=new.line) == new:
        return ()
    pairs = _pair(old.params, new.params)
    return (
        *_symbol(old, new),
        *_count(old.params, new.params, pairs),
        *_places(old.params, new.params, pairs),
        *(change for was, now in pairs for change in _argument(now, old.params[was], new.params[now])),
        *_work_group(old, new),
        *_resources(old, new),
    )


def _symbol(old: Signature, new: Signature) -> Iterator[Change]:
    """A C++ kernel's symbol changes with its parameters, and a host that loads it by name must follow."""
    was, now = declaration(old.name), declaration(new.name)
    if was != now:
        yield Change("symbol", f"is declared as {now}, was {was}")


def _pair(old: tuple[Parameter, ...], new: tuple[Parameter, ...]) -> list[tuple[int, int]]:
    """Old and new positions of the same argument: by name, and where the name is gone, by position."""
    shared = range(min(len(old), len(new)))
    pairs = {index: index for index in shared if old[index].name == new[index].name}
    free: defaultdict[str, deque[int]] = defaultdict(deque)
    for index, parameter in enumerate(new):
        if parameter.name and index not in pairs:
            free[parameter.name].append(index)
    for index, parameter in enumerate(old):
        if index not in pairs and free[parameter.name]:
            pairs[index] = free[parameter.name].popleft()
    taken = set(pairs.values())
    pairs |= {index: index for index in shared if index not in pairs and index not in taken}
    return sorted(pairs.items())


def _count(
    old: tuple[Parameter, ...], new: tuple[Parameter, ...], pairs: list[tuple[int, int]]
) -> Iterator[Change]:
    if len(old) != len(new):
        yield Change("count", f"takes {len(new)} arguments, took {len(old)}")
    for index in sorted(set(range(len(old))) - {was for was, _ in pairs}):
        yield Change("count", f"argument {index} was removed: {old[index]}")
    for index in sorted(set(range(len(new))) - {now for _, now in pairs}):
        yield Change("count", f"argument {index} is new: {new[index]}")


def _places(
    old: tuple[Parameter, ...], new: tuple[Parameter, ...], pairs: list[tuple[int, int]]
) -> Iterator[Change]:
    """One line each, because a single new argument shifts all that follow."""
    moved = [f"{new[now].name} from {was} to {now}" for was, now in pairs if was != now]
    if moved:
        yield Change("order", f"positions changed: {_listed(moved)}")
    shifted = [
        f"{new[now].name or f'argument {now}'} from {old[was].offset} to {new[now].offset}"
        for was, now in pairs
        if was == now and _both_differ(old[was].offset, new[now].offset)
    ]
    if shifted:
        yield Change("offset", f"offsets changed: {_listed(shifted)}")


def _argument(index: int, old: Parameter, new: Parameter) -> Iterator[Change]:
    label = f"argument {index} ({new.name})" if new.name else f"argument {index}"
    if old.name != new.name:
        yield Change("name", f"{label} was {f'named {old.name}' if old.name else 'unnamed'}", breaking=False)
    # The size of a pointer to local memory is the compiler's affair.
    if old.size != new.size and not old.kind is new.kind is Kind.LOCAL:
        yield Change("size", f"{label} has {new.size} bytes, had {old.size}")
    if _type(old) != _type(new):
        yield Change("type", f"{label} is {_type(new)}, was {_type(old)}", not _compatible(old, new))
    if old.kind is not new.kind or new.kind in (*BY_VALUE, Kind.LOCAL):
        return
    if old.const != new.const:
        effect = (
            "is now const: it cannot be an output" if new.const else "is no longer const: it may be written"
        )
        yield Change("const", f"{label} {effect}")
    if old.restrict != new.restrict:
        effect = "is now restrict: it cannot share a buffer" if new.restrict else "is no longer restrict"
        yield Change("restrict", f"{label} {effect}", new.restrict)


def _type(parameter: Parameter) -> str:
    """The type with typedefs resolved, so that a new spelling is no change and a new meaning is one."""
    element = (
        f"{parameter.scalar}{parameter.lanes if parameter.lanes > 1 else ''}" if parameter.scalar else ""
    )
    if parameter.kind in (Kind.BUFFER, Kind.LOCAL):
        spelled = f"{element}*" if element else parameter.type_name or "pointer"
        return f"{parameter.space} {spelled}".strip()
    return element or parameter.type_name or str(parameter.kind)


def _compatible(old: Parameter, new: Parameter) -> bool:
    """Whether all that both versions say of the type agrees."""
    kinds = {old.kind, new.kind}
    if len(kinds) > 1:
        untyped = Kind.BYTES in kinds and kinds <= set(BY_VALUE)
        return untyped or (Kind.BUFFER in kinds and (old.maybe_pointer or new.maybe_pointer))
    if old.kind in (Kind.IMAGE, Kind.OTHER):
        return not _both_differ(old.type_name or None, new.type_name or None)
    spaces = [parameter.space.replace("generic", "global") or None for parameter in (old, new)]
    if _both_differ(*spaces):
        return False
    if old.scalar is None or new.scalar is None:
        return True
    sign = "u" if old.signless or new.signless else ""
    return (old.scalar.removeprefix(sign), old.lanes) == (new.scalar.removeprefix(sign), new.lanes)


def _work_group(old: Signature, new: Signature) -> Iterator[Change]:
    if old.required_local != new.required_local:
        was, now = ("x".join(map(str, each.required_local or ["any"])) for each in (old, new))
        yield Change("work-group", f"the required work-group size is {now}, was {was}")
    if old.max_work_group != new.max_work_group:
        used = prod(old.required_local) if old.required_local else old.max_work_group
        lowered = new.max_work_group is not None and (used is None or new.max_work_group < used)
        was, now = (str(each.max_work_group or "not stated") for each in (old, new))
        yield Change("work-group", f"the maximum work-group size is {now}, was {was}", lowered)


def _resources(old: Signature, new: Signature) -> Iterator[Change]:
    if _both_differ(old.segment_size, new.segment_size):
        message = f"the kernarg segment has {new.segment_size} bytes, had {old.segment_size}"
        yield Change("segment", message, breaking=False)
    if old.local_memory != new.local_memory:
        message = f"declares {new.local_memory} bytes of local memory, declared {old.local_memory}"
        yield Change("local-memory", message, breaking=False)
    known = {finding.message for finding in errors(lint(old))}
    for finding in errors(lint(new)):
        if finding.message not in known:
            yield Change("metadata", finding.message.removeprefix(f"{new.title}: "))


def _both_differ(old: object, new: object) -> bool:
    return old is not None and new is not None and old != new


def _listed(items: list[str]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {rest} more" if rest > 0 else "")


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
    lasting = {kernel.name for kernel in old.kernels} & {kernel.name for kernel in new.kernels}
    for side, version in enumerate((old, new)):
        for kernel in version.kernels:
            # An overload that keeps its symbol is no other one's earlier or later self.
            named[kernel.name if kernel.name in lasting else kernel.title][side].append(kernel)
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
