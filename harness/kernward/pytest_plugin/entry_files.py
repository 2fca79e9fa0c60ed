"""Which files hold entries."""

import os
from fnmatch import fnmatch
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
    ignored = {_absolute(config, path) for path in config.getoption("ignore", None) or ()}
    for argument in config.args:
        start = _absolute(config, argument.partition("::")[0])
        if start.is_file() and is_entry_file(start, config, named=True):
            return True
        for folder, folders, files in os.walk(start):
            if any(
                is_entry_file(Path(folder, name), config, False)
                for name in files
                if name.lower().endswith(".toml")
            ):
                return True
            folders[:] = [name for name in folders if _is_searched(Path(folder, name), config, ignored)]
    return False


def _is_searched(folder: Path, config: pytest.Config, ignored: set[Path]) -> bool:
    skipped = any(fnmatch(folder.name, pattern) for pattern in config.getini("norecursedirs"))
    return not (skipped or folder in ignored or (folder / "pyvenv.cfg").exists())


def _absolute(config: pytest.Config, path: str) -> Path:
    return Path(os.path.normpath(config.invocation_params.dir / path))
