"""Reading xdist's options for a run with entries, and putting Kernward's controller in charge."""

import os
from collections.abc import Generator
from dataclasses import replace

import pytest
from xdist.workermanage import parse_tx_spec_config

from kernward.distributed.nodes import Node, read_roster
from kernward.distributed.specs import roster_of
from kernward.model.errors import KernwardError
from kernward.pytest_plugin.run import Run
from kernward.suite.nodes import beside


class Workers:
    """Made before xdist reads the options. `_count` is that of `-n`, or None to go by the devices."""

    def __init__(self, run: Run) -> None:
        self._run, option = run, run.option
        self._count: int | None = None
        if option.dist == "each":
            raise KernwardError("--dist each does not apply to entries; use --kw-each-device")
        if option.kw_nodes is not None:
            if option.tx:
                raise KernwardError("--kw-nodes and --tx both say where workers run; give one of them")
            run.roster = read_roster(beside(run.config.invocation_params.dir, option.kw_nodes))
        elif option.tx and option.numprocesses != 0:
            self._adopt_specs()
        if option.numprocesses is None:
            option.numprocesses = "auto"
        elif isinstance(option.numprocesses, int):
            self._count = option.numprocesses

    def _adopt_specs(self) -> None:
        option = self._run.option
        roster = roster_of(parse_tx_spec_config(self._run.config), option.px)
        option.tx, option.px = [], []
        if [replace(node, workers=None) for node in roster.nodes] == [Node(name="local")]:
            option.numprocesses = roster.nodes[0].workers
        else:
            self._run.roster = roster

    @pytest.hookimpl(wrapper=True)
    def pytest_xdist_auto_num_workers(self) -> Generator[None, int, int]:
        """xdist's answer counts only if the user set it. The devices are listed once the session starts."""
        count = yield
        if os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS"):
            self._count = count
        return count

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        manager = config.pluginmanager
        if not manager.hasplugin("dsession"):
            if self._run.roster and not config.option.collectonly:
                raise pytest.UsageError("nodes need workers, so they cannot be used with -n 0 or --pdb")
            return
        from kernward.pytest_plugin.distributed.controller import Controller

        manager.unregister(name="dsession")
        _drop_status_line(manager)
        manager.register(Controller(self._run, self._count), "dsession")
        _drop_status_line(manager)


def _drop_status_line(manager: pytest.PytestPluginManager) -> None:
    """Each session registers one. It would write over the progress whenever a worker came late."""
    if manager.hasplugin("terminaldistreporter"):
        manager.unregister(name="terminaldistreporter")
