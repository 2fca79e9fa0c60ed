"""Switching Kernward on in a pytest run that has entries."""

import pytest

from kernward.distributed.run_state import usage_errors
from kernward.pytest_plugin.items import ItemReports, JUnitProperties
from kernward.pytest_plugin.recording import Recording
from kernward.pytest_plugin.run import RUN, Run
from kernward.pytest_plugin.selection import Selection, Sharding
from kernward.pytest_plugin.suites import Bundles
from kernward.pytest_plugin.terminal import Terminal


def activate(config: pytest.Config, leading: bool, late: bool) -> None:
    """Once for each process. `leading` says that this one is to spread the items over workers.

    Without xdist it may happen during collection, after `pytest_sessionstart`; if `late`, after that too.
    """
    if RUN in config.stash:
        return
    run = config.stash[RUN] = Run(config, leading)
    config.add_cleanup(run.close)
    sharding = Sharding(run)
    plugins: list[object] = [Selection(run), Bundles(), ItemReports(), run.gates, sharding]
    if not run.is_worker:
        recording = Recording(run, sharding)
        plugins += [JUnitProperties(config)] if getattr(config.option, "xmlpath", None) else []
        plugins += [recording, Terminal(run, recording)]
        if late:
            recording.begin()
    if leading:
        plugins.append(_xdist_options(run))
    if run.assignment:
        from kernward.distributed.worker import ControllerPaths, WorkerLoop

        plugins.append(WorkerLoop(run))
        if run.assignment["scratch"]:
            plugins.append(ControllerPaths(run.assignment["scratch"]))
    for plugin in plugins:
        config.pluginmanager.register(plugin, f"kernward-{type(plugin).__name__.lower()}")


def _xdist_options(run: Run) -> object:
    if not hasattr(run.option, "numprocesses"):
        raise pytest.UsageError("--kw-nodes needs pytest-xdist, which is switched off")
    from kernward.distributed.controller import XdistOptions
    from kernward.pytest_plugin.node_files import files_for_nodes

    with usage_errors():
        return XdistOptions(run, lambda: files_for_nodes(run.config, run.fleet.node_list.send))
