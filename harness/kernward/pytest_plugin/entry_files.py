"""Which files hold entries."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path

import pytest

_CONFIGURATION = ("pyproject.toml", "pytest.toml", ".pytest.toml")
_LITTER = ("._", ".#")
"""macOS keeps a file's attributes, and Emacs its lock, under its name with one of these in front."""
_BUILD_NAMES = ("build", "dist")
"""pytest skips folders of these names, which among entries are as likely to name a topic."""


def is_entry_file(file: Path, config: pytest.Config, named: bool) -> bool:
    """`named` says that the file itself is on the command line."""
    if file.suffix.lower() != ".toml" or file.name in _CONFIGURATION:
        return False
    return named or (not file.name.startswith(_LITTER) and _is_for_entries(file.parent, config))


def _is_for_entries(path: Path, config: pytest.Config) -> bool:
    """Whether it is a folder of entries, or lies in one."""
    # Folders above the project do not count, or a checkout under ~/regressions would be all entries.
    outside = config.rootpath.parents if path.is_relative_to(config.rootpath) else ()
    return any(
        folder == config.rootpath / pattern or (Path(pattern).parts and folder.match(pattern))
        for folder in (path, *path.parents)
        if folder not in outside
        for pattern in config.getini("kernward_paths")
    )


def dangling_links(folder: Path, config: pytest.Config) -> list[Path]:
    """Those in the folder that, by their names, stand for an entry file or a folder of entries."""
    with os.scandir(folder) as listing:
        links = sorted(Path(one.path) for one in listing if one.is_symlink())
    return [link for link in links if _is_dangling(link, config)]


def _is_dangling(path: Path, config: pytest.Config) -> bool:
    if not path.is_symlink() or os.path.exists(path):  # noqa: PTH110 (Path's raises for a refused target)
        return False
    like_a_folder = not path.name.startswith(".") and not any(map(str.isalpha, path.name.split(".")[1:]))
    return is_entry_file(path, config, named=False) or (like_a_folder and _is_for_entries(path, config))


@contextmanager
def searching(path: Path, config: pytest.Config) -> Iterator[None]:
    """While the path is judged, lift `norecursedirs` if it would hide entries. `--ignore` still applies."""
    patterns = config.getini("norecursedirs")
    hides = path.name in _BUILD_NAMES and path.name in patterns and _holds_entries(path, config)
    if hides:
        patterns.remove(path.name)
    try:
        yield
    finally:
        if hides:
            patterns.append(path.name)


def _holds_entries(folder: Path, config: pytest.Config) -> bool:
    if not _is_for_entries(folder, config) or (folder / "CMakeCache.txt").exists():
        return False
    return any(is_entry_file(file, config, named=False) for file in folder.rglob("*"))


def has_entry_files(config: pytest.Config) -> bool:
    """Whether collection would meet one. For xdist's controller, which does not collect."""
    return any(is_entry_file(file, config, named) for file, named in searched_files(config, (".toml",)))


def starts_at_entries(config: pytest.Config) -> bool:
    """A guess that searches only folders of entries: collection starts at entries, or just above them."""
    starts = [_absolute(config, argument.partition("::")[0]) for argument in config.args]
    folders = (start / name for start in starts for name in ("", *config.getini("kernward_paths")))
    with suppress(OSError):
        named = any(is_entry_file(start, config, named=True) for start in starts)
        return named or any(_holds_entries(folder, config) for folder in folders)
    return False


def starting_points(config: pytest.Config) -> list[Path]:
    return [_located(config, argument.partition("::")[0]) for argument in config.args]


def named_items(config: pytest.Config) -> set[tuple[Path, str]]:
    """The file and the name of each node id on the command line."""
    parts = (argument.partition("::") for argument in config.args)
    return {(_absolute(config, path), name) for path, _, name in parts if name}


def file_id(file: Path, config: pytest.Config) -> str | None:
    """A node id. Outside the root folder pytest's own leaves the path out, so two would clash.

    None keeps pytest's, as for an installed package, whose place differs from host to host.
    """
    path = os.path.relpath(file, config.rootpath)
    if path == as_text(path) and (file.is_relative_to(config.rootpath) or config.option.pyargs):
        return None
    return as_text(path)


def as_text(path: str | Path) -> str:
    """With escapes for the bytes that are not UTF-8, which no worker can send."""
    return os.fsencode(path).decode(errors="backslashreplace")


def searched_files(config: pytest.Config, suffixes: tuple[str, ...]) -> Iterator[tuple[Path, bool]]:
    """The files and dangling links that collection would look at, and whether each is on the command line."""
    ignored = {_absolute(config, path) for path in config.getoption("ignore", None) or ()}
    seen = set()
    for start in starting_points(config):
        if os.path.isfile(start):  # noqa: PTH113 (Path's raises for a name that is too long)
            yield start, True
        for folder, folders, files in os.walk(start, followlinks=True):
            for name in files:
                if name.lower().endswith(suffixes) or _is_dangling(Path(folder, name), config):
                    yield Path(folder, name), False
            real = os.path.realpath(folder)
            searched = (name for name in folders if _is_searched(Path(folder, name), config, ignored))
            folders[:] = () if real in seen else searched
            seen.add(real)


def _is_searched(folder: Path, config: pytest.Config, ignored: set[Path]) -> bool:
    with searching(folder, config):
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
