"""Switching Kernward on in a pytest run that has entries."""

import pytest

from kernward.distributed.worker import ControllerPaths, WorkerLoop
from kernward.pytest_plugin import recording
from kernward.pytest_plugin.items import ItemReports
from kernward.pytest_plugin.run import RUN, Run, usage_errors
from kernward.pytest_plugin.selection import Selection
from kernward.pytest_plugin.terminal import FleetSummary, Reporting


def activate(config: pytest.Config, leading: bool = False) -> None:
    """Once for each process. `leading` says that this one is to spread the items over workers.

    Without xdist it may happen during collection, after `pytest_sessionstart`.
    """
    if RUN in config.stash:
        return
    run = config.stash[RUN] = Run(config)
    config.add_cleanup(run.close)
    plugins: list[object] = [Selection(run), ItemReports(), *recording.plugins(run)]
    if not run.is_worker:
        plugins += [Reporting(run), FleetSummary(run)]
    if leading:
        plugins.append(_workers(run))
    if run.assignment:
        plugins.append(WorkerLoop(run))
        if run.assignment["scratch"]:
            plugins.append(ControllerPaths(run.assignment["scratch"]))
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"kernward-{type(plugin).__name__.lower()}")


def _workers(run: Run) -> object:
    if not hasattr(run.option, "numprocesses"):
        raise pytest.UsageError("--kw-nodes needs pytest-xdist, which is switched off")
    from kernward.distributed.controller import XdistOptions

    with usage_errors():
        return XdistOptions(run)
