"""The files that a worker on another host needs to collect the same items."""

import os
from fnmatch import fnmatch
from pathlib import Path

import pytest

from kernward.distributed.internals import cache_values_folder
from kernward.distributed.synced_files import SyncedFiles, add_entry_file, add_modules
from kernward.pytest_plugin.entry_files import is_entry_file, searched_files, starting_points


def files_for_nodes(config: pytest.Config, extra: tuple[Path, ...]) -> SyncedFiles:
    here = config.invocation_params.dir
    synced, python_folders = SyncedFiles(here), set[Path]()
    for path in (config.rootpath, *_option_files(config), *starting_points(config)):
        synced.add(path)
    for file, named in searched_files(config, (".toml", ".py")):
        if not os.path.exists(file):  # noqa: PTH110  The node is to fail on it as this machine would.
            synced.add(file.parent)
            synced.links[file.parent.resolve() / file.name] = Path(os.path.realpath(file))
        elif is_entry_file(file, config, named):
            add_entry_file(synced, file)
        elif file.suffix == ".py" and (named or _is_test_module(file, config)):
            python_folders |= {file.parent, config.rootpath}
        else:
            continue
        for folder in file.parents:
            if folder not in config.rootpath.parents and _add_package_files(synced, folder):
                python_folders.add(folder)
    for folder in (*python_folders, *config.getini("pythonpath")):
        add_modules(synced, folder)
    for path in extra:
        synced.add_tree(path)
    if cache := getattr(config, "cache", None):
        synced.add_tree(cache_values_folder(cache))
    return synced


def _option_files(config: pytest.Config) -> list[Path]:
    listed = [word[1:] for word in map(str, config.invocation_params.args) if word.startswith("@")]
    names = filter(None, (config.inipath, config.option.kw_limits, *listed))
    return [config.invocation_params.dir / name for name in names]


def _is_test_module(file: Path, config: pytest.Config) -> bool:
    patterns = config.getini("python_files")
    return any(fnmatch(file.name, pattern) or file.match(pattern) for pattern in patterns)


def _add_package_files(synced: SyncedFiles, folder: Path) -> bool:
    return synced.add(folder / "conftest.py") | synced.add(folder / "__init__.py")
