"""Switching Kernward on in a pytest run that has entries."""

import pytest

from kernward.pytest_plugin import recording
from kernward.pytest_plugin.items import ItemReports
from kernward.pytest_plugin.reporting import Reporting
from kernward.pytest_plugin.run import RUN, Run
from kernward.pytest_plugin.selection import Selection
from kernward.pytest_plugin.workers import Workers


def activate(config: pytest.Config) -> None:
    """Once for each process. Without xdist this happens during collection, after `pytest_sessionstart`."""
    if RUN in config.stash:
        return
    run = config.stash[RUN] = Run(config)
    config.add_cleanup(run.close)
    plugins: list[object] = [Selection(run), ItemReports(), *recording.plugins(run)]
    if not run.is_worker:
        plugins.append(Reporting(run))
        if config.pluginmanager.hasplugin("xdist"):
            plugins.append(Workers(run))
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"kernward-{type(plugin).__name__.lower()}")
