"""The state of one pytest process that has entries."""

import os
import pickle
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from kernward.commands.step import observe_command
from kernward.distributed.nodes import Node, NodeList
from kernward.distributed.placement import host_cores
from kernward.model.devices import Device, Limits
from kernward.model.entries import Stage
from kernward.model.errors import KernwardError
from kernward.model.results import RunRecord
from kernward.model.settings import Settings
from kernward.reports.results_file import read_results
from kernward.reports.timings import checked_threshold
from kernward.runner.discovery import chosen_devices
from kernward.runner.health import taken_out
from kernward.runner.reruns import Reruns
from kernward.runner.runner import Runner, RunOptions, Step
from kernward.runner.timing import Baseline, TimingGate
from kernward.suite.limits import named_limits
from kernward.suite.plugins import Registry, load_registry
from kernward.suite.settings import parse_settings
from kernward.tuning.budget import check_find_budget

if TYPE_CHECKING:
    from kernward.distributed.hosts import Fleet

_GATES = pytest.StashKey["Gates"]()
_SENT = "kernward_baseline"


class Gates:
    """Only the controller reads the baseline: a worker may be on another host, or find it replaced."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._option = config, config.option

    def validate(self) -> None:
        if self._option.kw_reruns < 0:
            raise KernwardError(f"--kw-reruns is {self._option.kw_reruns}; expected 0 or more")
        _ = self.timing

    @cached_property
    def baseline_file(self) -> Path | None:
        name = self._option.kw_baseline
        return None if name is None else self._config.invocation_params.dir / Path(name).expanduser()

    @cached_property
    def older_run(self) -> RunRecord | None:
        try:
            return read_results(self.baseline_file) if self.baseline_file else None
        except KernwardError as error:
            raise KernwardError(f"--kw-baseline: {error}") from None

    @cached_property
    def timing(self) -> TimingGate:
        if hasattr(self._config, "workerinput"):
            sent = self._config.workerinput.get(_SENT)
            return TimingGate(pickle.loads(sent)) if sent else TimingGate()
        threshold = checked_threshold(self._option.kw_threshold, "--kw-threshold")
        return TimingGate(Baseline.of(self.older_run, threshold)) if self.older_run else TimingGate()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SENT] = pickle.dumps(self.timing.baseline)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.timing.id = item.nodeid


def gates_of(config: pytest.Config) -> Gates:
    return config.stash.setdefault(_GATES, Gates(config))


def steps(config: pytest.Config) -> tuple[Step, ...]:
    """Timing is outermost, so a flaky case is not timed and a slow one is not taken for flaky."""
    reruns = [Reruns(config.option.kw_reruns)] if config.option.kw_reruns > 0 else []
    return (gates_of(config).timing, *reruns)


@contextmanager
def usage_errors() -> Iterator[None]:
    """Have pytest print a KernwardError as one of its own, with no traceback."""
    try:
        yield
    except KernwardError as error:
        raise pytest.UsageError(str(error)) from None


class Run:
    """The options, parsed, and what they lead to. Each part is worked out on first use.

    `assignment` is what the controller tells a worker, and `node_list` lists a controller's nodes, if any.
    `notices` says what went wrong with nodes, devices and workers, and `faults` which of that fails the run.
    """

    def __init__(self, config: pytest.Config) -> None:
        self.config, self.option = config, config.option
        self.is_worker = hasattr(config, "workerinput")
        self.assignment: dict[str, Any] = getattr(config, "workerinput", {}).get("kernward", {})
        self.node_list: NodeList | None = None
        self.notices: list[str] = []
        self.faults: list[str] = []
        self._closing = ExitStack()
        self.stage = Stage(self.option.kw_stage or ("nightly" if self.option.kw_check_only else "regression"))

    def validate(self) -> None:
        """Refuse a bad option, variable or plugin before any case starts."""
        with usage_errors():
            _ = self.shell_settings, self.solvers, self.limits
            if not self.option.collectonly:
                _ = self.devices

    @cached_property
    def registry(self) -> Registry:
        return load_registry()

    @cached_property
    def shell_settings(self) -> Settings:
        return parse_settings(os.environ, self.registry)

    @cached_property
    def solvers(self) -> set[str]:
        """Those that `--kw-solver` names."""
        names = (name for listed in self.option.kw_solver or () for name in listed.split(","))
        return {self.registry.solver(name).name for name in names}

    @cached_property
    def limits(self) -> Limits:
        name = self.option.kw_limits
        return named_limits(name, self.config.invocation_params.dir) if name else Limits()

    @cached_property
    def devices(self) -> list[Device]:
        """This process's devices, or a controller's fleet's. Only `--kw-check-only` may have none."""
        if self.assignment:
            assigned: list[Device] = pickle.loads(self.assignment["devices"])
            return assigned
        specs = self.option.kw_device or ()
        if self.option.kw_sanitize and specs:
            raise KernwardError("--kw-sanitize runs on Oclgrind, so it cannot be given with --kw-device")
        if self.node_list:
            return [device for host in self.fleet.ready for device in host.devices]
        return chosen_devices(specs, sanitize=self.option.kw_sanitize, check_only=self.option.kw_check_only)

    @cached_property
    def fleet(self) -> "Fleet":
        """A controller's hosts. Without a node_list, this machine is the only one."""
        from kernward.distributed.hosts import Fleet

        fleet = Fleet(self.node_list or NodeList(nodes=(Node(),)))
        self._closing.callback(fleet.close)
        if not self.node_list:
            fleet.hosts[0].devices, fleet.hosts[0].cores = self.devices, host_cores()
            return fleet
        fleet.survey(self.option.kw_sanitize, need_device=not self.option.kw_check_only)
        fleet.require_one()
        if self.option.kw_device:
            fleet.narrow(self.option.kw_device)
        return fleet

    @cached_property
    def runner(self) -> Runner:
        options = RunOptions(
            steps=(*steps(self.config), check_find_budget, observe_command),
            check_only=self.option.kw_check_only,
            limits=self.limits,
            threads=self.assignment.get("threads"),
        )
        return self._closing.enter_context(Runner(self.devices, self.registry, options))

    def notice_faulty_devices(self) -> None:
        """Where there is no controller to do it."""
        notices = (taken_out(device, self.runner.complaint(device)) for device in self.runner.faults)
        self.notices += [notice for notice in notices if notice not in self.notices]

    def close(self) -> None:
        self._closing.close()


RUN = pytest.StashKey[Run]()
