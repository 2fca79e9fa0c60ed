"""From the id that a failure prints to its case."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kernward.cases.collect import collect
from kernward.model.cases import Case
from kernward.model.errors import KernwardError, nearest
from kernward.plugins.registry import Registry

_FOLDER = "regressions"
_LISTED = 5


def find_case(id: str, registry: Registry) -> Case:
    """`FILE::NAME`, or a name alone. An entry's name, or a file's, will do where it has one case."""
    file, _, name = id.rpartition("::")
    if not file and name.lower().endswith(".toml"):
        file, name = name, ""
    if not (file or name):
        raise KernwardError("the case id is empty")
    if file.endswith(".py"):
        raise KernwardError(
            f"{file} holds tests, not entries. For a failure of the conformance kit, paste the entry that it "
            "prints into regressions/, and shrink that"
        )
    name = name.partition("@")[0]
    cases = collect(_existing(file), registry) if file else list(_all_cases(registry))
    found = [case for case in cases if case.name == name] or [
        case for case in cases if name in ("", case.entry.name)
    ]
    if len(found) == 1:
        return found[0]
    if found:
        listed = "".join(f"\n  {case.entry.file}::{case.name}" for case in found[:_LISTED])
        raise KernwardError(f"{id} names {len(found)} cases; give one, such as:{listed}")
    akin = [case.name for case in cases if case.entry.name == name.partition("[")[0]]
    close = nearest(name, akin or [case.entry.name for case in cases])
    hint = f"did you mean {close[0]!r}?" if close else "give the id as pytest prints it, in quotes"
    raise KernwardError(f"there is no case {name!r} in {file or _FOLDER + '/'}; {hint}")


def _existing(written: str) -> Path:
    """pytest's ids start at the project's root, which may be above the working folder."""
    for folder in (Path(), *Path.cwd().parents):
        with suppress(OSError):
            if (folder / written).exists():
                return folder / written
    raise KernwardError(f"there is no file {written}")


def _all_cases(registry: Registry) -> Iterator[Case]:
    folders = (folder / _FOLDER for folder in (Path.cwd(), *Path.cwd().parents))
    if not (folder := next(filter(Path.is_dir, folders), None)):
        raise KernwardError(f"there is no {_FOLDER}/ here to look in; give the id as FILE::CASE")
    for file in sorted(folder.rglob("*.toml")):
        # With `> regressions/new.toml`, the shell has made that file already.
        if file.is_file() and file.stat().st_size:
            yield from collect(file, registry)
