"""Read every kernel file in some files and folders, keeping account of those that could not be read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from kernward.formats.errors import NoKernels, ReadError
from kernward.formats.files import SUFFIXES
from kernward.model.signatures import Module, Signature


@dataclass
class Survey:
    kernels: list[Signature] = field(default_factory=list)
    unreadable: list[ReadError] = field(default_factory=list)
    without_kernels: list[ReadError] = field(default_factory=list)
    """Files in a folder that are not kernel files after all, such as fragments for others to include."""

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.kernels + other.kernels,
            self.unreadable + other.unreadable,
            self.without_kernels + other.without_kernels,
        )


def survey(roots: Iterable[Path], read: Callable[[Path], Iterable[Module]]) -> Survey:
    found = Survey()
    for root in roots:
        for path in _files(root, set(), found.unreadable):
            try:
                # Under the path as it was given, which a compiler makes absolute.
                found.kernels += [
                    replace(each, file=path) for module in read(path) for each in module.kernels
                ]
            except ReadError as error:
                harmless = isinstance(error, NoKernels) and path != root
                (found.without_kernels if harmless else found.unreadable).append(error)
    return found


def _files(path: Path, seen: set[Path], unreadable: list[ReadError]) -> Iterator[Path]:
    """A file itself, or the kernel files under a folder. Links are followed; hidden folders are left out."""
    try:
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            seen.add(path.resolve())
            for child in sorted(path.iterdir()):
                if not child.name.startswith(".") if child.is_dir() else child.suffix.lower() in SUFFIXES:
                    yield from _files(child, seen, unreadable)
    except OSError as error:
        unreadable.append(ReadError(path, (error.strerror or str(error)).lower()))
