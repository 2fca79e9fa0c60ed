"""Which files hold entries."""

import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path

import pytest

_CONFIGURATION = ("pyproject.toml", "pytest.toml", ".pytest.toml")


def is_entry_file(file: Path, config: pytest.Config, named: bool) -> bool:
    """`named` says that the file itself is on the command line."""
    if file.suffix.lower() != ".toml" or file.name in _CONFIGURATION:
        return False
    # Folders above the project do not count, or a checkout under ~/regressions would be all entries.
    outside = config.rootpath.parents if file.is_relative_to(config.rootpath) else ()
    return named or any(
        folder == config.rootpath / pattern or (Path(pattern).parts and folder.match(pattern))
        for folder in file.parents
        if folder not in outside
        for pattern in config.getini("kernward_paths")
    )


def has_entry_files(config: pytest.Config) -> bool:
    """Whether collection would meet one. For xdist's controller, which does not collect."""
    return any(is_entry_file(file, config, named) for file, named in searched_files(config, (".toml",)))


def starting_points(config: pytest.Config) -> list[Path]:
    return [_located(config, argument.partition("::")[0]) for argument in config.args]


def named_items(config: pytest.Config) -> set[tuple[Path, str]]:
    """The file and the name of each node id on the command line."""
    parts = (argument.partition("::") for argument in config.args)
    return {(_absolute(config, path), name) for path, _, name in parts if name}


def outside_id(file: Path, config: pytest.Config) -> str | None:
    """A node id for a file outside the root folder. pytest's own leaves the path out, so two would clash.

    None keeps pytest's, as for an installed package, whose place differs from host to host.
    """
    if file.is_relative_to(config.rootpath) or config.option.pyargs:
        return None
    return os.path.relpath(file, config.rootpath)


def searched_files(config: pytest.Config, suffixes: tuple[str, ...]) -> Iterator[tuple[Path, bool]]:
    """The files that collection would look at, and whether each is itself on the command line."""
    ignored = {_absolute(config, path) for path in config.getoption("ignore", None) or ()}
    seen = set()
    for start in starting_points(config):
        if os.path.isfile(start):  # noqa: PTH113 (Path's raises for a name that is too long)
            yield start, True
        for folder, folders, files in os.walk(start, followlinks=True):
            yield from ((Path(folder, name), False) for name in files if name.lower().endswith(suffixes))
            real = os.path.realpath(folder)
            searched = (name for name in folders if _is_searched(Path(folder, name), config, ignored))
            folders[:] = () if real in seen else searched
            seen.add(real)


def _is_searched(folder: Path, config: pytest.Config, ignored: set[Path]) -> bool:
    skipped = any(fnmatch(folder.name, pattern) for pattern in config.getini("norecursedirs"))
    is_environment = (folder / "pyvenv.cfg").exists() and not config.option.collect_in_virtualenv
    return not (skipped or folder in ignored or is_environment)


def _located(config: pytest.Config, name: str) -> Path:
    """With `--pyargs` the name may be a package's or a module's."""
    with suppress(AttributeError, ImportError, ValueError):
        if config.option.pyargs and (spec := find_spec(name)):
            name = next(iter(spec.submodule_search_locations or ()), spec.origin or name)
    return _absolute(config, name)


def _absolute(config: pytest.Config, path: str) -> Path:
    return Path(os.path.normpath(config.invocation_params.dir / path))
