"""Runs with no case: when that is a failure, and where the entries may be instead."""

from pathlib import Path
from typing import Any

import pytest

from kernward.pytest_plugin.entry_files import has_entry_files

KIT_KEYWORD = "kernward_conformance"
"""Tells the conformance kit's items from other tests."""
KIT_OUTCOMES = pytest.StashKey[set[str]]()
"""An item of the kit may leave no results, and a project may have no entries beside them."""
KIT_REPORT = pytest.StashKey[dict[str, Any]]()
"""On an item of the kit: its `results` and `coverage`. Its report carries them as `kernward_kit`."""


def only_informs(config: pytest.Config) -> bool:
    modes: tuple[str, ...] = (
        "collectonly",
        "setuponly",
        "showfixtures",
        "show_fixtures_per_test",
        "cacheshow",
    )
    modes += ("help", "version", "markers")
    return any(getattr(config.option, mode, None) for mode in modes)


def asks_for_cases(config: pytest.Config) -> bool:
    """Options in a configuration file serve runs of ordinary tests too, so only the command line's count."""
    given = map(str, config.invocation_params.args)
    asked = config.option.kw_require_all or any(word.startswith("--kw-") for word in given)
    return asked and not only_informs(config)


def why_cases_are_needed(config: pytest.Config, no_case: str) -> str:
    """The complaint about a run with no case; empty if its other tests are enough."""
    if config.stash[KIT_OUTCOMES] == {"skipped"}:
        return "every item of the conformance kit was skipped, so nothing was tested"
    if config.stash[KIT_OUTCOMES] or not asks_for_cases(config):
        return ""
    return no_case if has_entry_files(config) else f"{no_case}; {whereabouts(config)}"


def whereabouts(config: pytest.Config) -> str:
    """For a run that met no entry file."""
    folders, searched = " or ".join(config.getini("kernward_paths")), ", ".join(config.args)
    return f"no entry file was found: they are *.toml in a folder named {folders}, under {searched}"


def overlooked(config: pytest.Config) -> str | None:
    """Why a run of the whole project met no entry file, though the project means to have some."""
    overridden = any(one.startswith("testpaths=") for one in config.getoption("override_ini", None) or ())
    if config.args_source is pytest.Config.ArgsSource.ARGS or overridden:
        return None
    names: list[str] = config.getini("kernward_paths")
    if config.args_source is pytest.Config.ArgsSource.TESTPATHS:
        for name in names:
            if any(Path(config.rootpath, name).glob("*.toml")):
                return f"the entries in {name} were not collected: add that folder to pytest's `testpaths`"
    whole = config.invocation_params.dir == config.rootpath
    return whereabouts(config) if whole and names and names != ["regressions"] else None
