"""What a worker on another host needs to collect the same items: their files, and the command line."""

import os
from fnmatch import fnmatch
from pathlib import Path

import pytest

from kernward.distributed.cargo import Cargo
from kernward.distributed.references import add_entry_file, add_modules
from kernward.pytest_plugin.entry_files import is_entry_file, searched_files, starting_points


def cargo_for(config: pytest.Config, extra: tuple[Path, ...]) -> Cargo:
    here = config.invocation_params.dir
    cargo, python_folders = Cargo(here), set[Path]()
    for path in (config.rootpath, *_option_files(config), *starting_points(config)):
        cargo.add(path)
    for file, named in searched_files(config, (".toml", ".py")):
        if is_entry_file(file, config, named):
            add_entry_file(cargo, file)
        elif file.suffix == ".py" and (named or _is_test_module(file, config)):
            python_folders |= {file.parent, config.rootpath}
        else:
            continue
        for folder in file.parents:
            if folder not in config.rootpath.parents and _add_package_files(cargo, folder):
                python_folders.add(folder)
    for folder in (*python_folders, *config.getini("pythonpath")):
        add_modules(cargo, folder)
    for path in extra:
        cargo.add_tree(path)
    if cache := getattr(config, "cache", None):
        # --lf and its like select by these.
        cargo.add_tree(cache._cachedir / "v" / "cache")
    return cargo


def arguments_for(config: pytest.Config, scratch: str) -> list[str]:
    """The options that come first also override those from `addopts`, which cannot be rewritten."""
    own = [f"--rootdir={config.rootpath}"]
    if config.inipath:
        own.append(f"--config-file={config.inipath}")
    if config.option.kw_limits:
        own.append(f"--kw-limits={config.option.kw_limits}")
    return [_moved(str(word), scratch) for word in (*own, *config.invocation_params.args)]


def _moved(word: str, scratch: str) -> str:
    lead, equals, value = ("", "", word) if word.startswith("/") else word.partition("=")
    is_path = value.startswith("/") and os.path.exists(value.partition("::")[0])  # noqa: PTH110
    return f"{lead}{equals}{scratch}{value}" if is_path else word


def _option_files(config: pytest.Config) -> list[Path]:
    listed = [word[1:] for word in map(str, config.invocation_params.args) if word.startswith("@")]
    names = filter(None, (config.inipath, config.option.kw_limits, *listed))
    return [config.invocation_params.dir / name for name in names]


def _is_test_module(file: Path, config: pytest.Config) -> bool:
    patterns = config.getini("python_files")
    return any(fnmatch(file.name, pattern) or file.match(pattern) for pattern in patterns)


def _add_package_files(cargo: Cargo, folder: Path) -> bool:
    return cargo.add(folder / "conftest.py") | cargo.add(folder / "__init__.py")
